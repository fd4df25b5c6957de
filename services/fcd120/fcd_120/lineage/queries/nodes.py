"""These queries find nodes, and tell how each stood at a time."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel
from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from fcd.errors import FcdError, NotFoundError, suggest
from fcd_120.lineage.listing import visible_to
from fcd_120.lineage.names import NodeKind, column_id, number_of
from fcd_120.lineage.queries.edges import LATEST, When, last_seen
from fcd_120.lineage.queries.models import Node, Quality
from fcd_120.lineage.tables import EdgeRow, FacetGist, NodeRow, RunRow
from fcd_runtime.callers import DEFAULT_ORGANIZATION, Caller
from fcd_runtime.storage.bulk import AmongNames
from fcd_runtime.storage.pages import Page, Paging

KIND_WORDS = {"dataset": "data set", "job": "job", "column": "column"}
FIRST_PAGE = Paging()


class Namespace(BaseModel):
    name: str
    datasets: int
    jobs: int


def get_node(session: Session, caller: Caller, node: str) -> NodeRow:
    found = session.get(NodeRow, node)
    if found is None or not caller.may_see(found.organization):
        raise NotFoundError(f"there is no data set, job or column with the id '{node}'")
    return found


def find_node(
    session: Session,
    caller: Caller,
    name: str,
    namespace: str | None = None,
    *,
    kind: NodeKind | None = None,
    column: str | None = None,
) -> NodeRow:
    """Find a node by name, a data set before a job. A unique name needs no namespace."""
    kinds = ["dataset"] if column is not None else [kind] if kind else ["dataset", "job"]
    visible = _visible(caller).where(col(NodeRow.kind).in_(kinds))
    namesakes = session.exec(visible.filter_by(lookup=number_of(name))).all()
    found = [each for each in namesakes if namespace in (None, each.namespace)]
    what = " or ".join(KIND_WORDS[each] for each in kinds)
    if namesakes and not found:
        nearest = suggest(namespace or "", [each.namespace for each in namesakes])
        raise NotFoundError(f"the {what} '{name}' is not in the namespace '{namespace}'{nearest}")
    if not found:
        raise NotFoundError(f"there is no {what} '{name}'{_nearest(session, visible, name)}")
    node = _the_one([each for each in found if each.kind == "dataset"] or found)
    return node if column is None else _find_column(session, node, column)


def columns_of(session: Session, dataset: str) -> Sequence[NodeRow]:
    """Return a data set's columns, whose ids are its own with more hexadecimal digits."""
    query = select(NodeRow).where(col(NodeRow.id).between(f"{dataset}0", f"{dataset}g"))
    return session.exec(query.order_by(col(NodeRow.folded), col(NodeRow.id))).all()


def search_nodes(
    session: Session,
    caller: Caller,
    text: str = "",
    paging: Paging = FIRST_PAGE,
    *,
    kind: NodeKind | None = None,
    namespace: str | None = None,
) -> Page[Node]:
    """List those whose name or namespace holds every word; columns only if asked for."""
    query = _visible(caller).where(col(NodeRow.kind).in_([kind] if kind else ["dataset", "job"]))
    if kind != "column":
        query = query.where(col(NodeRow.first_at).is_not(None))
    for word in text.casefold().split()[:20]:
        query = query.where(col(NodeRow.folded).contains(word, autoescape=True))
    if namespace is not None:
        query = query.filter_by(namespace=namespace)
    keys = [NodeRow.kind, NodeRow.folded, NodeRow.id]
    page = paging.of(session, query, keys, lambda row: row.id)
    return Page(items=list(describe(session, page.items).values()), next=page.next)


def list_namespaces(session: Session, caller: Caller, paging: Paging) -> Page[Namespace]:
    query = sa.select(col(NodeRow.namespace), col(NodeRow.kind), sa.func.count()).where(
        col(NodeRow.kind).in_(["dataset", "job"]), col(NodeRow.first_at).is_not(None)
    )
    query = visible_to(caller, query, NodeRow).group_by(NodeRow.namespace, NodeRow.kind)
    counts = Counter({(name, kind): n for name, kind, n in session.connection().execute(query)})
    page = paging.of_keys({name for name, _ in counts})
    items = [
        Namespace(name=name, datasets=counts[name, "dataset"], jobs=counts[name, "job"])
        for name in page.items
    ]
    return Page(items=items, next=page.next)


def describe(session: Session, nodes: Collection[str], when: When = LATEST) -> dict[str, Node]:
    """Describe the nodes in their order. It checks no right: the ids come from a query that has."""
    return {node: Node(**fields) for node, fields in node_fields(session, nodes, when).items()}


def node_fields(session: Session, nodes: Collection[str], when: When) -> dict[str, dict[str, Any]]:
    """Return the fields of each one's `Node`, as of that time."""
    found = {}
    for row in _fields_query().rows(session, nodes, when.bounds):
        node, kind, organization, namespace, name, field, checks, rows, dropped, state = row
        found[node] = {
            "id": node,
            "kind": kind,
            "organization": organization,
            "namespace": namespace,
            "name": name,
            "column": field,
            "quality": _quality(checks, rows) if checks or rows else None,
            "is_dropped": bool(dropped) and _stays_dropped(session, node, dropped, when),
            "state": state,
        }
    return {node: found[node] for node in nodes if node in found}


@cache
def _fields_query() -> AmongNames:
    until = sa.bindparam("until", type_=sa.BigInteger)

    def latest_gist(kind: str) -> Any:
        own = select(FacetGist.gist).where(FacetGist.node == NodeRow.id, FacetGist.kind == kind)
        latest = own.where(FacetGist.at <= until).order_by(sa.desc("at"), sa.desc("gist"))
        return sa.case((col(NodeRow.kind) == "dataset", latest.limit(1).scalar_subquery()))

    state = sa.case((col(RunRow.ended_at) > until, "running"), else_=RunRow.state)
    runs = sa.select(state).where(col(RunRow.job) == NodeRow.id, col(RunRow.first_at) <= until)
    last_run = runs.order_by(col(RunRow.first_at).desc(), col(RunRow.id).desc()).limit(1)
    names = ("id", "kind", "organization", "namespace", "name", "field")
    query = sa.select(
        *(getattr(NodeRow, name) for name in names),
        *map(latest_gist, ("assertions", "rows", "dropped")),
        sa.case((col(NodeRow.kind) == "job", last_run.scalar_subquery())),
    )
    return AmongNames(NodeRow.id, query.where)


def _quality(checks: str | None, rows: str | None) -> Quality:
    failed, warned, passed = json.loads(checks or "[0, 0, 0]")
    status: Any = (
        "failed" if failed else "warned" if warned else "passed" if passed else "unchecked"
    )
    count = json.loads(rows or "null")
    return Quality(status=status, passed=passed, warned=warned, failed=failed, rows=count)


def _stays_dropped(session: Session, node: str, gist: str, when: When) -> bool:
    """Tell whether nothing has written the data set since, which would have made it anew."""
    dropped_at = json.loads(gist)
    if dropped_at is None:
        return False
    written = sa.select(col(EdgeRow.shape)).filter_by(target=node).where(last_seen() > dropped_at)
    return session.connection().execute(written.limit(1), when.bounds).first() is None


def _visible(caller: Caller) -> SelectOfScalar[NodeRow]:
    return visible_to(caller, select(NodeRow), NodeRow)


def _the_one(found: Sequence[NodeRow]) -> NodeRow:
    found = [each for each in found if each.organization == DEFAULT_ORGANIZATION] or found
    for what in ("organization", "namespace"):
        if len(places := sorted({getattr(each, what) for each in found})) > 1:
            listed = ", ".join(f"'{each}'" for each in places[:10])
            raise FcdError(f"'{found[0].name}' is in several {what}s; name one of {listed}")
    return found[0]


def _find_column(session: Session, dataset: NodeRow, column: str) -> NodeRow:
    found = session.get(NodeRow, column_id(dataset.id, column))
    if found is None:
        nearest = suggest(column, [each.field or "" for each in columns_of(session, dataset.id)])
        raise NotFoundError(f"'{dataset.name}' has no column '{column}'{nearest}")
    return found


def _nearest(session: Session, visible: SelectOfScalar[NodeRow], name: str) -> str:
    from rapidfuzz import fuzz, process

    names = set(session.connection().scalars(visible.with_only_columns(col(NodeRow.name))))
    near = process.extract(name, sorted(names), scorer=fuzz.ratio, processor=str.casefold)
    return suggest(name, [each for each, _, _ in near])
