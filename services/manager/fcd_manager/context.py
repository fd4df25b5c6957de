"""What the manager's parts share."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fcd.bus.bus import Bus
from fcd.bus.service import Workshop
from fcd.lexicon import Gap
from fcd.limits import Limits
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.storage.database import Database
from fcd.tables.table import Shape
from fcd_manager.bell import Bell
from fcd_manager.memo import Memo
from fcd_manager.metrics import Metrics
from fcd_manager.throttle import Throttle


@dataclass(frozen=True)
class Timing:
    lease_seconds: float
    deadline_seconds: float
    request_seconds: float


@dataclass
class Context:
    database: Database
    workshop: Workshop
    examine: Callable[[Plan, Shape], tuple[Program, list[Gap]]]
    """FCD.110's trial of a translation, so that what it would refuse is never accepted."""
    limits: Limits
    timing: Timing
    throttle: Throttle
    bus: Bus | None = None
    """None in a command: what it accepts waits in the database for the server."""
    announces: bool = False
    """Whether results are to go to the applications' outbound topics too."""
    bell: Bell = field(default_factory=Bell)
    memo: Memo = field(default_factory=Memo)
    metrics: Metrics = field(default_factory=Metrics)
