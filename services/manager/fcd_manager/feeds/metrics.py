"""The manager's metrics name no application, because `/metrics` needs no token."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

_BUCKETS = (*Histogram.DEFAULT_BUCKETS[:-1], 30, 60, 120, 300, 900, 3600, 14_400)

registry = CollectorRegistry()  # its own, since the other services do not show these
messages = Counter(
    "fcd_messages", "Messages accepted, resent, done or failed.", ["event"], registry=registry
)
records = Counter("fcd_records", "Records judged.", ["verdict"], registry=registry)
backlog = Gauge("fcd_backlog", "Accepted messages not yet ended.", registry=registry)
message_seconds = Histogram(
    "fcd_message_seconds",
    "From acceptance to the stored result.",
    buckets=_BUCKETS,
    registry=registry,
)
http_seconds = Histogram(
    "fcd_http_seconds", "HTTP requests.", ["route", "status"], registry=registry
)
