"""How a node stands, in a word, a tone and a sign: colour is never the only way to tell."""

from typing import NamedTuple

from fcd_120.lineage.queries.models import Node


class Standing(NamedTuple):
    word: str
    tone: str = ""
    sign: str = ""


_NONE = Standing("")
_OF_QUALITY = {
    "passed": Standing("Checks passed", "good", "✓"),
    "warned": Standing("Warnings", "warn", "!"),
    "failed": Standing("Checks failed", "bad", "✕"),
}
OF_RUNS = {
    "completed": Standing("Completed", "good", "✓"),
    "running": Standing("Running", "info", "…"),
    "aborted": Standing("Aborted", "warn", "!"),
    "failed": Standing("Failed", "bad", "✕"),
    "unknown": Standing("Unknown"),
}
_URGENCY = {"bad": 0, "warn": 1}


def standing_of(node: Node) -> Standing:
    if node.is_dropped:
        return Standing("Dropped")
    if node.kind == "job":
        return OF_RUNS.get(node.state or "", _NONE)
    return _OF_QUALITY.get(node.quality.status, _NONE) if node.quality else _NONE


def trouble_first(node: Node) -> tuple[int, str, str]:
    return _URGENCY.get(standing_of(node).tone, 2), node.title, node.namespace
