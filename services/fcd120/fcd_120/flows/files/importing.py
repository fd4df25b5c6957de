"""An import takes a network's three files: all or nothing, and harmless to repeat."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from sqlmodel import Session, select

from fcd.errors import FcdError, InputError, Place, suggest
from fcd.values.text import name_key
from fcd_120.flows.analysis.taxonomies import CombinationSpace, no_element
from fcd_120.flows.editing.systems import ALIAS_SEPARATOR, alias_taken, checked_aliases
from fcd_120.flows.editing.taxonomies import (
    absent_concepts,
    new_taxonomy,
    no_concept,
    refuse_cycle,
    refuse_unattachable,
)
from fcd_120.flows.files.rows import FILES, ImportFaults, NetworkSheet, Row, groups_from, rows_of
from fcd_120.flows.model import FLOW_COLUMNS, SYSTEM_TYPES, TREATMENTS, checked_label, unknown
from fcd_120.flows.network import begin_change
from fcd_120.flows.tables import ElementRow, FlowRow, SystemRow, TaxonomyRow

Key = tuple[str, ...]


_COLTS_WORDS = {"data warehouse": "database", "analytic": "model", "model/analytic": "model"}


class Counts(BaseModel):
    added: int = 0
    changed: int = 0
    removed: int = 0


class Imported(BaseModel):
    taxonomies: Counts
    elements: Counts
    systems: Counts
    flows: Counts
    warnings: list[str]

    def in_words(self) -> str:
        parts = []
        for kind in ("taxonomies", "elements", "systems", "flows"):
            counts = [f"{number:,} {verb}" for verb, number in getattr(self, kind) if number]
            parts += [f"{kind}: {', '.join(counts)}"] if counts else []
        return "; ".join(parts) or "nothing has changed"


class _TableDraft:
    """A draft holds a table as it will be. Nothing is written until all are known to be sound."""

    def __init__(self, session: Session, table: Any, organization: str, *, replace: bool) -> None:
        self._session, self._table, self._organization = session, table, organization
        self._key = [column.name for column in table.__table__.primary_key][1:]
        rows = session.exec(select(table).filter_by(organization=organization))
        self.stored = {tuple(getattr(row, name) for name in self._key): row for row in rows}
        self.values: dict[Key, dict[str, Any]] = {
            key: row.model_dump(exclude={"organization", *self._key})
            for key, row in self.stored.items()
            if not replace
        }

    def write(self) -> Counts:
        counts = Counts()
        for key, values in self.values.items():
            if (row := self.stored.get(key)) is None:
                names = dict(zip(self._key, key, strict=True))
                self._session.add(self._table(organization=self._organization, **names, **values))
                counts.added += 1
            elif any(getattr(row, name) != value for name, value in values.items()):
                row.sqlmodel_update(values)
                counts.changed += 1
        for key in self.stored.keys() - self.values.keys():
            self._session.delete(self.stored[key])
            counts.removed += 1
        return counts


def import_network(
    session: Session,
    organization: str,
    sheets: Mapping[str, NetworkSheet],
    *,
    replace: bool = False,
) -> Imported:
    """Add and change what the files name. With `replace`, also remove all else."""
    absent = [f"{name}.csv" for name in FILES if name not in sheets]
    if len(absent) == len(FILES) or (replace and absent):
        needs = "replacing a network needs all" if replace else "an import needs at least one"
        raise InputError(f"{needs} of the three files; there is no {', '.join(absent)}")
    begin_change(session, organization)
    taxonomies, elements, systems, flows = (
        _TableDraft(session, table, organization, replace=replace)
        for table in (TaxonomyRow, ElementRow, SystemRow, FlowRow)
    )
    faults, warnings = ImportFaults(), []
    for given in sheets.values():
        warnings += given.warnings
        for line in given.ragged_lines:
            faults.add(Place(given.file, line), InputError("the row does not fit the columns"))

    named = {name for (name,) in systems.values}
    if sheet := sheets.get("systems"):
        _read_systems(sheet, systems, faults)
        named.update(sheet.cells["name"])  # a refused row does not make its flows faults too
    if sheet := sheets.get("taxonomies"):
        before = len(faults.found)
        places = _read_elements(sheet, taxonomies, elements, faults)
        _check_parents(taxonomies, elements, places, faults)
        are_trees = len(faults.found) == before
        _check_concepts(session, organization, sheet, faults)
        if not are_trees:
            faults.refuse()  # there is nothing sound to check the flows against
        empty = [name for name, parents in _parents_in(taxonomies, elements).items() if not parents]
        warnings += [f"{sheet.file}: the taxonomy '{name}' has no elements" for name in empty]
    if sheet := sheets.get("flows"):
        space = CombinationSpace(_parents_in(taxonomies, elements))
        warnings += _check_columns(sheet, space, faults)
        _read_flows(sheet, space, named, flows, faults)
    faults.refuse()
    return Imported(
        taxonomies=taxonomies.write(),
        elements=elements.write(),
        systems=systems.write(),
        flows=flows.write(),
        warnings=warnings,
    )


def _read_systems(sheet: NetworkSheet, systems: _TableDraft, faults: ImportFaults) -> None:
    given: dict[str, tuple[Place, dict[str, Any]]] = {}
    for place, row in sheet.rows():
        with faults.at(place):
            name = checked_label(row["name"], "a system")
            values: dict[str, Any] = {"type": _type_of(row["type"])}
            if "description" in row:
                values["description"] = row["description"]
            if "aliases" in row:
                aliases = row["aliases"].split(ALIAS_SEPARATOR)
                values["aliases"] = checked_aliases(aliases)
            first, earlier = given.setdefault(name, (place, values))
            if earlier != values:
                raise FcdError(f"line {first.line} describes the system '{name}' otherwise")
            systems.values.setdefault((name,), {}).update(values)
    owners: dict[str, str] = {}
    # The stored ones come first, so that a clash is the fault of a line in the file.
    for (name,) in sorted(systems.values, key=lambda key: key[0] in given):
        for alias in systems.values[name,].get("aliases", ()):
            if owners.setdefault(alias, name) != name:
                faults.add(given[name][0], alias_taken(alias, owners[alias]))


def _type_of(written: str) -> str:
    key = name_key(written)
    spaced = " ".join(key.replace("_", " ").split())
    return _one_of(SYSTEM_TYPES, _COLTS_WORDS.get(key, spaced), "type")


def _parents_in(taxonomies: _TableDraft, elements: _TableDraft) -> dict[str, dict[str, str | None]]:
    ordered = sorted(taxonomies.values, key=lambda key: taxonomies.values[key]["position"])
    parents: dict[str, dict[str, str | None]] = {name: {} for (name,) in ordered}
    for (taxonomy, name), values in elements.values.items():
        parents[taxonomy][name] = values["parent"]
    return parents


def _taxonomy_named(name: str, taxonomies: _TableDraft) -> str:
    for (known,) in taxonomies.values:
        if name_key(known) == name_key(name):
            return known
    others = [TaxonomyRow(name=known, **values) for (known,), values in taxonomies.values.items()]
    taxonomies.values[name,] = {"position": new_taxonomy("", name, others).position}
    return name


def _read_elements(
    sheet: NetworkSheet, taxonomies: _TableDraft, elements: _TableDraft, faults: ImportFaults
) -> dict[Key, Place]:
    places: dict[Key, Place] = {}
    identifiers: dict[Key, set[str]] = defaultdict(set)
    for place, row in sheet.rows():
        with faults.at(place):
            taxonomy = _taxonomy_named(row["taxonomy"], taxonomies)
            if not (row["element"] or row["parent"] or row.get("identifier")):
                continue
            key: Key = (taxonomy, checked_label(row["element"], "an element"))
            values, parent = elements.values.setdefault(key, {}), row["parent"] or None
            if (first := places.setdefault(key, place)) != place and values["parent"] != parent:
                raise FcdError(f"'{key[1]}' has another parent in line {first.line}")
            values["parent"] = parent
            identifiers[key].update(filter(None, [row.get("identifier")]))
            refuse_unattachable(taxonomy, identifiers[key])
    for key in identifiers if "identifier" in sheet.columns else ():
        elements.values[key]["identifiers"] = sorted(identifiers[key])
    return places


def _check_parents(
    taxonomies: _TableDraft,
    elements: _TableDraft,
    places: Mapping[Key, Place],
    faults: ImportFaults,
) -> None:
    parents = _parents_in(taxonomies, elements)
    for (taxonomy, name), place in places.items():
        with faults.at(place):
            known = parents[taxonomy]
            if (parent := known[name]) and parent not in known:
                raise no_element(taxonomy, parent, known.keys() - {name})
            refuse_cycle(name, known)


def _check_concepts(
    session: Session, organization: str, sheet: NetworkSheet, faults: ImportFaults
) -> None:
    places = {row["identifier"]: place for place, row in sheet.rows() if row.get("identifier")}
    absent = absent_concepts(session, organization, set(places))
    for identifier in filter(absent.__contains__, places):
        faults.add(places[identifier], no_concept(identifier))


def _check_columns(sheet: NetworkSheet, space: CombinationSpace, faults: ImportFaults) -> list[str]:
    """Refuse a column that may be a misspelt taxonomy: ignoring it would widen every flow."""
    known, place = {*FLOW_COLUMNS, *map(name_key, space.trees)}, Place(sheet.file)
    absent = [name for name in space.trees if name_key(name) not in sheet.columns]
    warnings = [f"with no column '{name}', flows carry all of it" for name in absent]
    for key, name in sheet.columns.items():
        if key not in known and (sheet.cells[key] != "").any():
            cause = f"the column '{name}' is no taxonomy"
            if absent or not space.trees:
                faults.add(place, FcdError(cause + suggest(name, absent)))
            warnings.append(f"{cause}, and is ignored")
    return [place.describe(warning) for warning in warnings]


def _read_flows(
    sheet: NetworkSheet,
    space: CombinationSpace,
    names: set[str],
    flows: _TableDraft,
    faults: ImportFaults,
) -> None:
    keys = [*FLOW_COLUMNS, *map(name_key, space.trees)]
    blank = [""] * len(sheet.lines)
    columns = [sheet.cells[key].to_list() if key in sheet.columns else blank for key in keys]
    trees, order = list(space.trees.values()), list(space.trees)
    rows: dict[Key, set[Row]] = defaultdict(set)
    for line, producer, consumer, treatment, *named in zip(sheet.lines, *columns, strict=True):
        try:
            for name in (producer, consumer):
                if name not in names:
                    raise unknown("system", name, names)
            for tree, element in zip(trees, named, strict=True):
                if element and element not in tree.masks:
                    raise no_element(tree.name, element, tree.masks)
            treatment = _one_of(TREATMENTS, treatment.lower(), "treatment")
            rows[producer, consumer].add((treatment, *named))
        except FcdError as error:
            faults.add(Place(sheet.file, line), error)
    for ends, given in rows.items():
        groups = flows.stored[ends].boundary_groups if ends in flows.stored else []
        is_within = all(group["elements"].keys() <= space.trees.keys() for group in groups)
        if not (is_within and set(rows_of(groups, order)) == given):
            groups = groups_from(given, order)
        flows.values[ends] = {"boundary_groups": groups}


def _one_of(choices: tuple[str, ...], word: str, what: str) -> str:
    if word not in choices:
        raise FcdError(f"the {what} is one of {', '.join(choices)}; not '{word}'")
    return word
