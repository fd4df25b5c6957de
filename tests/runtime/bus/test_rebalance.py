"""Copies that join and leave in the middle of work, and topics that change under them."""

import threading
import time
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import OFFSET_BEGINNING, TopicPartition
from confluent_kafka.cimpl import NewPartitions

from fcd_runtime.bus.kafka import holds
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.ordered_reader import OrderedReader
from fcd_runtime.bus.kafka.reader import GroupReader
from fcd_runtime.bus.kafka.records import KafkaRecord
from fcd_runtime.bus.kafka.sender import KafkaSender
from fcd_runtime.bus.kafka.worker import Worker
from tests.support.programs import wait_until
from tests.support.server import unique


class Copy:
    """It notes each record that it begins, and stays at `long` until it may go on."""

    group, batch_size = "work", 1

    def __init__(self, group):
        self._group, self.begun, self.stopping = group, [], threading.Event()
        self.worker = Worker(self, group.cluster, self.stopping)
        self.worker.start()

    def topics(self):
        return self._group.topics

    def reader(self):
        cluster = self._group.cluster
        if self._group.is_ordered:
            self.own = OrderedReader(cluster, self.group, lambda _records: False)
        else:
            self.own = GroupReader(cluster, self.group)
        return self.own

    def outputs(self, batch):
        for value in (each.value().decode().strip() for each in batch):
            self.begun.append(value)
            self._group.begun.append(value)
            if value == "long":
                self._group.may_go_on.wait()
        return []

    def stop(self):
        self.stopping.set()
        self.worker.join()


class Group:
    """Four topics of one partition, so that two copies get two each under every protocol."""

    def __init__(self, broker, kind, opened):
        options = {"group.protocol": "consumer"} if kind == "consumer" else {}
        if kind == "classic":
            options["partition.assignment.strategy"] = "roundrobin"
        self.cluster = Cluster(broker.address, unique("move"), partitions=1, options=options)
        self.topics = [self.cluster.topic(name) for name in "abcd"]
        self.is_ordered, self._opened = kind == "front door", opened
        self.begun, self.may_go_on = [], threading.Event()
        self.cluster.create(self.topics)
        self.admin, self._producer = self.cluster.admin(), self.cluster.producer()

    def add(self):
        copy = Copy(self)
        self._opened.callback(copy.stop)
        self._opened.callback(self.may_go_on.set)
        return copy

    def write(self, topic, *values, partition=0):
        for value in values:
            self._producer.produce(topic, value, partition=partition)
            self._producer.flush()

    def wait_for(self, *values):
        wait_until(lambda: set(values) <= set(self.begun), values, 30)


@pytest.fixture(params=["classic", "consumer", "front door"])
def group(request, broker):
    with ExitStack() as opened:
        yield Group(broker, request.param, opened)


def test_copies_that_join_get_work_at_once_and_no_record_is_begun_twice(group, monkeypatch):
    monkeypatch.setattr(holds, "_SECONDS_TO_LAPSE", 5)
    busy, (own, *others) = group.add(), group.topics
    large = [f"after {n}" for n in range(12)]  # more than is read ahead
    group.write(own, "before", "long", *(each.ljust(900_000) for each in large))
    group.wait_for("long")
    for topic in others:
        group.write(topic, topic)
    joined = group.add()
    wait_until(lambda: joined.begun, "the new copy to get work", 30)
    # Now its partition moves for certain.
    busy.own.follow([others[0]])
    group.wait_for(*others[1:])
    wait_until(lambda: (own, 0) in joined.own._partitions, "the partition to move", 30)
    time.sleep(1)
    assert "after 0" not in group.begun
    group.may_go_on.set()
    group.wait_for(*large, *others)
    assert [each for each in group.begun if each not in others] == ["before", "long", *large]
    assert sorted(each for each in group.begun if each in others) == others


@pytest.mark.parametrize("group", ["classic"], indirect=True)
def test_a_hold_lasts_while_it_is_renewed_and_then_lapses(group, monkeypatch):
    monkeypatch.setattr(holds, "_SECONDS_TO_LAPSE", 2)
    monkeypatch.setattr(holds, "_SECONDS_BETWEEN_RENEWALS", 0)
    busy, (own, other, *_) = group.add(), group.topics
    group.write(own, "long")
    group.wait_for("long")
    joined = group.add()
    busy.own.follow([other])
    wait_until(lambda: (own, 0) in joined.own._partitions, "the partition to move", 30)
    time.sleep(3)
    assert joined.begun == []
    monkeypatch.setattr(busy.own._holds, "commit", lambda: None)  # as if it were killed
    wait_until(lambda: joined.begun == ["long"], "the work to be taken over", 30)


def test_partitions_that_are_added_are_read(group):
    topic = group.topics[0]
    group.add()
    group.write(topic, "1")
    group.wait_for("1")
    group.admin.create_partitions([NewPartitions(topic, 2)])[topic].result()
    wait_until(lambda: 1 in group._producer.list_topics(topic).topics[topic].partitions, "it")
    group.write(topic, "2", partition=1)
    time.sleep(0.002)
    group.write(topic, "3")
    group.wait_for("2", "3")
    assert (group.begun if group.is_ordered else sorted(group.begun)) == ["1", "2", "3"]


def test_a_topic_that_is_made_anew_is_read_from_its_start(group):
    topic = group.topics[0]
    group.add()
    group.write(topic, "old 1", "old 2")
    group.wait_for("old 2")
    group.admin.delete_topics([topic])[topic].result()
    wait_until(lambda: topic not in group.admin.list_topics().topics, "it to go")
    group.cluster.create([topic])
    group._producer = group.cluster.producer()
    group.write(topic, *"1234")
    wait_until(lambda: group.begun[-4:] == list("1234"), "all four")
    assert len(group.begun) == 6 or not group.is_ordered


def test_an_offset_of_a_deleted_topic_skips_nothing_of_its_successor(broker):
    cluster = Cluster(broker.address, unique("anew"), partitions=1)
    topic = cluster.topic("work")
    cluster.create([topic])
    with closing(cluster.consumer("work")) as late:
        stale = [TopicPartition(topic, 0, 1, "fcd-topic of-the-past")]
        wait_until(lambda: topic in late.list_topics().topics, "the topic")
        late.commit(offsets=stale, asynchronous=False)
    KafkaSender(cluster).send_confirmed([KafkaRecord(topic, None, b"first", {})])
    with closing(GroupReader(cluster, "work")) as reader:
        reader.follow([topic])

        def is_known():
            return not reader.take(1) and any(p.topic_id for p in reader._partitions.values())

        wait_until(is_known, "the partition")
        with reader._lock:  # as the client does where the offset lies beyond the end
            reader._go_to(reader._partitions[topic, 0], OFFSET_BEGINNING)
        batch = wait_until(lambda: reader.take(1), "the record")
        reader.done(batch)
        mark = reader._partitions[topic, 0].mark
    with closing(cluster.consumer("work")) as later:
        (committed,) = later.committed([TopicPartition(topic, 0)])
    assert (batch[0].value(), committed.offset, committed.metadata) == (b"first", 1, mark)
