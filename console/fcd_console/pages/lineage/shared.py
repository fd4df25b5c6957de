"""The pages of lineage share these badges and helpers."""

from typing import Any, NamedTuple

from fastapi import Response

from fcd_120.lineage.names import dataset_of
from fcd_120.lineage.queries.edges import When
from fcd_120.lineage.queries.models import Node
from fcd_120.lineage.queries.nodes import describe, get_node
from fcd_console.page_requests import PageRequest


class Badge(NamedTuple):
    """A badge tells a node's state by a word and a sign, never by colour alone."""

    word: str
    tone: str = ""
    sign: str = ""


_NONE = Badge("")
_QUALITY_BADGES = {
    "passed": Badge("Checks passed", "good", "✓"),
    "warned": Badge("Warnings", "warn", "!"),
    "failed": Badge("Checks failed", "bad", "✕"),
}
RUN_BADGES = {
    "completed": Badge("Completed", "good", "✓"),
    "running": Badge("Running", "info", "…"),
    "aborted": Badge("Aborted", "warn", "!"),
    "failed": Badge("Failed", "bad", "✕"),
    "unknown": Badge("Unknown"),
}
_URGENCY = {"bad": 0, "warn": 1}


def badge_of(node: Node) -> Badge:
    if node.is_dropped:
        return Badge("Dropped")
    if node.kind == "job":
        return RUN_BADGES.get(node.state or "", _NONE)
    return _QUALITY_BADGES.get(node.quality.status, _NONE) if node.quality else _NONE


def trouble_first(node: Node) -> tuple[int, str, str]:
    return _URGENCY.get(badge_of(node).tone, 2), node.title, node.namespace


def when_of(request: PageRequest) -> When:
    return When.of(request.query.get("at") or None)


def described(request: PageRequest, node_id: str) -> Node:
    """Describe a node that the caller may see, as of the time that the address names."""
    with request.db.read() as session:
        get_node(session, request.caller, node_id)
        return describe(session, [node_id], when_of(request))[node_id]


def page(request: PageRequest, template: str, /, **values: Any) -> Response:
    shared: dict[str, Any] = {
        "dataset_of": dataset_of,
        "badge_of": badge_of,
        "run_states": RUN_BADGES,
        "at": request.query.get("at", ""),
    }
    return request.page(f"lineage/{template}.html", **shared, **values)
