"""How long the brokers keep what FCD cannot take back."""

from collections import defaultdict
from datetime import timedelta

from confluent_kafka import KafkaException
from confluent_kafka.admin import ConfigResource, ResourceType

from fcd_runtime.bus.kafka.cluster import DEAD_LETTERS, Cluster
from fcd_runtime.bus.lanes import STATIONS

_SECONDS_TO_ASK = 10
_SETTINGS = ("retention.ms", "segment.ms")


def describe_retention(cluster: Cluster, sender: str, receiver: str) -> str:
    """Of every topic that a message from the one to the other may have crossed."""
    topics = {cluster.topic(name): cluster.topic("*") for name in (*STATIONS, DEAD_LETTERS)}
    for own in (cluster.inbound(sender), cluster.outbound(sender), cluster.outbound(receiver)):
        topics[own] = own
    resources = [ConfigResource(ResourceType.TOPIC, topic) for topic in topics]
    admin = cluster.admin()
    by_length: dict[str, set[str]] = defaultdict(set)
    for resource, answer in admin.describe_configs(
        resources, request_timeout=_SECONDS_TO_ASK
    ).items():
        try:
            lengths = [int(answer.result()[name].value) for name in _SETTINGS]
            by_length[_in_words(*lengths)].add(topics[resource.name])
        except KafkaException:
            by_length["for a time that the brokers did not tell"].add(topics[resource.name])
    told = [f"{', '.join(sorted(names))} {length}" for length, names in by_length.items()]
    return f"Kafka's topics, which keep their records: {'; '.join(told)}"


def _in_words(retention: int, segment: int) -> str:
    """A record goes only with its segment, which must first be closed."""
    if retention < 0:
        return "for good"
    days = timedelta(milliseconds=min(retention + segment, 10**15)) / timedelta(days=1)
    return f"for up to {days:.3g} days"
