"""What the manager's parts share."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Protocol

import polars as pl
from sqlmodel import Session, SQLModel

from fcd.lexicon import Gap
from fcd.limits import Limits
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.scoring.scorer import Stage
from fcd.tables.table import Column, Shape
from fcd_manager.alerts.addresses import Networks
from fcd_manager.feeds.log import ALL_FEEDS, Follower
from fcd_manager.feeds.metrics import Metrics
from fcd_manager.feeds.notifier import Notifier
from fcd_manager.memo import Memo
from fcd_manager.submissions.throttle import Throttle
from fcd_runtime.bursts import Bursts
from fcd_runtime.bus.bus import Bus
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.bus.exchanges import Completed
from fcd_runtime.bus.service import PayloadStore
from fcd_runtime.runner import Runner
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database

if TYPE_CHECKING:
    from fcd_runtime.bus.kafka.cluster import Cluster


@dataclass(frozen=True)
class Timing:
    lease_seconds: float
    deadline_seconds: float
    request_seconds: float
    drop_seconds: float


@dataclass(frozen=True)
class Lineage:
    """FCD.120, as far as the manager needs it."""

    namespace: str
    """Of this installation's jobs and data sets, in OpenLineage."""
    record: Callable[[Session, Sequence[Completed]], None]
    mask_names: Callable[
        [Database, str, Callable[[str, str], str], Sequence[Mapping[str, str]]],
        Sequence[type[SQLModel]],
    ]
    """It renames a feed's source files and columns, and tells which tables have held the names."""


class Decoding(Protocol):
    """It has a program's columns under the receiver's names, and the values that differ there."""

    @property
    def columns(self) -> tuple[Column, ...]: ...

    @property
    def values(self) -> Mapping[str, pl.Expr]: ...


@dataclass
class Context:
    database: Database
    workshop: PayloadStore
    examine: Callable[[Plan, Shape], tuple[Program, list[Gap]]]
    """FCD.110's trial of a translation, so that what it would refuse is never accepted."""
    decode: Callable[[Program], Decoding]
    stages: Sequence[Stage]
    """The measurers' cores, with which stored records are checked again."""
    limits: Limits
    timing: Timing
    throttle: Throttle
    lineage: Lineage
    bursts: Bursts
    runner: Runner
    bus: Bus | None = None
    """None in a command: what it accepts waits in the database for the server."""
    cluster: "Cluster | None" = None
    webhook_networks: Networks = ()
    bell: Notifier = field(default_factory=Notifier)
    memo: Memo = field(default_factory=Memo)
    metrics: Metrics = field(default_factory=Metrics)
    _turns: dict[tuple[str, str], threading.RLock] = field(default_factory=dict)

    @property
    def announces(self) -> bool:
        """Whether results are to go to the applications' outbound topics too."""
        return self.cluster is not None

    def next_deadline(self) -> datetime | None:
        """For a message that is stored now. In a command, none runs until a server sends it."""
        return now() + timedelta(seconds=self.timing.deadline_seconds) if self.bus else None

    def program(self, plan: str, shape: Shape) -> Program:
        """For records that are stored as they were sent, and not yet encoded."""
        plans = self.workshop.plans
        key = ("program", plan, shape)
        return self.memo.get(key, lambda: self.examine(plans.get(plan), shape)[0])

    def send(self, envelopes: Sequence[Envelope]) -> None:
        """Put stored messages on the bus. Those of a command wait for the server."""
        if self.bus and envelopes:
            self.bus.send(*envelopes)

    def notify(self, application: str) -> None:
        """Tell whoever waits for it that the application has a request or bad news."""
        self.bell.ring(application)
        self.runner.wake(Follower.NOTICES, ALL_FEEDS)

    def turn_at(self, feed: str, work: str = Follower.HISTORY) -> AbstractContextManager[object]:
        """Spare this process's threads from preparing the same work on a feed at once.

        Turns are taken in this order: delivery, history.
        """
        return self._turns.setdefault((feed, work), threading.RLock())
