"""A run with its stages as child runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from fcd_120.exchanges.events import spec
from fcd_120.exchanges.events.spec import Json
from fcd_120.exchanges.names import STAGES, Named, run_id


@dataclass(frozen=True)
class Run:
    id: str
    """32 hexadecimal digits."""
    job: Named
    kind: str
    started_at: datetime
    ended_at: datetime
    facets: Json
    inputs: list[Json]
    outputs: list[Json] = field(default_factory=list)
    stages: Sequence[str] = ()

    def events(self) -> list[Json]:
        """Only the end names data sets: a start would have to guess what the run will write."""
        own, job = run_id(self.id), spec.job(self.job, self.kind)
        above = {name: self.facets[name] for name in ("parent",) if name in self.facets}
        start = spec.run_event("START", self.started_at, {"runId": own, "facets": above}, job)
        end = spec.run_event(
            "FAIL" if "errorMessage" in self.facets else "COMPLETE",
            self.ended_at,
            {"runId": own, "facets": self.facets},
            job,
            inputs=self.inputs,
            outputs=self.outputs,
        )
        return [start, *self._stage_events(), end]

    def _stage_events(self) -> Iterator[Json]:
        """Stages work on batches of many messages, so each is given the times of the whole."""
        facets = {"parent": spec.parent(run_id(self.id), self.job)}
        for kind, at in (("START", self.started_at), ("COMPLETE", self.ended_at)):
            for stage in self.stages:
                run = {"runId": run_id(self.id, STAGES.index(stage) + 1), "facets": facets}
                job = spec.job(self.job._replace(name=f"{self.job.name}.{stage}"), "STAGE")
                yield spec.run_event(kind, at, run, job)
