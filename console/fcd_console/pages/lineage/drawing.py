"""A picture as the page shows it: a list of lines, and the same as Cytoscape's elements."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from fcd_120.lineage.names import dataset_of
from fcd_120.lineage.queries.models import Direction, Edge, Node
from fcd_console.page_requests import PageRequest
from fcd_console.pages.lineage.picture import DIRECTIONS, FAN, MOST_NODES, LineagePicture, NodeSide
from fcd_console.pages.lineage.shared import badge_of

EDGE_WORDS = {
    "same": "same as",
    "data_flow": "data flow",
    "control_flow": "triggers",
    "call": "calls",
}

_MORE_AT_ONCE = 20
_ASKED = re.compile(r"([0-9a-f]+)\.(up|down)\.(\d{1,3})", re.ASCII)


def asked_in(request: PageRequest) -> dict[NodeSide, int]:
    """From `open=NODE.up.6,NODE.down.0`."""
    parts = _ASKED.findall(request.query.get("open", ""))[:MOST_NODES]
    return {NodeSide(node, direction): int(count) for node, direction, count in parts}


@dataclass(frozen=True)
class Fold:
    """One side of a node, with the addresses that show more of it, and nothing of it."""

    id: str
    direction: Direction
    hidden: int
    more: str | None
    less: str | None


@dataclass(frozen=True)
class NodeLine:
    node: Node
    rank: int
    sources: list[tuple[Node, Edge]]
    folds: list[Fold]


def lines_of(request: PageRequest, picture: LineagePicture, chosen: str) -> list[NodeLine]:
    """From the farthest upstream on. The chosen node may also be opened towards the start."""
    edges, lines = picture.around.edges_among(picture.nodes), []
    for name, node in picture.nodes.items():
        sides = [NodeSide(name, d) for d in DIRECTIONS] if name == chosen else picture.outward(name)
        sources = [(picture.nodes[edge.source], edge) for edge in edges if edge.target == name]
        folds = [_fold(request, picture, side) for side in sides]
        lines.append(NodeLine(node, picture.ranks[name], sources, folds))
    return sorted(lines, key=lambda line: line.rank)


def _fold(request: PageRequest, picture: LineagePicture, side: NodeSide) -> Fold:
    def showing(count: int) -> str:
        asked = {**picture.asked, side: count}
        opened = ",".join(f"{node}.{way}.{number}" for (node, way), number in asked.items())
        return request.here(open=opened, chosen=side.node)

    shown, hidden = picture.opened.get(side, 0), picture.folded(side)
    more = showing(shown + _MORE_AT_ONCE if shown else FAN) if hidden else None
    less = showing(0) if shown else None
    return Fold("-".join(side), side.direction, hidden, None if picture.is_full else more, less)


def elements_of(lines: list[NodeLine], holders: Mapping[str, Node]) -> list[dict[str, Any]]:
    """`holders` are the data sets of the columns."""
    nodes = [_node(holder, "holder") for holder in holders.values()]
    nodes += [_node(line.node, line.node.kind) for line in lines]
    rest = [data for line in lines for data in _around(line)]
    return [{"data": data} for data in (*nodes, *rest)]


def _node(node: Node, kind: str) -> dict[str, Any]:
    badge = badge_of(node)
    data = {"id": node.id, "kind": kind, "name": node.column or node.name, **badge._asdict()}
    return data | ({"parent": dataset_of(node.id)} if kind == "column" else {})


def _around(line: NodeLine) -> Iterator[dict[str, Any]]:
    own = line.node.id
    for _, edge in line.sources:
        words = EDGE_WORDS.get(edge.kind) or (edge.kind != "identity" and edge.expression) or ""
        name = "-".join((edge.source, own, edge.kind, edge.job or ""))
        yield {"id": name, "source": edge.source, "target": own, "kind": edge.kind, "name": words}
    for fold in (fold for fold in line.folds if fold.hidden):
        yield {"id": fold.id, "kind": "fold", "name": f"+{fold.hidden:,}"}
        source, target = (fold.id, own) if fold.direction == "up" else (own, fold.id)
        yield {
            "id": f"to-{fold.id}",
            "source": source,
            "target": target,
            "kind": "fold",
            "name": "",
        }
