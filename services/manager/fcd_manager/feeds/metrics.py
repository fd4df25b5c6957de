"""Prometheus metrics. They name no application, because `/metrics` needs no token."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

_MESSAGE_SECONDS = (*Histogram.DEFAULT_BUCKETS[:-1], 30, 60, 120, 300, 900, 3600, 14_400)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.messages = Counter(
            "fcd_messages",
            "Messages accepted, resent, done or failed.",
            ["event"],
            registry=registry,
        )
        self.records = Counter("fcd_records", "Records judged.", ["verdict"], registry=registry)
        self.backlog = Gauge("fcd_backlog", "Accepted messages not yet ended.", registry=registry)
        self.message_seconds = Histogram(
            "fcd_message_seconds",
            "From acceptance to the stored result.",
            buckets=_MESSAGE_SECONDS,
            registry=registry,
        )
        self.http_seconds = Histogram(
            "fcd_http_seconds", "HTTP requests.", ["route", "status"], registry=registry
        )
