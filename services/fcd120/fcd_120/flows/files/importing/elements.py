"""`taxonomies.csv`."""

from collections import defaultdict
from collections.abc import Mapping

from sqlmodel import Session

from fcd.errors import FcdError, Place
from fcd.values.text import name_key
from fcd_120.flows.analysis.taxonomies import no_element
from fcd_120.flows.editing.taxonomies import (
    absent_concepts,
    new_taxonomy,
    no_concept,
    refuse_cycle,
    refuse_unattachable,
)
from fcd_120.flows.files.importing.drafts import Key, _TableDraft
from fcd_120.flows.files.rows import ImportFaults, NetworkSheet
from fcd_120.flows.model import checked_label
from fcd_120.flows.tables import TaxonomyRow


def parents_in(taxonomies: _TableDraft, elements: _TableDraft) -> dict[str, dict[str, str | None]]:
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


def read_elements(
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


def check_parents(
    taxonomies: _TableDraft,
    elements: _TableDraft,
    places: Mapping[Key, Place],
    faults: ImportFaults,
) -> None:
    parents = parents_in(taxonomies, elements)
    for (taxonomy, name), place in places.items():
        with faults.at(place):
            known = parents[taxonomy]
            if (parent := known[name]) and parent not in known:
                raise no_element(taxonomy, parent, known.keys() - {name})
            refuse_cycle(name, known)


def check_concepts(
    session: Session, organization: str, sheet: NetworkSheet, faults: ImportFaults
) -> None:
    places = {row["identifier"]: place for place, row in sheet.rows() if row.get("identifier")}
    absent = absent_concepts(session, organization, set(places))
    for identifier in filter(absent.__contains__, places):
        faults.add(places[identifier], no_concept(identifier))
