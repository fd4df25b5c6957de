"""What all pages of lineage share."""

from collections.abc import Sequence
from typing import Any, TypeVar

from fastapi import Response
from sqlmodel import Session

from fcd.storage.pages import Page
from fcd_120.lineage.names import dataset_of
from fcd_120.lineage.queries.edges import When
from fcd_120.lineage.queries.models import Node
from fcd_120.lineage.queries.nodes import describe, get_node
from fcd_console.pages.lineage.standing import OF_RUNS, standing_of
from fcd_console.visit import Visit

Item = TypeVar("Item")


def when_of(visit: Visit) -> When:
    return When.of(visit.query.get("at") or None)


def described(session: Session, visit: Visit, node_id: str) -> Node:
    get_node(session, visit.caller, node_id)
    return describe(session, [node_id], when_of(visit))[node_id]


def page(visit: Visit, template: str, /, **values: Any) -> Response:
    shared: dict[str, Any] = {
        "dataset_of": dataset_of,
        "standing_of": standing_of,
        "run_states": OF_RUNS,
        "at": visit.query.get("at", ""),
    }
    return visit.page(f"lineage/{template}.html", **shared, **values)


def page_of(visit: Visit, items: Sequence[Item]) -> Page[Item]:
    """Of a list that a query gives whole."""
    places = visit.paging.of_keys(f"{place:09}" for place in range(len(items)))
    return Page(items=[items[int(place)] for place in places.items], next=places.next)
