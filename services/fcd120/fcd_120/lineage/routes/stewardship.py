"""Stitches, and the concepts that stewards give to columns."""

from fastapi import APIRouter
from pydantic import BaseModel

from fcd_120.lineage.stewardship import assignments, stitches, suggestions
from fcd_120.lineage.stewardship.stitches import NewStitch, Stitch
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import Db, Pages, Steward, Viewer

router = APIRouter(prefix="/lineage", tags=["lineage"])


class ColumnConcept(BaseModel):
    identifier: str


@router.get("/stitches")
def list_stitches(caller: Viewer, db: Db, paging: Pages, node: str | None = None) -> Page[Stitch]:
    with db.read() as session:
        return stitches.list_stitches(session, caller, paging, node)


@router.post("/stitches", status_code=201)
def add_stitch(new: NewStitch, caller: Steward, db: Db) -> Stitch:
    """`same` and `different` are said of two data sets or two columns; the others join jobs."""
    with db.write() as session:
        return stitches.add_stitch(session, caller, new)


@router.delete("/stitches/{stitch_id}", status_code=204)
def remove_stitch(stitch_id: str, caller: Steward, db: Db) -> None:
    with db.write() as session:
        stitches.remove_stitch(session, caller, stitch_id)


@router.get("/suggestions")
def suggest_stitches(
    caller: Viewer, db: Db, paging: Pages, node: str | None = None
) -> Page[suggestions.Suggestion]:
    """Names that probably mean one thing, the likeliest first."""
    with db.snapshot() as session:
        return suggestions.suggest_stitches(session, caller, paging, node)


@router.put("/nodes/{node_id}/concept", status_code=204)
def assign_concept(node_id: str, concept: ColumnConcept, caller: Steward, db: Db) -> None:
    with db.write() as session:
        assignments.assign_concept(session, caller, node_id, concept.identifier)


@router.delete("/nodes/{node_id}/concept", status_code=204)
def unassign_concept(node_id: str, caller: Steward, db: Db) -> None:
    with db.write() as session:
        assignments.unassign_concept(session, caller, node_id)
