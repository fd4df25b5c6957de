"""Stitches join what events leave apart: two names of one thing, or one job and the next."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel
from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from fcd.errors import FcdError, NotFoundError, suggest
from fcd_120.lineage.listing import visible_to
from fcd_120.lineage.log import hold_log
from fcd_120.lineage.names import id_of, number_of
from fcd_120.lineage.projection.edge_sets import both_ways, set_timeless
from fcd_120.lineage.queries.models import Node, StitchKind
from fcd_120.lineage.queries.nodes import FIRST_PAGE, KIND_WORDS, describe, get_node
from fcd_120.lineage.tables import NodeRow, StitchRow, StoredEdge
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.pages import Page, Paging

Declared = StitchKind | Literal["different"]
"""`different` adds no edge. It only ends the suggestion that the two are the same."""

_OPPOSITES = {"same": "different", "different": "same"}


class NewStitch(BaseModel):
    kind: Declared
    source: str
    """Both ends of a stitch are nodes' ids."""
    target: str


class Stitch(BaseModel):
    id: str
    kind: Declared
    source: Node
    target: Node
    author: str
    created_at: datetime


def add_stitch(session: Session, caller: Caller, new: NewStitch) -> Stitch:
    """Add a stitch unless it is there. `same` and `different` replace each other."""
    caller.require(Right.STEWARD)
    hold_log(session)
    source, target = (get_node(session, caller, each) for each in (new.source, new.target))
    _refuse_a_misfit(new.kind, source, target)
    ends = sorted([source.id, target.id]) if new.kind in _OPPOSITES else [source.id, target.id]
    if opposite := session.get(StitchRow, id_of(_OPPOSITES.get(new.kind, ""), *ends)):
        _remove(session, opposite)
    row = session.get(StitchRow, id_of(new.kind, *ends))
    if row is None:
        row = StitchRow(
            id=id_of(new.kind, *ends),
            organization=source.organization,
            kind=new.kind,
            source=source.id,
            target=target.id,
            label=f"{label_of(source)} {new.kind} {label_of(target)}",
            author=caller.title,
        )
        session.add(row)
        _project(session, row)
    return _views(session, [row])[0]


def remove_stitch(session: Session, caller: Caller, stitch_id: str) -> None:
    caller.require(Right.STEWARD)
    hold_log(session)
    row = session.get(StitchRow, stitch_id)
    if row is None or not caller.may_see(row.organization):
        nearest = suggest(stitch_id, [each.id for each in session.exec(visible_stitches(caller))])
        raise NotFoundError(f"there is no stitch '{stitch_id}'{nearest}")
    _remove(session, row)


def list_stitches(
    session: Session, caller: Caller, paging: Paging = FIRST_PAGE, node: str | None = None
) -> Page[Stitch]:
    query = visible_stitches(caller)
    if node is not None:
        query = query.where((col(StitchRow.source) == node) | (col(StitchRow.target) == node))
    page: Page[StitchRow] = paging.of(session, query, [StitchRow.id], lambda row: row)
    return Page(items=_views(session, page.items), next=page.next)


def visible_stitches(caller: Caller) -> SelectOfScalar[StitchRow]:
    return visible_to(caller, select(StitchRow), StitchRow)


def project_stitches(session: Session) -> None:
    for row in session.exec(select(StitchRow)).all():
        _project(session, row)


def label_of(node: NodeRow) -> str:
    """Name a node for the audit log."""
    name = node.name if node.field is None else f"{node.name}.{node.field}"
    return f"{name} ({node.namespace})"[:240]


def _refuse_a_misfit(kind: Declared, source: NodeRow, target: NodeRow) -> None:
    given = f"a {KIND_WORDS[source.kind]} and a {KIND_WORDS[target.kind]}"
    if source.id == target.id:
        raise FcdError(f"'{label_of(source)}' cannot be stitched to itself")
    if source.organization != target.organization:
        raise FcdError("a stitch joins two nodes of one organization")
    if kind in _OPPOSITES and (source.kind != target.kind or source.kind == "job"):
        raise FcdError(f"'{kind}' is said of two data sets or two columns, not of {given}")
    if kind not in _OPPOSITES and {source.kind, target.kind} != {"job"}:
        raise FcdError(f"a {kind.replace('_', ' ')} joins two jobs, not {given}")


def _project(session: Session, row: StitchRow) -> None:
    edges = [StoredEdge(row.kind, row.source, None, row.target)]
    if row.kind in _OPPOSITES:
        edges = both_ways(row.source, row.target) if row.kind == "same" else []
    set_timeless(session, row.organization, {number_of("stitch", row.id): edges})


def _remove(session: Session, row: StitchRow) -> None:
    session.delete(row)
    set_timeless(session, row.organization, {number_of("stitch", row.id): []})


def _views(session: Session, rows: Sequence[StitchRow]) -> list[Stitch]:
    """Describe the stitches. While a rebuild is under way, an end may not be there yet."""
    ends = describe(session, {end for row in rows for end in (row.source, row.target)})
    return [
        Stitch(**{**row.model_dump(), "source": ends[row.source], "target": ends[row.target]})
        for row in rows
        if row.source in ends and row.target in ends
    ]
