"""The stitch pages list the suggested and the declared stitches, and declare or remove one."""

from fastapi import APIRouter, Response

from fcd_120.lineage.queries.nodes import search_nodes
from fcd_120.lineage.stewardship import stitches
from fcd_120.lineage.stewardship.suggestions import suggest_stitches
from fcd_console.addresses import local_or_home, url
from fcd_console.page_requests import Steward, Viewer
from fcd_console.pages.lineage.shared import described, page

router = APIRouter(prefix="/lineage/stitching")

_SAYS = {
    "same": "is the same as",
    "different": "is not the same as",
    "data_flow": "passes data to",
    "control_flow": "triggers",
    "call": "calls",
}


@router.get("")
def suggested(request: Viewer) -> Response:
    with request.db.snapshot() as session:
        found = suggest_stitches(session, request.caller, request.paging)
    return page(request, "suggestions", page=found)


@router.get("/declared")
def declared(request: Viewer) -> Response:
    found = request.read(stitches.list_stitches, request.paging)
    return page(request, "stitches", page=found, says=_SAYS)


@router.get("/new")
def new_stitch(request: Steward, node: str, q: str = "") -> Response:
    source = described(request, node)
    found = request.read(search_nodes, q, request.paging, kind=source.kind)
    found.items = [each for each in found.items if each.id != source.id]
    kinds = ("data_flow", "control_flow", "call") if source.kind == "job" else ("same",)
    says = {kind: _SAYS[kind] for kind in kinds}
    return page(request, "new_stitch", node=source, page=found, q=q, says=says)


@router.post("")
def add_stitch(request: Steward) -> Response:
    with request.attempt():
        given = {name: request.required(name) for name in ("kind", "source", "target")}
        made = request.write(stitches.add_stitch, stitches.NewStitch.model_validate(given))
        onward = local_or_home(request.text("next") or url("lineage", "nodes", made.source.id))
        words = f"{made.source.title} {_SAYS[made.kind]} {made.target.title}"
        return request.redirect(onward, f"You have declared that {words}.")
    return suggested(request)


@router.post("/{stitch_id}/removal")
def remove_stitch(stitch_id: str, request: Steward) -> Response:
    request.write(stitches.remove_stitch, stitch_id)
    return request.redirect(url("lineage", "stitching", "declared"), "The stitch is removed.")
