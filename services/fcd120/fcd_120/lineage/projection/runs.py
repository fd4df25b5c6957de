"""A run is the sum of its events: its state, its times, and what it made from what."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlmodel import Session

from fcd_120.lineage import facets
from fcd_120.lineage.events import Event
from fcd_120.lineage.names import NodeIds, node_id, number_near, number_of
from fcd_120.lineage.projection.declarations import written_from_inputs
from fcd_120.lineage.projection.edge_sets import EdgeSetWriter, MakeEdges, Sighting, through
from fcd_120.lineage.tables import RunRow
from fcd_runtime.storage.bulk import among, insert_absent, update_all

_ENDS = {"COMPLETE": "completed", "ABORT": "aborted", "FAIL": "failed"}
_GRAVITY = {"completed": 0, "aborted": 1, "failed": 2}


def run_key(organization: str, event: Event) -> int | None:
    """Return the number of an event's run. Jobs that share one run id each get their own."""
    if event.run_id is None or event.job is None:
        return None
    _, namespace, name, _ = event.job.named
    return number_of(node_id(organization, "job", namespace, name), event.run_id)


def slots_of_output(job: str, dataset: str) -> list[int]:
    """Return the slots in which every run of the job that wrote the data set has a sighting."""
    return [_key(verb, job, dataset) for verb in ("makes", "writes")]


def _key(verb: str, job: str, *more: str) -> int:
    return number_near(job, number_of(verb, job, *more))


@dataclass(slots=True)
class _RunSummary:
    id: int
    organization: str
    run_id: str
    job: str
    first_at: int
    parent_run_id: str | None = None
    state: str = "unknown"
    started_at: int | None = None
    ended_at: int | None = None
    datasets: dict[str, Any] = field(
        default_factory=lambda: {"inputs": {}, "outputs": {}, "rows": {}}
    )

    def add(self, event: Event, ids: NodeIds) -> None:
        self.first_at = min(self.first_at, event.at)
        if parent := facets.parent_run_id(event.run_facets):
            self.parent_run_id = max(self.parent_run_id or "", parent)
        self._add_state(event)
        for side, parts in (("inputs", event.inputs), ("outputs", written_from_inputs(event))):
            first_named = self.datasets[side]
            for part in parts:
                node = ids.of(part.named)
                first_named[node] = min(first_named.get(node, event.at), event.at)
        counts = self.datasets["rows"]
        for part in event.outputs:
            if (rows := facets.rows_of(part.facets)) is not None:
                node = ids.of(part.named)
                counts[node] = max(counts.get(node, []), [event.at, rows])

    def _add_state(self, event: Event) -> None:
        """Take the event's state. An end is final: only an end that is dated later changes it."""
        if end := _ENDS.get(event.type):
            so_far = None if self.ended_at is None else (self.ended_at, _GRAVITY[self.state])
            if so_far is None or (event.at, _GRAVITY[end]) > so_far:
                self.state, self.ended_at = end, event.at
        elif event.type != "OTHER" and self.ended_at is None:
            self.state = "running"
        if event.type == "START" and (self.started_at is None or event.at < self.started_at):
            self.started_at = event.at

    def statements(self) -> dict[Sighting, MakeEdges]:
        inputs, outputs = self.datasets["inputs"], self.datasets["outputs"]
        stated: dict[Sighting, MakeEdges] = {}
        for target, named_at in outputs.items():
            stated.update(self._stages("makes", target, inputs, named_at))
            if not inputs or named_at < min(inputs.values()):
                # In a slot of its own: to name no inputs is not to deny those of earlier runs.
                stated.update(self._stages("writes", target, {None: named_at}, named_at))
        first_output = min(outputs.values(), default=None)
        only_read = {n: at for n, at in inputs.items() if first_output is None or at < first_output}
        stated.update(self._stages("reads", None, only_read, None))
        if first_output is not None:
            # An empty set of edges: from its first output on, the job no longer only reads.
            slot = _key("reads", self.job, "")
            stated[Sighting(slot, first_output, first_output, self.id, slot)] = list
        return stated

    def _stages(
        self, verb: str, target: str | None, sources: dict[Any, int], earliest: int | None
    ) -> Iterator[tuple[Sighting, MakeEdges]]:
        """Yield a sighting for each time at which the run named further sources of the target."""
        if not sources:
            return
        by_time = defaultdict(list)
        for source, at in sources.items():
            by_time[at if earliest is None else max(at, earliest)].append(source)
        question = verb, self.job, target or ""
        slot, began = _key(*question), min(by_time)
        for at, some in by_time.items():
            shape = _key(*question, *sorted(map(str, some)))
            yield (
                Sighting(slot, began, at, self.id, shape),
                partial(through, self.job, some, target),
            )

    def row(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__}


def store_runs(
    session: Session, ids: NodeIds, events: Sequence[Event], writer: EdgeSetWriter
) -> None:
    by_run = defaultdict(list)
    for event in events:
        if event.job and event.run_id:
            job = ids.of(event.job.named)
            by_run[number_of(job, event.run_id), event.run_id, job].append(event)
    if not by_run:
        return
    query = sa.select(RunRow).where(among(session, RunRow.id, [key for key, _, _ in by_run]))
    known = {row.id: _RunSummary(**row._mapping) for row in session.connection().execute(query)}
    new: list[dict[str, Any]] = []
    changed: list[dict[str, Any]] = []
    for (key, run_id, job), own in by_run.items():
        run = known.get(key) or _RunSummary(key, ids.organization, run_id, job, own[0].at)
        before = run.statements()
        for event in own:
            run.add(event, ids)
        after = run.statements()
        writer.withdraw(before.keys() - after.keys())
        for seen in after.keys() - before.keys():
            writer.add(seen, after[seen])
        (changed if key in known else new).append(run.row())
    insert_absent(session, RunRow, new)
    if changed:
        update_all(session, RunRow, changed, {})
