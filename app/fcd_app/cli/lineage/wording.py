"""Traces, nodes and runs are put into words for the terminal."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from pydantic import BaseModel

from fcd.errors import count_of
from fcd_120.lineage.queries.details import NodeDetails
from fcd_120.lineage.queries.models import Node, Trace
from fcd_120.lineage.queries.nodes import KIND_WORDS
from fcd_120.lineage.queries.runs import RunDetails

RUN_FIELDS = ("run_id", "state", "started_at", "ended_at", "rows")


class TraceLine(BaseModel):
    depth: int
    kind: str
    namespace: str
    name: str
    note: str


def steps_of(trace: Trace) -> list[TraceLine]:
    """List the nodes in the order of the way: a job comes before the data sets behind it."""
    is_of_columns = trace.start.kind == "column"
    how: dict[str, dict[str, None]] = defaultdict(dict)
    for edge in trace.edges:
        if edge.kind not in ("data", "same"):
            words = edge.expression or ", ".join(edge.transformations).lower()
            far = edge.source if trace.direction == "up" else edge.target
            if edge.kind == "indirect" and edge.expression:
                words = f"{', '.join(edge.transformations).lower() or edge.kind}: {words}"
            how[far][words or edge.kind.replace("_", " ")] = None
    reached = [*trace.same, *(trace.columns if is_of_columns else trace.jobs + trace.datasets)]
    return [
        TraceLine(
            depth=node.depth,
            kind=KIND_WORDS[node.kind],
            namespace=node.namespace,
            name=node.title,
            note="; ".join([*how[node.id], *_remarks(node)]) if node.depth else "the same",
        )
        for node in sorted(reached, key=lambda each: each.depth)
    ]


def of_node(node: NodeDetails) -> Iterator[str]:
    yield f"{KIND_WORDS[node.kind]} {node.title} in {node.namespace}"
    if node.description:
        yield f"  {node.description}"
    if node.first_seen_at and node.last_seen_at:
        yield f"  seen from {_time(node.first_seen_at)} to {_time(node.last_seen_at)}"
    yield f"  neighbours: {node.upstream:,} upstream, {node.downstream:,} downstream"
    yield from (f"  the same as {other.title} in {other.namespace}" for other in node.same)
    yield from (f"  {remark}" for remark in _remarks(node))
    if node.quality and node.quality.rows is not None:
        yield f"  {count_of(node.quality.rows, 'row')}"
    for each in node.assertions:
        if not each.success:
            about = f" on {each.column}" if each.column else ""
            yield f"  failed: {each.name or each.assertion}{about}"


def of_run(run: RunDetails) -> Iterator[str]:
    yield f"run {run.run_id} of {run.name} in {run.namespace}: {run.state}"
    for word, moment in (("started", run.started_at), ("ended", run.ended_at)):
        if moment:
            yield f"  {word} {_time(moment)}"
    if run.parent_run_id:
        yield f"  part of run {run.parent_run_id}"
    if run.error:
        yield f"  error: {run.error}"
    yield from (f"  reads {each.name} in {each.namespace}" for each in run.inputs)
    for each in run.outputs:
        rows = run.output_rows.get(each.id)
        amount = "" if rows is None else f": {count_of(rows, 'row')}"
        yield f"  writes {each.name} in {each.namespace}{amount}"


def _remarks(node: Node) -> Iterator[str]:
    if node.is_dropped:
        yield "dropped"
    if node.state in ("running", "failed", "aborted"):
        yield f"latest run {node.state}"
    if (quality := node.quality) and (failed := quality.failed + quality.warned):
        warned = f", {quality.warned:,} with a warning only" if quality.warned else ""
        yield f"{failed:,} of {count_of(failed + quality.passed, 'assertion')} failed{warned}"


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"
