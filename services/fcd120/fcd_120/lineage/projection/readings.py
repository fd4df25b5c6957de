"""Keeps the gist of each report on a data set's quality or its end, for questions on the past."""

import json
from collections.abc import Iterator, Sequence

from sqlmodel import Session

from fcd_120.lineage import facets
from fcd_120.lineage.events import Event, Facets
from fcd_120.lineage.names import Names
from fcd_120.lineage.tables import Reading
from fcd_runtime.storage.bulk import insert_absent


def store_readings(session: Session, names: Names, events: Sequence[Event]) -> None:
    rows = [
        {"node": names.id(part.named), "kind": kind, "at": event.at, "gist": json.dumps(gist)}
        for event in events
        for part in (*event.inputs, *event.outputs)
        for kind, gist in _gists(part.facets, event.at)
    ]
    insert_absent(session, Reading, rows)


def _gists(told: Facets, at: int) -> Iterator[tuple[str, object]]:
    if (facet := told.get("dataQualityAssertions")) is not None:
        assertions = facets.objects_in(facet, "assertions")
        failed = [each for each in assertions if each.get("success") is False]
        warned = sum(facets.is_warning(each.get("severity")) for each in failed)
        passed = sum(each.get("success") is True for each in assertions)
        yield "assertions", [len(failed) - warned, warned, passed]
    if (facet := told.get("dataQualityMetrics")) is not None:
        yield "rows", facets.count_in(facet, "rowCount")
    if change := facets.lifecycle_of(told):
        yield "dropped", at if change == "DROP" else None
