"""Stitches: those suggested, those declared, and declaring one."""

from fastapi import APIRouter, Response

from fcd_120.lineage.queries.nodes import search_nodes
from fcd_120.lineage.stewardship import stitches
from fcd_120.lineage.stewardship.suggestions import suggest_stitches
from fcd_console.addresses import local_or_home, url
from fcd_console.pages.lineage.frame import described, page
from fcd_console.visit import Steward, Viewer

router = APIRouter(prefix="/stitching")

_SAYS = {
    "same": "is the same as",
    "different": "is not the same as",
    "data_flow": "passes data to",
    "control_flow": "triggers",
    "call": "calls",
}


@router.get("")
def suggested(visit: Viewer) -> Response:
    with visit.db.snapshot() as session:
        found = suggest_stitches(session, visit.caller, visit.paging)
    return page(visit, "suggestions", page=found)


@router.get("/declared")
def declared(visit: Viewer) -> Response:
    with visit.db.read() as session:
        found = stitches.list_stitches(session, visit.caller, visit.paging)
    return page(visit, "stitches", page=found, says=_SAYS)


@router.get("/new")
def new_stitch(visit: Steward, node: str, q: str = "") -> Response:
    with visit.db.read() as session:
        source = described(session, visit, node)
        found = search_nodes(session, visit.caller, q, visit.paging, kind=source.kind)
    found.items = [each for each in found.items if each.id != source.id]
    kinds = ("data_flow", "control_flow", "call") if source.kind == "job" else ("same",)
    says = {kind: _SAYS[kind] for kind in kinds}
    return page(visit, "new_stitch", node=source, page=found, q=q, says=says)


@router.post("")
def add_stitch(visit: Steward) -> Response:
    with visit.attempt():
        given = {name: visit.required(name) for name in ("kind", "source", "target")}
        with visit.db.write() as session:
            made = stitches.add_stitch(
                session, visit.caller, stitches.NewStitch.model_validate(given)
            )
        onward = local_or_home(visit.text("next") or url("lineage", "nodes", made.source.id))
        told = f"{made.source.title} {_SAYS[made.kind]} {made.target.title}"
        return visit.redirect(onward, f"You have declared that {told}.")
    return suggested(visit)


@router.post("/{stitch_id}/removal")
def remove_stitch(stitch_id: str, visit: Steward) -> Response:
    with visit.db.write() as session:
        stitches.remove_stitch(session, visit.caller, stitch_id)
    return visit.redirect(url("lineage", "stitching", "declared"), "The stitch is removed.")
