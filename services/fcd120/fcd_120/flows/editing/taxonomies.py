"""Stewards edit taxonomies and elements. Flows follow a renaming, and what they name must stay."""

from collections.abc import Collection, Sequence

from sqlmodel import Session, select

from fcd.errors import ConflictError, FcdError, NotFoundError, count_of
from fcd.values.text import clean_text, name_key
from fcd_120.flows.analysis.taxonomies import Parents, cycle_through
from fcd_120.flows.editing.flows import flows_naming
from fcd_120.flows.model import (
    CONCEPT,
    Element,
    ElementSettings,
    Taxonomy,
    TaxonomySettings,
    checked_label,
    checked_taxonomy_name,
    unknown,
)
from fcd_120.flows.network import begin_change, space_of
from fcd_120.flows.tables import ElementRow, FlowRow, TaxonomyRow
from fcd_dictionary.terms.tables import Concept, Term, Vocabulary
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.pages import Page, Paging

_MOST_TAXONOMIES = 100  # sets recurse through them


def list_taxonomies(session: Session, organization: str, paging: Paging) -> Page[Taxonomy]:
    query = select(TaxonomyRow).filter_by(organization=organization)
    return paging.of(session, query, [TaxonomyRow.position], lambda row: Taxonomy(name=row.name))


def set_taxonomy(
    session: Session, organization: str, name: str, settings: TaxonomySettings
) -> Taxonomy:
    """Create the taxonomy, or rename it. Flows that were there before carry a new one whole."""
    begin_change(session, organization)
    rows = taxonomy_rows(session, organization)
    if settings.name is None:
        session.add(row := rows.get(name) or new_taxonomy(organization, name, rows.values()))
        return Taxonomy(name=row.name)
    row = _find(rows, name)
    others = [each for each in rows.values() if each is not row]
    new_name = new_taxonomy(organization, settings.name, others).name
    elements = _element_rows(session, organization, name).values()
    for flow in flows_naming(session, organization, name):
        _rewrite(flow, name, new_name, {})
    for element in elements:
        refuse_unattachable(new_name, element.identifiers)
        element.taxonomy = new_name
    row.name = new_name
    return Taxonomy(name=new_name)


def remove_taxonomy(session: Session, organization: str, name: str) -> None:
    begin_change(session, organization)
    row = _find(taxonomy_rows(session, organization), name)
    _refuse_if_named(name, flows_naming(session, organization, name))
    for each in (*_element_rows(session, organization, name).values(), row):
        session.delete(each)


def list_elements(
    session: Session, organization: str, taxonomy: str, paging: Paging
) -> Page[Element]:
    _find(taxonomy_rows(session, organization), taxonomy)
    query = select(ElementRow).filter_by(organization=organization, taxonomy=taxonomy)
    return paging.of(session, query, [ElementRow.name], _view)


def set_element(
    session: Session,
    organization: str,
    taxonomy: str,
    name: str,
    settings: ElementSettings,
    *,
    is_new: bool = False,
) -> Element:
    """Create the element, or change it unless it must be new."""
    begin_change(session, organization)
    tree, name = space_of(session, organization).tree(taxonomy), checked_label(name, "an element")
    rows = _element_rows(session, organization, taxonomy)
    new_name = checked_label(name if settings.name is None else settings.name, "an element")
    if new_name in rows and (is_new or new_name != name):
        raise ConflictError(f"the taxonomy '{taxonomy}' has an element '{new_name}' already")
    row = rows.get(name) or ElementRow(organization=organization, taxonomy=taxonomy, name=name)
    parent, identifiers = row.parent, row.identifiers
    if "parent" in settings.model_fields_set:
        parent = clean_text(settings.parent or "") or None
        tree.mask_of([parent] if parent else [])
        refuse_cycle(name, {**tree.parents, name: parent})
    if settings.identifiers is not None:
        identifiers = sorted(set(filter(None, map(clean_text, settings.identifiers))))
        refuse_unattachable(taxonomy, identifiers)
        if absent := absent_concepts(session, organization, {*identifiers} - {*row.identifiers}):
            raise no_concept(min(absent))
    if new_name != name:
        for flow in flows_naming(session, organization, taxonomy, name):
            _rewrite(flow, taxonomy, taxonomy, {name: new_name})
        for child in tree.children.get(name, ()):
            rows[child].parent = new_name
        if name not in rows:
            session.add(row)
            session.flush()  # a new one is entered under the name given, which may just have gone
    row.name, row.parent, row.identifiers = new_name, parent, identifiers
    session.add(row)
    return _view(row)


def remove_element(session: Session, organization: str, taxonomy: str, name: str) -> None:
    """Remove an element that no flow names. Those below it move up to its parent."""
    begin_change(session, organization)
    tree = space_of(session, organization).tree(taxonomy)
    tree.mask_of([name])
    _refuse_if_named(name, flows_naming(session, organization, taxonomy, name))
    rows = _element_rows(session, organization, taxonomy)
    for child in tree.children[name]:
        rows[child].parent = rows[name].parent
    session.delete(rows[name])


def taxonomy_rows(session: Session, organization: str) -> dict[str, TaxonomyRow]:
    rows = session.exec(select(TaxonomyRow).filter_by(organization=organization))
    return {row.name: row for row in sorted(rows, key=lambda row: row.position)}


def new_taxonomy(organization: str, name: str, others: Collection[TaxonomyRow]) -> TaxonomyRow:
    name = checked_taxonomy_name(name)
    for other in others:
        if name_key(other.name) == name_key(name):
            raise ConflictError(f"there is a taxonomy '{other.name}' already")
    if len(others) >= _MOST_TAXONOMIES:
        raise FcdError(f"a network has at most {_MOST_TAXONOMIES} taxonomies")
    position = max((other.position for other in others), default=0) + 1
    return TaxonomyRow(organization=organization, name=name, position=position)


def refuse_cycle(element: str, parents: Parents) -> None:
    if cycle := cycle_through(element, parents):
        raise FcdError(f"'{element}' would lie below itself, in the cycle {' < '.join(cycle)}")


def refuse_unattachable(taxonomy: str, identifiers: Collection[str]) -> None:
    if identifiers and name_key(taxonomy) != CONCEPT:
        raise FcdError(f"the dictionary's concepts attach only to the taxonomy '{CONCEPT}'")


def absent_concepts(session: Session, organization: str, identifiers: set[str]) -> set[str]:
    """Return the identifiers that the organization neither owns nor has a term for."""
    owned = select(Concept.identifier).filter_by(organization=organization)
    named = select(Term.identifier).join(Vocabulary).where(Vocabulary.organization == organization)
    for query, column in ((owned, Concept.identifier), (named, Term.identifier)):
        if identifiers:
            found = session.exec(query.where(among(session, column, identifiers)))
            identifiers = identifiers - set(found)
    return identifiers


def no_concept(identifier: str) -> NotFoundError:
    return NotFoundError(f"the dictionary has no concept with the identifier '{identifier}'")


def _find(rows: dict[str, TaxonomyRow], name: str) -> TaxonomyRow:
    if name not in rows:
        raise unknown("taxonomy", name, rows)
    return rows[name]


def _element_rows(session: Session, organization: str, taxonomy: str) -> dict[str, ElementRow]:
    query = select(ElementRow).filter_by(organization=organization, taxonomy=taxonomy)
    return {row.name: row for row in session.exec(query)}


def _refuse_if_named(name: str, flows: Sequence[FlowRow]) -> None:
    if flows:
        example = f"such as that from '{flows[0].producer}' to '{flows[0].consumer}'"
        raise ConflictError(f"'{name}' is used by {count_of(len(flows), 'flow')}, {example}")


def _rewrite(flow: FlowRow, taxonomy: str, new_taxonomy: str, new_names: dict[str, str]) -> None:
    groups = []
    for group in flow.boundary_groups:
        elements = {}
        for name, named in group["elements"].items():
            if name == taxonomy:
                elements[new_taxonomy] = sorted(new_names.get(each, each) for each in named)
            else:
                elements[name] = named
        groups.append({**group, "elements": elements})
    flow.boundary_groups = groups


def _view(row: ElementRow) -> Element:
    return Element.model_validate(row, from_attributes=True)
