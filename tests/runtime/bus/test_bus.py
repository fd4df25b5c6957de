"""One suite for both buses, and what only Kafka has."""

import os
import queue
import threading
from contextlib import ExitStack
from dataclasses import replace

import pytest
from prometheus_client import REGISTRY
from sqlalchemy.exc import OperationalError

from fcd.errors import FcdError
from fcd.tables.table import Shape
from fcd_runtime.bus.embedded import EmbeddedBus
from fcd_runtime.bus.envelope import (
    FCD110,
    MANAGER,
    MEASURE140,
    Endpoint,
    Envelope,
    EnvelopeMessage,
)
from fcd_runtime.bus.kafka import KafkaBus
from fcd_runtime.bus.kafka.cluster import LARGEST_RECORD, Cluster
from fcd_runtime.bus.kafka.dead_letters import dead_letters
from fcd_runtime.bus.kafka.records import KafkaRecord
from fcd_runtime.bus.kafka.sender import KafkaSender
from fcd_runtime.bus.service import Service
from fcd_runtime.storage.blobs import Blobs
from fcd_runtime.storage.payloads import Part
from tests.support.programs import wait_until
from tests.support.scoring import NOW
from tests.support.server import unique

ROUTE = (FCD110, MEASURE140, FCD110, MANAGER)


def envelope(name, content=b"\0\xff"):
    ends = Endpoint("a", "o"), Endpoint("b", "o")
    message = EnvelopeMessage(name, NOW, 1, len(content), "")
    records = (Part(1, content),)
    return Envelope((message,), ROUTE, "plan", *ends, Shape(), records, format_version=1)


def sealed(name):
    return replace(envelope(name), is_sealed=True)


def outages_of(service):
    return REGISTRY.get_sample_value("fcd_outages_total", {"service": service}) or 0


class Rig:
    """Services that pass envelopes on, and a manager that collects what arrives."""

    def __init__(self, make_bus, opened):
        self._make_bus, self._opened = make_bus, opened
        self._arrived = queue.Queue()
        self.trouble = lambda _envelope: None

    def start(self, names=(FCD110, MEASURE140, MANAGER)):
        bus = self._make_bus()
        bus.start(
            Service(name, self._collect if name == MANAGER else self._visit) for name in names
        )
        self._opened.callback(bus.stop)
        return bus

    def next(self):
        return self._arrived.get(timeout=60)

    def _visit(self, passing):
        self.trouble(passing)
        return passing

    def _collect(self, arriving):
        self._arrived.put(arriving)
        return arriving


@pytest.fixture
def cluster(broker):
    return Cluster(broker.address, unique("test"), partitions=1)


@pytest.fixture
def on_kafka(cluster, tmp_path):
    with ExitStack() as opened:
        yield Rig(lambda: KafkaBus(cluster, Blobs(tmp_path)), opened)


@pytest.fixture(params=["embedded", "kafka"])
def rig(request, tmp_path):
    if request.param == "kafka":
        yield request.getfixturevalue("on_kafka")
        return
    with ExitStack() as opened:
        yield Rig(lambda: EmbeddedBus(Blobs(tmp_path)), opened)


def test_messages_of_any_size_follow_their_route_unchanged(rig):
    bus = rig.start()
    sent = {f"m{n}": os.urandom(LARGEST_RECORD if n == 7 else 9) for n in range(200)}
    for name, content in sent.items():
        bus.send(envelope(name, content))
    arrived = {}
    while len(arrived) < len(sent):
        each = rig.next()
        assert (each.visited, each.route) == (ROUTE[:-1], (MANAGER,))
        arrived |= {m.id: part.inline for m, part in zip(each.messages, each.records, strict=True)}
    assert arrived == sent
    assert bus.is_ready()
    wait_until(lambda: not bus.holds(envelope("m0")), "the bus to be empty")


def test_messages_that_wait_together_travel_together_if_they_are_alike(rig):
    is_busy, may_go_on = threading.Event(), threading.Event()
    rig.trouble, bus = lambda _passing: (is_busy.set(), may_go_on.wait()), rig.start()
    bus.send(sealed("first"))
    is_busy.wait()
    bus.send(
        envelope("a"), replace(envelope("other"), plan="other"), sealed("alone"), envelope("b")
    )
    may_go_on.set()
    together = sorted([message.id for message in rig.next().messages] for _ in range(4))
    assert together == [["a", "b"], ["alone"], ["first"], ["other"]]


def test_a_failure_goes_straight_to_the_manager_and_holds_up_nothing(rig):
    def trouble(passing):
        if passing.id == "bad":
            raise ValueError("a record's value")

    rig.trouble, bus = trouble, rig.start()
    bus.send(sealed("bad"))
    bus.send(envelope("good"))
    failures = {each.id: each.failure for each in (rig.next(), rig.next())}
    assert failures == {"bad": "fcd110: a fault in FCD; see its log", "good": None}


@pytest.mark.parametrize(
    "outage",
    [
        OSError("the disk is away"),
        PermissionError("the whole store is closed"),
        OperationalError(None, None, Exception("the database is away")),
    ],
    ids=["disk", "store", "database"],
)
@pytest.mark.slow
def test_an_outage_is_waited_out_and_keeps_the_order(rig, outage):
    outages = [outage] * 3

    def trouble(passing):
        if outages and passing.route[0] == MEASURE140:
            raise outages.pop()

    rig.trouble, bus = trouble, rig.start()
    bus.send(sealed("first"), sealed("second"))
    arrived = [(each.id, each.failure, each.visited) for each in (rig.next(), rig.next())]
    assert arrived == [(name, None, ROUTE[:-1]) for name in ("first", "second")]
    assert outages == []


def test_a_file_that_one_message_may_not_read_holds_up_no_other(rig, tmp_path):
    def trouble(passing):
        if passing.id == "bad":
            raise PermissionError("another user wrote it")

    (tmp_path / "messages").mkdir()
    rig.trouble, bus = trouble, rig.start()
    bus.send(sealed("bad"), sealed("good"))
    assert rig.next().id == "good"


@pytest.mark.slow
def test_a_bus_that_waits_is_not_ready_and_still_stops(tmp_path):
    def work(_passing):
        raise OSError("the disk is away")

    bus = EmbeddedBus(Blobs(tmp_path))
    bus.start([Service(FCD110, work)])
    bus.send(envelope("m"))
    wait_until(lambda: not bus.is_ready(), "the bus to be stuck")
    assert bus.holds(envelope("m"))
    bus.stop()


def test_what_is_sent_while_the_broker_is_down_follows_when_it_is_back(broker, cluster, tmp_path):
    hasty = replace(cluster, options={"message.timeout.ms": 1500})
    with ExitStack() as opened:
        rig = Rig(lambda: KafkaBus(hasty, Blobs(tmp_path)), opened)
        bus = rig.start()
        before = outages_of("producer")
        broker.stop()
        try:
            bus.send(envelope("m"))
            wait_until(lambda: outages_of("producer") > before, "the producer to time out")
        finally:
            broker.start()
        assert rig.next().id == "m"


def test_deadlines_wait_while_a_service_is_down(on_kafka):
    bus = on_kafka.start([FCD110, MANAGER])
    bus.send(envelope("m"))
    wait_until(lambda: bus.holds(envelope("m")), "the stall to show")
    on_kafka.start([MEASURE140])
    assert on_kafka.next().id == "m"
    wait_until(lambda: not bus.holds(envelope("m")), "the stall to end")


def test_poison_becomes_a_dead_letter_blocks_nothing_and_can_be_replayed(
    on_kafka, cluster, fcd, monkeypatch
):
    bus = on_kafka.start()
    newer = replace(envelope("newer"), format_version=9999).to_json()
    escape = b'{"reference": {"key": "../secret.txt", "sha256": ""}}'
    poison = [b"\xff garbage", None, newer, escape]
    KafkaSender(cluster).send_confirmed(
        KafkaRecord(cluster.topic(FCD110), b"k", each, {}) for each in poison
    )
    bus.send(envelope("good"))
    assert on_kafka.next().id == "good"

    monkeypatch.setenv("FCD_KAFKA", cluster.brokers)
    monkeypatch.setenv("FCD_KAFKA_PREFIX", cluster.prefix)
    fcd("app", "add", "any")
    first = fcd("dead-letters", "list", "--json").json
    expected = ["no envelope", "no envelope", "newer FCD", "out of the blob store"]
    assert [words in each["reason"] for words, each in zip(expected, first, strict=True)] == [
        True
    ] * 4
    assert fcd("dead-letters", "replay", "--json").json == first
    wait_until(lambda: len(dead_letters(cluster)) == 4, "them to fail again")
    assert fcd("dead-letters", "clear", "--json").json[0]["time"] > first[0]["time"]
    assert dead_letters(cluster) == []


def test_the_users_options_reach_the_client():
    with pytest.raises(FcdError, match=r"security\.protocol"):
        Cluster("127.0.0.1:1", options={"security.protocol": "nonsense"}).producer()
