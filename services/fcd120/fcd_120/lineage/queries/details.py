"""A node's details are all that is known of it."""

from datetime import datetime

from pydantic import BaseModel
from sqlmodel import Session, col, select

from fcd_120.lineage import facets
from fcd_120.lineage.events import Facets
from fcd_120.lineage.names import column_id, dataset_of
from fcd_120.lineage.projection.runs import slots_of_output
from fcd_120.lineage.queries.concepts import own_concepts
from fcd_120.lineage.queries.edges import (
    LATEST,
    When,
    edges_at,
    edges_leaving,
    edges_to_draw,
    other_names,
)
from fcd_120.lineage.queries.models import Counted, Edge, Node, Run
from fcd_120.lineage.queries.neighbours import describe_counted
from fcd_120.lineage.queries.nodes import FIRST_PAGE, columns_of, describe, get_node
from fcd_120.lineage.queries.runs import list_runs, moment_or_none, views_of
from fcd_120.lineage.tables import FacetRow, RunRow, SightingRow
from fcd_runtime.callers import Caller
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.pages import Paging

_LATEST_RUNS = 10


class Column(BaseModel):
    id: str
    name: str
    type: str | None
    description: str | None
    concept: str | None
    is_in_schema: bool
    """A column is not in the schema if only an earlier one, or another facet, names it."""


class Assertion(BaseModel):
    assertion: str
    name: str | None
    column: str | None
    success: bool
    severity: str | None

    @property
    def is_warning(self) -> bool:
        return facets.is_warning(self.severity)


class NodeDetails(Counted):
    description: str | None
    first_seen_at: datetime | None
    last_seen_at: datetime | None
    same: list[Node]
    columns: list[Column]
    """A data set has them in its schema's order, and a column has only itself."""
    assertions: list[Assertion]
    """Failed ones come first."""
    metrics: facets.Facet
    """The metrics come from the facet `dataQualityMetrics`, of which a column gets its own part."""
    runs: list[Run]
    """A job has its latest runs, and a data set the latest that wrote it."""
    facets: Facets


class ColumnEdges(BaseModel):
    items: list[Edge]
    columns: list[Node]
    """Both ends of every edge are here."""
    next: str | None = None


def node_details(session: Session, caller: Caller, node: str, when: When = LATEST) -> NodeDetails:
    """Describe a node: its neighbours, quality and runs at that time, and its latest facets."""
    row = get_node(session, caller, node)
    stated = _facets_of(session, dataset_of(node))
    columns, assertions = _columns(session, dataset_of(node), stated), assertions_in(stated)
    metrics = {
        k: v for k, v in stated.get("dataQualityMetrics", {}).items() if not k.startswith("_")
    }
    description = facets.text_in(stated.get("documentation", {}), "description")
    if row.field is not None:
        columns = [each for each in columns if each.id == node]
        assertions = [each for each in assertions if each.column == row.field]
        metrics = facets.object_in(facets.object_in(metrics, "columnMetrics"), row.field)
        description, stated = columns[0].description, {}
    if row.kind == "job":
        runs = list_runs(session, caller, node, Paging(limit=_LATEST_RUNS), when=when).items
    else:
        runs = _writing_runs(session, dataset_of(node), when)
    same = sorted(other_names(session, [node]).get(node, ()))
    return NodeDetails(
        **dict(describe_counted(session, [node], when)[node]),
        description=description,
        first_seen_at=moment_or_none(row.first_at),
        last_seen_at=moment_or_none(row.last_at),
        same=list(describe(session, same, when).values()),
        columns=columns,
        assertions=assertions,
        metrics=metrics,
        runs=runs,
        facets=stated,
    )


def column_edges(
    session: Session, caller: Caller, dataset: str, when: When = LATEST, paging: Paging = FIRST_PAGE
) -> ColumnEdges:
    """List the edges into and out of a data set's columns. A page's limit counts columns."""
    get_node(session, caller, dataset)
    page = paging.of_keys(each.id for each in columns_of(session, dataset))
    into, out_of = (edges_leaving(session, page.items, way, when) for way in ("up", "down"))
    edges = edges_to_draw([*into, *out_of])
    ends = sorted({end for each in edges for end in (each.source, each.target)})
    return ColumnEdges(items=edges, columns=list(describe(session, ends).values()), next=page.next)


def assertions_in(stated: Facets) -> list[Assertion]:
    """Return the assertions that state a result, the failed ones first."""
    assertions = [
        Assertion(
            assertion=facets.text_in(each, "assertion") or "",
            name=facets.text_in(each, "name"),
            column=facets.text_in(each, "column"),
            success=each["success"],
            severity=facets.text_in(each, "severity"),
        )
        for each in facets.objects_in(stated.get("dataQualityAssertions", {}), "assertions")
        if isinstance(each.get("success"), bool)
    ]
    return sorted(assertions, key=lambda each: each.success)


def _facets_of(session: Session, node: str) -> Facets:
    rows = sorted(session.exec(select(FacetRow).filter_by(node=node)), key=lambda row: row.name)
    return {row.name: row.value for row in rows if not facets.is_deleted(row.value)}


def _columns(session: Session, dataset: str, stated: Facets) -> list[Column]:
    in_schema = dict(facets.schema_fields(stated.get("schema", {})))
    others = sorted(each.field or "" for each in columns_of(session, dataset))
    ids = {name: column_id(dataset, name) for name in (*in_schema, *others)}
    concepts = own_concepts(session, ids.values())
    return [
        Column(
            id=node,
            name=name,
            type=facets.text_in(in_schema.get(name, {}), "type"),
            description=facets.text_in(in_schema.get(name, {}), "description"),
            concept=concepts.get(node),
            is_in_schema=name in in_schema,
        )
        for name, node in ids.items()
    ]


def _writing_runs(session: Session, dataset: str, when: When) -> list[Run]:
    jobs = {each.job for each in edges_at(session, "target", [dataset], when) if each.job}
    tellers: set[int] = set()
    began = col(SightingRow.began)
    for slot in (slot for job in jobs for slot in slots_of_output(job, dataset)):
        query = select(SightingRow.teller).filter_by(slot=slot).where(began <= when.until)
        tellers.update(session.exec(query.order_by(began.desc()).limit(_LATEST_RUNS)))
    runs = select(RunRow).where(among(session, RunRow.id, tellers))
    latest = runs.order_by(col(RunRow.first_at).desc(), col(RunRow.id).desc()).limit(_LATEST_RUNS)
    found = views_of(session, session.exec(latest).all())
    return [each.model_copy(update={"rows": each.output_rows.get(dataset)}) for each in found]
