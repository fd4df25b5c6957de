"""What all pages of lineage share."""

from typing import Any

from fastapi import Response
from sqlmodel import Session

from fcd_120.lineage.names import dataset_of
from fcd_120.lineage.queries.edges import When
from fcd_120.lineage.queries.models import Node
from fcd_120.lineage.queries.nodes import describe, get_node
from fcd_console.pages.lineage.standing import OF_RUNS, standing_of
from fcd_console.visit import Visit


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
