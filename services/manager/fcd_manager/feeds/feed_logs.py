"""A process appends to the feeds' logs, sends their entries on, and wakes those who wait."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from fcd_manager.feeds.log import ALL_FEEDS, Follower
from fcd_manager.feeds.notifier import Notifier
from fcd_manager.feeds.record_store import RecordStore
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.bus.service import Bus
from fcd_runtime.runner import Runner
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database


@dataclass
class FeedLogs:
    """`FeedLogs` has the parts that move a log on. Readers take only the database or the store."""

    database: Database
    store: RecordStore
    runner: Runner
    bus: Bus | None
    """A command has no bus: what it appends waits in the database for the server."""
    deadline_seconds: float
    announces: bool
    """Results go to the applications' outbound topics too."""
    notifier: Notifier = field(default_factory=Notifier)

    def next_deadline(self) -> datetime | None:
        """Give a new message's deadline. In a command, none runs until a server sends it."""
        return now() + timedelta(seconds=self.deadline_seconds) if self.bus else None

    def send(self, envelopes: Sequence[Envelope]) -> None:
        """Put stored messages on the bus. Those of a command wait for the server."""
        if self.bus and envelopes:
            self.bus.send(*envelopes)

    def notify(self, application: str) -> None:
        """Tell whoever waits for it that the application has a request or bad news."""
        self.notifier.wake(application)
        self.runner.wake(Follower.NOTICES, ALL_FEEDS)
