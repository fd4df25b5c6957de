"""Records that are ordered by the same name keep their order on a real broker."""

import random
import threading
from collections import defaultdict
from contextlib import closing, suppress

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.cimpl import NewTopic

from fcd_runtime.bus.kafka.cluster import LARGEST_RECORD, Cluster
from fcd_runtime.bus.kafka.inspection import waiting_records
from fcd_runtime.bus.kafka.records import KafkaRecord
from fcd_runtime.bus.kafka.sender import KafkaSender, TopicsRefusedError
from tests.support.programs import wait_until
from tests.support.server import unique

FEEDS = [f"feed-{n}" for n in range(8)]


@pytest.fixture
def cluster(broker):
    return Cluster(broker.address, unique("test"), options={"message.timeout.ms": 120_000})


def new_topic(cluster, largest):
    topic, admin = cluster.topic("out"), cluster.admin()
    new = NewTopic(topic, 6, 1, config={"max.message.bytes": str(largest)})
    admin.create_topics([new])[topic].result()
    return topic


def record(topic, feed, number, size):
    key, value = f"{feed} {number}".encode(), random.Random(number).randbytes(size)
    return KafkaRecord(
        topic, key, value, {}, lambda: KafkaRecord(topic, key, b"", {}), ordered_by=feed
    )


def written(cluster, topic):
    """Each feed's numbers and sizes, which must be in one partition."""
    found, partitions = defaultdict(list), defaultdict(set)
    with closing(cluster.consumer("reader")) as consumer:
        for message in waiting_records(consumer, topic):
            feed, number = message.key().decode().split()
            found[feed].append((int(number), len(message.value())))
            partitions[feed].add(message.partition())
    assert all(len(own) == 1 for own in partitions.values())
    assert len(set().union(*partitions.values())) > 1
    return found


@pytest.mark.parametrize(
    ("largest", "too_large"),
    [(5000, 6000), (1_200_000, 1_300_000), (LARGEST_RECORD, LARGEST_RECORD + 1)],
)
def test_a_record_that_is_too_large_is_replaced_in_its_place(cluster, largest, too_large):
    topic = new_topic(cluster, largest)
    sizes = [too_large if n in (0, 17, 18) else 900 for n in range(40)]
    for numbers in (range(30), range(30, 40)):
        records = (record(topic, feed, n, sizes[n]) for n in numbers for feed in FEEDS)
        KafkaSender(cluster).send_confirmed(records)
    expected = [(n, 0 if size == too_large else size) for n, size in enumerate(sizes)]
    assert written(cluster, topic) == dict.fromkeys(FEEDS, expected)


def test_the_order_outlasts_a_restart_of_the_broker(cluster, broker):
    topic, sender, count = new_topic(cluster, LARGEST_RECORD), KafkaSender(cluster), 0
    restart = threading.Thread(target=lambda: (broker.stop(), broker.start()))
    while count < 100 or restart.is_alive():
        numbers = range(count, count := count + 50)
        sender.send_confirmed(record(topic, feed, n, 9) for n in numbers for feed in FEEDS)
        if count == 50:
            restart.start()

    def has_a_coordinator():
        with suppress(KafkaException):
            return written(cluster, topic)

    wait_until(has_a_coordinator, "the broker's groups")
    assert written(cluster, topic) == {feed: [(n, 9) for n in range(count)] for feed in FEEDS}


def test_a_topic_that_is_absent_is_named(cluster):
    with pytest.raises(TopicsRefusedError) as raised:
        KafkaSender(cluster).send_confirmed([record(cluster.topic("absent"), "feed", 1, 9)])
    assert raised.value.topics == {cluster.topic("absent")}
