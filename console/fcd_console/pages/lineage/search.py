"""Finding a data set, a job or a column."""

from typing import Literal

from fastapi import APIRouter, Response

from fcd_120.lineage.names import NodeKind
from fcd_120.lineage.queries.nodes import search_nodes
from fcd_console.pages.lineage.frame import page
from fcd_console.visit import Viewer

router = APIRouter()


@router.get("")
def search(visit: Viewer, q: str = "", kind: NodeKind | Literal[""] = "") -> Response:
    with visit.db.read() as session:
        found = search_nodes(session, visit.caller, q, visit.paging, kind=kind or None)
    return page(visit, "search", page=found, q=q, kind=kind)
