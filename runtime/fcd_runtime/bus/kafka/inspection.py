"""The brokers are asked what waits for a consumer group, and how long they keep records."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from datetime import timedelta

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import ConfigResource, ResourceType

from fcd_runtime.bus.kafka.cluster import DEAD_LETTERS, Cluster
from fcd_runtime.bus.lanes import SERVICE_TOPICS

_SECONDS, _SECONDS_TO_DESCRIBE = 5, 10
_SETTINGS = ("retention.ms", "segment.ms")


def committed_offsets(consumer: Consumer, topic: str) -> list[TopicPartition]:
    described = consumer.list_topics(topic, timeout=_SECONDS).topics[topic]
    if described.error:
        raise KafkaException(described.error)
    partitions = [TopicPartition(topic, number) for number in described.partitions]
    return consumer.committed(partitions, timeout=_SECONDS)


def waiting_records(
    consumer: Consumer, topic: str, *, only_first: bool = False, from_start: bool = False
) -> Iterator[Message]:
    """Read each partition's records from the group's offset to the present end."""
    for committed in committed_offsets(consumer, topic):
        oldest, end = consumer.get_watermark_offsets(committed, timeout=_SECONDS)
        offset = oldest if from_start else max(committed.offset, oldest)
        if offset < end:
            consumer.assign([TopicPartition(topic, committed.partition, offset)])
        while offset < end:
            message = consumer.poll(_SECONDS)
            if message is None or message.error():
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            yield message
            offset = end if only_first else (message.offset() or 0) + 1


def oldest_waiting(cluster: Cluster, service: str) -> float | None:
    """Tell when the record that has waited longest was written, in epoch seconds."""
    with closing(cluster.consumer(service)) as consumer:
        heads = waiting_records(consumer, cluster.topic(service), only_first=True)
        return min((head.timestamp()[1] / 1000 for head in heads), default=None)


def describe_retention(cluster: Cluster, sender: str, receiver: str) -> str:
    """Say how long records stay in each topic that a message between the two may have crossed."""
    topics = {cluster.topic(name): cluster.topic("*") for name in (*SERVICE_TOPICS, DEAD_LETTERS)}
    for own in (cluster.inbound(sender), cluster.outbound(sender), cluster.outbound(receiver)):
        topics[own] = own
    resources = [ConfigResource(ResourceType.TOPIC, topic) for topic in topics]
    answers = cluster.admin().describe_configs(resources, request_timeout=_SECONDS_TO_DESCRIBE)
    by_length: dict[str, set[str]] = defaultdict(set)
    for resource, answer in answers.items():
        try:
            lengths = [int(answer.result()[name].value) for name in _SETTINGS]
            by_length[_in_words(*lengths)].add(topics[resource.name])
        except KafkaException:
            by_length["for a time that the brokers did not tell"].add(topics[resource.name])
    told = [f"{', '.join(sorted(names))} {length}" for length, names in by_length.items()]
    return f"Kafka's topics, which keep their records: {'; '.join(told)}"


def _in_words(retention: int, segment: int) -> str:
    """Add the two times, since a record goes only when its whole segment does."""
    if retention < 0:
        return "for good"
    days = timedelta(milliseconds=min(retention + segment, 10**15)) / timedelta(days=1)
    return f"for up to {days:.3g} days"
