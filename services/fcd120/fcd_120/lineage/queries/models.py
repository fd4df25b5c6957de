"""What the queries answer with."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from fcd_120.lineage.names import NodeKind

Direction = Literal["up", "down"]
RunState = Literal["running", "completed", "failed", "aborted", "unknown"]
StitchKind = Literal["same", "data_flow", "control_flow", "call"]
EdgeKind = Literal["data", "identity", "direct", "indirect"] | StitchKind


class Quality(BaseModel):
    """By the latest assertions and metrics."""

    status: Literal["passed", "warned", "failed", "unchecked"]
    passed: int = 0
    warned: int = 0
    failed: int = 0
    rows: int | None = None


class Node(BaseModel):
    id: str
    kind: NodeKind
    organization: str
    namespace: str
    name: str
    """Of a column: its data set's."""
    column: str | None = None
    quality: Quality | None = None
    """Of a data set."""
    is_dropped: bool = False
    state: RunState | None = None
    """Of a job's latest run."""

    @property
    def title(self) -> str:
        return self.name if self.column is None else f"{self.name}.{self.column}"


class Edge(BaseModel):
    """It points the way that data goes. `same` has no direction, and is given once."""

    source: str
    target: str
    kind: EdgeKind
    job: str | None = None
    """Between columns: the job that does it."""
    expression: str | None = None
    transformations: list[str] = Field(default_factory=list)


class Reached(Node):
    depth: int
    """Steps from the start, each from a data set or a column to the next. A job has the depth of
    the step that goes through it. The start's other names have 0."""


class Trace(BaseModel):
    start: Node
    direction: Direction
    datasets: list[Reached]
    """Nearest first, without the start. In a column's trace: those that hold the columns."""
    jobs: list[Reached]
    columns: list[Reached]
    same: list[Reached]
    """The start under its other names."""
    edges: list[Edge]
    is_complete: bool
    """False if the limit on nodes ended it."""


class Counted(Node):
    upstream: int
    """How many neighbours it has on that side."""
    downstream: int


class Neighbours(BaseModel):
    node: Counted
    items: list[Counted]
    edges: list[Edge]
    next: str | None = None


class Run(BaseModel):
    run_id: str
    job: str
    """The node's id."""
    namespace: str
    name: str
    parent_run_id: str | None
    state: RunState
    first_event_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    rows: int | None
    """Written to all its outputs together, or among a data set's runs to that one; none if it has
    not said."""
    output_rows: dict[str, int]
    """By the output's id."""
