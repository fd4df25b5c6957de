"""The manager's routes get what they use through these parameters."""

from typing import Annotated, Any

from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.record_store import RecordStore
from fcd_runtime.web.requests import provided

Logs = Annotated[FeedLogs, provided("logs")]
Store = Annotated[RecordStore, provided("store")]
Kafka = Annotated[Any, provided("cluster")]
"""The value is the mesh's `Cluster`, or None. Naming that class would load the Kafka client."""
