"""These models are the answers that several queries share."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from fcd_120.lineage.names import NodeKind

Direction = Literal["up", "down"]
RunState = Literal["running", "completed", "failed", "aborted", "unknown"]
StitchKind = Literal["same", "data_flow", "control_flow", "call"]
EdgeKind = Literal["data", "identity", "direct", "indirect"] | StitchKind


class Quality(BaseModel):
    """A data set's quality sums up its latest assertions and metrics."""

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
    """A column has its data set's name here."""
    column: str | None = None
    quality: Quality | None = None
    """Only a data set has a quality."""
    is_dropped: bool = False
    state: RunState | None = None
    """A job has the state of its latest run."""

    @property
    def title(self) -> str:
        return self.name if self.column is None else f"{self.name}.{self.column}"


class Edge(BaseModel):
    """An edge points the way that data goes. `same` has no direction, and is given once."""

    source: str
    target: str
    kind: EdgeKind
    job: str | None = None
    """An edge between columns names the job that makes one from the other."""
    expression: str | None = None
    transformations: list[str] = Field(default_factory=list)


class Reached(Node):
    depth: int
    """The depth counts steps from the start, each from a data set or a column to the next. A job
    has that of the step that goes through it, and the start's other names have 0."""


class Trace(BaseModel):
    start: Node
    direction: Direction
    datasets: list[Reached]
    """The nearest come first, without the start. A column's trace lists the columns' holders."""
    jobs: list[Reached]
    columns: list[Reached]
    same: list[Reached]
    """These are the start's other names."""
    edges: list[Edge]
    is_complete: bool
    """A trace is incomplete if the limit on nodes ended it."""


class Counted(Node):
    upstream: int
    """The node has so many neighbours on that side."""
    downstream: int


class Neighbours(BaseModel):
    node: Counted
    items: list[Counted]
    edges: list[Edge]
    next: str | None = None


class Run(BaseModel):
    run_id: str
    job: str
    """The graph knows the job by this id."""
    namespace: str
    name: str
    parent_run_id: str | None
    state: RunState
    first_event_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    rows: int | None
    """The run says that it wrote so many to all its outputs; in a data set's list, to that one."""
    output_rows: dict[str, int]
    """The keys are the outputs' ids."""
