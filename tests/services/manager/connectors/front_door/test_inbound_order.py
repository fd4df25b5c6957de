"""What an application writes to its inbound topic is taken in the order in which it was sent."""

import random
import time
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, Producer, TopicPartition
from confluent_kafka.cimpl import NewTopic

from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.ordered_reader import OrderedReader
from tests.support.programs import wait_until
from tests.support.server import Server, unique
from tests.support.topics import Topics

START = int(time.time() * 1000) - 3_600_000


@pytest.fixture
def cluster(broker):
    return Cluster(broker.address, unique("order"))


def with_six_partitions(cluster, application="erp"):
    """As release 0.1.0 made it."""
    topic, admin = cluster.inbound(application), cluster.admin()
    admin.create_topics([NewTopic(topic, 6, 1)])[topic].result()
    return topic


def write(cluster, topic, partitions, first=0, size=0):
    """Numbered records, a millisecond apart, to these partitions."""
    producer = cluster.producer()
    for number, partition in enumerate(partitions, first):
        value = b"%d" % number + b" " * size
        producer.produce(topic, value, partition=partition, timestamp=START + number)
    producer.flush()


class Readers:
    """Members of one group, which note what they take."""

    def __init__(self, cluster, opened):
        self._cluster, self._opened = cluster, opened
        self.members, self.taken = [], []

    def add(self, topic, must_wait=lambda _records: False):
        self.members.append(OrderedReader(self._cluster, "front-door", must_wait))
        self._opened.callback(self.members[-1].close)
        self.members[-1].follow([topic])

    def take_until(self, number):
        def has_come():
            for reader in self.members:
                batch = reader.still_due(reader.take(1000))
                self.taken += [int(each.value()) for each in batch]
                reader.done(batch)
            return number in self.taken

        wait_until(has_come, f"record {number}")


@pytest.fixture
def readers(cluster):
    with ExitStack() as opened:
        yield Readers(cluster, opened)


@pytest.mark.parametrize("partitions", [1, 6])
def test_versions_sent_while_the_manager_is_down_end_at_the_last(cluster, tmp_path, partitions):
    if partitions == 6:
        with_six_partitions(cluster)
    with Server(tmp_path, kafka=cluster.brokers, kafka_prefix=cluster.prefix) as server:
        erp, crm = server.app(name="erp"), server.app(name="crm")
        feed = server.feed(erp, crm, {"key": ["id"]})
        with closing(Topics(server, "erp")) as topics:
            server.stop()
            assert (
                len(topics.producer.list_topics().topics[topics.inbound].partitions) == partitions
            )
            for version in range(1, 13):
                headers = {"fcd-to": "crm", "fcd-client-id": f"v{version}"}
                value, partition = f"id,version\nS1,{version}\n", version * 5 % partitions
                topics.producer.produce(topics.inbound, value, None, partition, headers=headers)
                topics.producer.flush()
                time.sleep(0.002)
            server.start()
            replies = [each.headers for each in topics.take(24) if each.type == "FCD.RECEIPT"]
        # FCD's ids rise with the time of acceptance.
        replies.sort(key=lambda headers: headers["fcd-message-id"])
        assert [each["fcd-client-id"] for each in replies] == [f"v{n}" for n in range(1, 13)]
        told = server.listed("explain", "S1", "--feed", feed, "--term", "version")
        assert (told["revision"], told["values"][0]["value"]) == (12, "12")


def test_calls_that_kafka_hands_over_again_leave_the_inbox_alone(cluster, tmp_path):
    with Server(tmp_path, kafka=cluster.brokers, kafka_prefix=cluster.prefix) as server:
        erp, crm = server.app(name="erp"), server.app(name="crm")
        server.feed(erp, crm, {"key": ["id"]})
        for version in "12":
            erp.client.result(erp.client.publish([{"id": "S1", "version": version}], "crm"))
        first, second = crm.client.receive_many()
        second.ack()
        first.extend(0)
        again, _ = crm.client.receive_many()
        again.ack()
        second.extend(0)
        server.stop()
        start = ConsumerGroupTopicPartitions(
            cluster.topic("front-door"), [TopicPartition(cluster.inbound("crm"), 0, 0)]
        )
        admin = cluster.admin()
        admin.alter_consumer_group_offsets([start])[start.group_id].result()
        server.start()
        assert [each.id for each in crm.client.receive_many(timeout=0)] == [second.id]


@pytest.mark.parametrize(
    ("partitions", "size"),
    [
        (random.Random(1).choices(range(6), k=20_000), 0),
        # The others are far ahead of the oldest, by more than is read ahead, and one is empty.
        ([4] * 3000 + [0] * 3000 + [2] * 3000 + [1, 3, 4, 0] * 100, 5000),
    ],
    ids=["scattered", "in turns"],
)
def test_a_backlog_of_many_polls_is_taken_by_time(cluster, readers, partitions, size):
    topic = with_six_partitions(cluster)
    write(cluster, topic, partitions, size=size)
    readers.add(topic)
    readers.take_until(len(partitions) - 1)
    assert readers.taken == list(range(len(partitions)))


def test_records_that_were_held_back_keep_their_turn(cluster, readers):
    topic, waits = with_six_partitions(cluster), iter([False, True, True, False, True])
    write(cluster, topic, random.Random(2).choices(range(6), k=5000))
    readers.add(topic, lambda _records: next(waits, False))
    readers.take_until(4999)
    assert (readers.taken, list(waits)) == (list(range(5000)), [])


def test_two_managers_do_not_split_a_topic_and_either_takes_over(cluster, readers):
    topic, draw = with_six_partitions(cluster), random.Random(3)
    readers.add(topic)
    for first in range(0, 1400, 100):
        if first == 100:
            readers.add(topic)
        if first == 1100:
            readers.members.pop(0).close()
        write(cluster, topic, draw.choices(range(6), k=100), first)
        readers.take_until(first + 99)
    # What was taken just before a handover may come again.
    assert list(dict.fromkeys(readers.taken)) == list(range(1400))


def test_the_marks_of_transactions_hold_up_nothing(cluster, readers):
    topic = with_six_partitions(cluster)
    producer = Producer({"bootstrap.servers": cluster.brokers, "transactional.id": unique("t")})
    producer.init_transactions(60)
    for number in range(6):
        producer.begin_transaction()
        producer.produce(topic, b"%d" % number, partition=5 - number, timestamp=START + number)
        producer.flush()
        (producer.abort_transaction if number == 2 else producer.commit_transaction)(60)
    readers.add(topic)
    readers.take_until(5)
    assert readers.taken == [0, 1, 3, 4, 5]
