"""A `Manager` is all the manager's parts, as the command line wires them. No feature imports it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from fcd_manager.alerts.addresses import Networks
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.history.lineage import LineageService
from fcd_manager.submissions.intake import Intake
from fcd_runtime.storage.database import Database

if TYPE_CHECKING:
    from fcd_runtime.bus.kafka.cluster import Cluster


@dataclass(frozen=True)
class Manager:
    database: Database
    store: RecordStore
    logs: FeedLogs
    intake: Intake
    lineage: LineageService
    cluster: "Cluster | None"
    lease_seconds: float
    drop_seconds: float
    webhook_networks: Networks
