"""A running server whose topics grow or are deleted, and whose offsets the broker forgets."""

import io
import json
from contextlib import closing
from dataclasses import replace

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.cimpl import NewPartitions

from fcd_app.migrations import bring_up_to_date
from fcd_manager.connectors.front_door import announcer
from fcd_runtime.bus.kafka import sender
from fcd_runtime.bus.kafka.cluster import DEAD_LETTERS, Cluster
from fcd_runtime.bus.kafka.inspection import waiting_records
from fcd_runtime.bus.kafka.records import (
    ORIGIN,
    PLACE,
    TIME,
    KafkaRecord,
    headers_of,
    without_notes,
)
from fcd_runtime.bus.kafka.sender import KafkaSender
from fcd_runtime.storage.database import Database
from tests.services.fcd120.exchanges.suppliers import run_event
from tests.support.programs import wait_until
from tests.support.server import Server, unique
from tests.support.topics import Topics


@pytest.fixture
def cluster(broker):
    return Cluster(broker.address, unique("topics"), partitions=1)


@pytest.fixture
def server(cluster, tmp_path):
    settings = {"kafka": cluster.brokers, "kafka_prefix": cluster.prefix, "kafka_partitions": 1}
    with Server(tmp_path, **settings) as running:
        yield running


def records_of(cluster, topic):
    with closing(cluster.consumer("test")) as consumer:
        return list(waiting_records(consumer, topic))


def forget_offsets(cluster):
    """As the broker does after seven idle days."""
    admin, group = cluster.admin(), cluster.topic(DEAD_LETTERS)
    admin.delete_consumer_groups([group])[group].result()


def letters(server):
    return [each["id"] for each in server.listed("dead-letters", "list")]


def test_handled_letters_stay_handled_and_a_second_replay_is_no_new_message(cluster, server):
    erp = server.app()
    with closing(Topics(server, erp.name)) as topics:
        topics.send(b"junk", client_id="cleared")
        topics.send(b"junk", client_id="stays")
        topics.send(b"name\nIbis\n", to="late")
        *_, unnamed = wait_until(lambda: (ids := letters(server))[2:] and ids, "three letters")
        receiver = server.app(name="late")
        server.command("dead-letters", "clear", "--id", "cleared")
        server.command("dead-letters", "replay", "--id", unnamed)
        (result := receiver.client.receive(30)).ack()
        forget_offsets(cluster)
        assert letters(server) == ["stays"]

        # As after a crash between the replay and its note.
        letter = records_of(cluster, cluster.topic(DEAD_LETTERS))[2]
        again = KafkaRecord(topics.inbound, None, letter.value(), without_notes(headers_of(letter)))
        KafkaSender(cluster).send_confirmed([again])
        receipts = [each.headers for each in topics.take(6) if each.type == "FCD.RECEIPT"]
    ids = [(each["fcd-message-id"], each["fcd-client-id"]) for each in receipts]
    assert ids == [(result.id, unnamed)] * 2


def test_letters_that_an_earlier_release_has_handled_stay_handled(cluster, server):
    server.stop()
    topic = cluster.topic(DEAD_LETTERS)
    notes = {ORIGIN: cluster.topic("fcd110"), TIME: "2026-01-01T00:00:00+00:00"}
    keys = [b"stays", b"cleared", b"stays"]  # it wrote anew what it passed over
    KafkaSender(cluster).send_confirmed(
        KafkaRecord(topic, k, b"", {**notes, PLACE: k.hex()}) for k in keys
    )
    with closing(cluster.consumer(DEAD_LETTERS)) as consumer:
        consumer.commit(offsets=[TopicPartition(topic, 0, 2)], asynchronous=False)
        server.start()
        wait_until(lambda: consumer.committed([TopicPartition(topic, 0)])[0].metadata, "the note")
    forget_offsets(cluster)
    assert letters(server) == ["stays"]


def test_a_client_and_a_feeds_order_outlast_new_partitions(cluster, server):
    erp, crm, admin = server.app(), server.app(), cluster.admin()
    feed = next(f for f in map(str, range(99)) if sender.by_hash("", f, 8))
    server.command("feed", "add", feed, "--from", erp.name, "--to", crm.name)

    def exchange(number):
        erp.client.result(erp.client.publish([{"n": str(number)}], to=crm.name))
        (result := crm.client.receive(30)).ack()
        result.download("passed.csv", file := io.BytesIO())
        assert file.getvalue().split()[1].startswith(b"%d" % number)

    exchange(0)
    own = [topic for topic in admin.list_topics().topics if topic.startswith(cluster.topic(""))]
    for change in admin.create_partitions([NewPartitions(topic, 8) for topic in own]).values():
        change.result()
    exchange(1)
    server.stop()  # so that every producer knows of them
    server.start()
    for number in range(2, 5):
        exchange(number)

    def results():
        written = [(m.partition(), headers_of(m)) for m in records_of(cluster, outbound)]
        assert len({partition for partition, _ in written}) > 1
        return [(n, int(each["fcd-sequence"])) for n, each in written if "fcd-sequence" in each]

    outbound = cluster.outbound(crm.name)
    wait_until(lambda: results()[-1][1] == 5, "the last result")
    assert list(dict.fromkeys(results())) == [(0, sequence) for sequence in range(1, 6)]


def test_every_topic_comes_back_and_is_used_again(cluster, server):
    erp, admin, lineage = (
        server.app("--steward", name="erp"),
        cluster.admin(),
        cluster.lineage("erp"),
    )

    def topics():
        return {topic for topic in admin.list_topics().topics if topic.startswith(cluster.prefix)}

    def use(job):
        erp.client.result(erp.client.publish([{"job": job}], to="erp"))
        event = KafkaRecord(lineage, None, json.dumps(run_event(job, "FAIL")).encode(), {})
        KafkaSender(cluster).send_confirmed([event])
        wait_until(lambda: job in erp.http.get("/alerts").text, "the event")

    wait_until(lambda: lineage in topics(), "the topic")
    use("before")
    every = topics()
    for deletion in admin.delete_topics(list(every)).values():
        deletion.result()
    wait_until(lambda: topics() != every, "them to go")
    wait_until(lambda: topics() == every, "them to come back")
    use("after")


def test_a_feed_moves_only_if_its_partition_is_gone(cluster, tmp_path):
    feed = next(f for f in map(str, range(99)) if sender.by_hash("", f, 8) > 1)
    large, small = cluster.outbound("large"), cluster.outbound("small")
    replace(cluster, partitions=8).create([large])
    cluster.create([small])
    wait_until(lambda: {large, small} <= cluster.admin().list_topics().topics.keys(), "the topics")
    with closing(Database(f"sqlite:///{tmp_path / 'fcd.db'}")) as database:
        bring_up_to_date(database)
        place = announcer.kept_in(database, cluster)
        assert place(large, feed, 8) == place(large, feed, 1) == place(small, feed, 8) > 1
        assert place(small, feed, 1) == place(small, feed, 16) == 0
