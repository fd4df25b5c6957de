"""Reads what a consumer group has not yet got to, without joining it."""

from collections.abc import Iterator
from contextlib import closing

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from fcd_runtime.bus.kafka.cluster import Cluster

_SECONDS = 5


def committed_offsets(consumer: Consumer, topic: str) -> list[TopicPartition]:
    described = consumer.list_topics(topic, timeout=_SECONDS).topics[topic]
    if described.error:
        raise KafkaException(described.error)
    partitions = [TopicPartition(topic, number) for number in described.partitions]
    return consumer.committed(partitions, timeout=_SECONDS)


def waiting_records(
    consumer: Consumer, topic: str, *, only_first: bool = False, from_start: bool = False
) -> Iterator[Message]:
    """Each partition's records from the group's offset to the present end."""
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
    """When the record was written that has waited longest for this service, in epoch seconds."""
    with closing(cluster.consumer(service)) as consumer:
        heads = waiting_records(consumer, cluster.topic(service), only_first=True)
        return min((head.timestamp()[1] / 1000 for head in heads), default=None)
