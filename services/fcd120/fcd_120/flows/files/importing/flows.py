"""`flows.csv`."""

from collections import defaultdict

from fcd.errors import FcdError, Place, suggest
from fcd.values.text import name_key
from fcd_120.flows.analysis.taxonomies import CombinationSpace, no_element
from fcd_120.flows.files.importing.drafts import Key, _TableDraft
from fcd_120.flows.files.rows import ImportFaults, NetworkSheet, Row, groups_from, one_of, rows_of
from fcd_120.flows.model import FLOW_COLUMNS, TREATMENTS, unknown


def check_columns(sheet: NetworkSheet, space: CombinationSpace, faults: ImportFaults) -> list[str]:
    """A column that may be a misspelt taxonomy is refused: ignoring it would widen every flow."""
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


def read_flows(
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
            treatment = one_of(TREATMENTS, treatment.lower(), "treatment")
            rows[producer, consumer].add((treatment, *named))
        except FcdError as error:
            faults.add(Place(sheet.file, line), error)
    for ends, given in rows.items():
        groups = flows.stored[ends].boundary_groups if ends in flows.stored else []
        is_within = all(group["elements"].keys() <= space.trees.keys() for group in groups)
        if not (is_within and set(rows_of(groups, order)) == given):
            groups = groups_from(given, order)
        flows.values[ends] = {"boundary_groups": groups}
