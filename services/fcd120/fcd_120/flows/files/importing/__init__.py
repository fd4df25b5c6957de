"""Imports the three files: all or nothing, and harmless to repeat."""

from collections.abc import Mapping

from pydantic import BaseModel
from sqlmodel import Session

from fcd.errors import InputError, Place
from fcd_120.flows.analysis.taxonomies import CombinationSpace
from fcd_120.flows.files.importing.drafts import Counts, _TableDraft
from fcd_120.flows.files.importing.elements import (
    check_concepts,
    check_parents,
    parents_in,
    read_elements,
)
from fcd_120.flows.files.importing.flows import check_columns, read_flows
from fcd_120.flows.files.importing.systems import read_systems
from fcd_120.flows.files.rows import FILES, ImportFaults, NetworkSheet
from fcd_120.flows.network import begin_change
from fcd_120.flows.tables import ElementRow, FlowRow, SystemRow, TaxonomyRow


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


def import_network(
    session: Session,
    organization: str,
    sheets: Mapping[str, NetworkSheet],
    *,
    replace: bool = False,
) -> Imported:
    """Adds and changes what the files name. With `replace`, it also removes all else."""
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
        read_systems(sheet, systems, faults)
        named.update(sheet.cells["name"])  # a refused row does not make its flows faults too
    if sheet := sheets.get("taxonomies"):
        before = len(faults.found)
        places = read_elements(sheet, taxonomies, elements, faults)
        check_parents(taxonomies, elements, places, faults)
        are_trees = len(faults.found) == before
        check_concepts(session, organization, sheet, faults)
        if not are_trees:
            faults.refuse()  # there is nothing sound to check the flows against
        empty = [name for name, parents in parents_in(taxonomies, elements).items() if not parents]
        warnings += [f"{sheet.file}: the taxonomy '{name}' has no elements" for name in empty]
    if sheet := sheets.get("flows"):
        space = CombinationSpace(parents_in(taxonomies, elements))
        warnings += check_columns(sheet, space, faults)
        read_flows(sheet, space, named, flows, faults)
    faults.refuse()
    return Imported(
        taxonomies=taxonomies.write(),
        elements=elements.write(),
        systems=systems.write(),
        flows=flows.write(),
        warnings=warnings,
    )
