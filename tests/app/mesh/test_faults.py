"""Compose's five processes on Kafka and PostgreSQL lose nothing while each part fails in turn.

`MESH_MESSAGES=100000 pytest tests/app/mesh/test_faults.py -s` sends more.
"""

import json
import math
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from itertools import count

import httpx
import pytest
from lxml import etree

import icsapi
from fcd_runtime.bus.envelope import SERVICES
from tests.app.server.test_survival import query
from tests.support.compose import arguments_of, settings_of
from tests.support.dictionaries import SUPPLIERS
from tests.support.messages import NAMES
from tests.support.programs import wait_until
from tests.support.receivers import Receiver, TopicReceiver, rows_of
from tests.support.server import Server, unique
from tests.support.topics import Topics, message_of

MESSAGES = int(os.environ.get("MESH_MESSAGES", 300))
SEED = int(os.environ.get("MESH_SEED", 8000))
ROUNDS = math.ceil(MESSAGES / 25_000)
# In the long form, most messages are one sound record: the others take far longer.
ONE_IN = ROUNDS**2
PAUSE = max(30 / MESSAGES, 0.003)
PATIENCE = 300 + MESSAGES // 100
RULES = {"rules": [{"term": "Firma", "required": True}, {"term": "Nummer", "unique": True}]}
NOT_OF_STOCK = "WHERE recipient <> 'shop'"
REPLICAS = ("manager", "measure130")
# A killed service's partitions move on after so long.
SOON_MISSED = json.dumps({"session.timeout.ms": 3000, "heartbeat.interval.ms": 500})


@pytest.fixture
def mesh(tmp_path, broker, postgresql):
    values = {
        "kafka": broker.address,
        "kafka_prefix": unique("mesh"),
        "kafka_partitions": 2,
        "blobs": "",
        "database": postgresql.new_database(),
        "deadline_seconds": 10,
        "lineage_forward": "",
        "keep_lineage": "",
    }

    def server_of(name):
        settings = settings_of(name, values) | {"kafka_options": SOON_MISSED}
        return Server(tmp_path, arguments_of(name), **settings)

    servers = {name: server_of(name) for name in SERVICES}
    servers |= {f"another {name}": server_of(name) for name in REPLICAS}
    with ExitStack() as running:
        for server in servers.values():
            server.launch()
            running.push(server)
        for server in servers.values():
            server.wait_until_ready()
        for name in REPLICAS:
            servers[f"another {name}"].stop()
        yield servers


def records_of(number):
    """Every 97th goes by reference, every third lacks a name, and each ends in a duplicate.

    All messages use the same numbers, which are duplicates only within one.
    """
    turn, is_plain = divmod(number, ONE_IN)
    name = "" if turn % 3 == 0 and not is_plain else f"Firma {number}"
    size = 0 if is_plain else 8000 if turn % 97 == 0 else 200 if turn % 10 == 0 else 2
    records = [{"Nummer": f"n-{row}", "Firma": name, "Land": "Frankreich"} for row in range(size)]
    return [{"Nummer": f"m-{number}", "Firma": name, "Land": "Frankreich"}, *records, *records[-1:]]


def expected_of(number):
    sent = records_of(number)
    counts = Counter(record["Nummer"] for record in sent)
    return [
        (bool(r["Firma"]) and counts[r["Nummer"]] == 1, r["Nummer"], r["Firma"], "FR") for r in sent
    ]


def found_in(result):
    return [
        (data.get("verdict") == "passed", *data.xpath("*/*/@value-ref"))
        for data in etree.fromstring(result.value).iterfind("m:data", NAMES)
    ]


def restart(end, begin):
    end()
    begin()


def faults_of(mesh, broker, postgresql, seed):
    parts = [*(mesh[name] for name in SERVICES), broker, postgresql]
    faults = [partial(restart, each.kill, each.start) for each in parts]
    random.Random(seed).shuffle(faults)
    # Each replica works through some of the other faults.
    for position, name in enumerate(REPLICAS, start=1):
        faults.insert(position, mesh[f"another {name}"].start)
        faults.insert(-position, mesh[f"another {name}"].stop)
    return faults


def has_delivered(database, at_least):
    time.sleep(0.1)  # each look opens a connection
    return query(database, f"SELECT count(*) FROM deliveries {NOT_OF_STOCK}")[0][0] >= at_least


class Stock:
    """Beside the stream, a few keys change again and again in snapshots, deltas and deletions."""

    def __init__(self, manager, opened):
        pim, self.shop = manager.app(), manager.app(name="shop")
        rules = {"key": ["id"], "rules": [{"term": "n", "type": "integer"}]}
        rules["dataset"] = {"max_vanished": "100%"}
        self.feed = manager.feed(pim, self.shop, rules, "--snapshot")
        self.client = opened.enter_context(icsapi.Client(manager.url, pim.token, retry_seconds=300))
        self.topics = opened.enter_context(closing(Topics(manager, "shop")))
        self.random, self.table, self.sent = random.Random(SEED), {}, 0
        self.allowed = threading.Semaphore(0)

    def stream(self, faults_are_over):
        while not faults_are_over.wait(0.1 * ONE_IN):
            if self.allowed.acquire(blocking=False):
                self._publish(is_snapshot=self.sent % 5 == 0)

    def _publish(self, is_snapshot):
        self.sent, records = self.sent + 1, []
        keys = self.random.sample("ABCDEFGH", 6 if is_snapshot else 2)
        if is_snapshot:
            self.table = {key: n for key, n in self.table.items() if key in keys}
        for key in keys:
            n = self.random.choice([str(self.sent)] * 3 + ["bad", None])
            records.append({"id": key, "n": n, "dq_delete": n is None})
            if n is None:
                self.table.pop(key, None)
            elif n != "bad":
                self.table[key] = n
        self.client.publish(records, "shop", snapshot=is_snapshot)

    def assert_arrived(self):
        plain, receiver = TopicReceiver(), Receiver(self.shop.client)
        while plain.sequence < self.sent:
            plain.apply(self.topics.next(180))
        assert [each.sequence for each in receiver.take(60)] == list(range(1, self.sent + 1))
        exported = rows_of(self.shop.client.export(self.feed).records)
        assert plain.rows == receiver.rows == exported == self.table


def assert_in_order(sequences, ways):
    """The results came without a gap, and each way's messages as they were sent."""
    assert list(sequences.values()) == list(range(1, len(ways) + 1))
    for way in set(ways.values()):
        arrived = [number for number in sequences if ways[number] is way]
        assert arrived == sorted(arrived)


def test_nothing_is_lost_or_doubled(mesh, broker, postgresql):
    manager = mesh["manager"]
    manager.command("dictionary", "import", manager.write(".csv", SUPPLIERS))
    erp, crm = manager.app("--vocabulary", "erp"), manager.app("--vocabulary", "crm")
    manager.feed(erp, crm, RULES)
    database, seeds = manager.settings["FCD_DATABASE"], range(SEED, SEED + ROUNDS)
    faults = [fault for seed in seeds for fault in faults_of(mesh, broker, postgresql, seed)]
    sent, numbers, faults_are_over = {}, count(), threading.Event()
    # Each fault has its share of the messages, so that a slow machine is sent no more of them.
    allowed, share = threading.Semaphore(0), math.ceil(MESSAGES / len(faults))

    def stream(publish):
        while not faults_are_over.wait(PAUSE):
            if allowed.acquire(blocking=False):
                publish(number := next(numbers))
                sent[number] = publish

    with ExitStack() as opened:
        senders, receivers = (
            opened.enter_context(closing(Topics(manager, a.name))) for a in (erp, crm)
        )
        clients = [
            opened.enter_context(icsapi.Client(url, erp.token, app=erp.name, retry_seconds=300))
            for url in (manager.url, manager.kafka_url)
        ]
        stock = Stock(manager, opened)
        pool = opened.enter_context(ThreadPoolExecutor(4))
        opened.callback(faults_are_over.set)

        def by_client(client, number):
            client.publish(records_of(number), crm.name, id=str(number))

        def as_plain_message(number):  # without an id, so FCD must tell a repeat by itself
            senders.send(message_of(records_of(number), destination=crm.name))

        streams = [pool.submit(stream, partial(by_client, client)) for client in clients]
        streams.append(pool.submit(stream, as_plain_message))
        streams.append(pool.submit(stock.stream, faults_are_over))
        for before, fault in zip(count(0, share), faults):
            # The mesh is at work again, so that this fault too meets messages on their way.
            wait_until(partial(has_delivered, database, before - share // 3), "recovery", PATIENCE)
            allowed.release(share)
            stock.allowed.release(share // 2)
            wait_until(lambda enough=before + share // 2: len(sent) >= enough, "messages", PATIENCE)
            fault()
        wait_until(lambda: len(sent) == share * len(faults), "the last messages", PATIENCE)
        faults_are_over.set()
        for each in streams:
            each.result()

        ids, sequences, announced = {}, {}, 0
        while result := receivers.next(180 if len(ids) < len(sent) else 3):
            found = found_in(result)
            number, announced = int(found[0][1].removeprefix("m-")), announced + 1
            assert found == expected_of(number)
            message_id = result.headers["fcd-message-id"]
            assert ids.setdefault(number, message_id) == message_id
            sequences.setdefault(number, int(result.headers["fcd-sequence"]))
        stock.assert_arrived()

    assert sorted(ids) == sorted(sent)
    assert_in_order(sequences, sent)
    stored = query(database, "SELECT id FROM messages WHERE state = 'done' AND result IS NOT NULL")
    assert sorted(stored) == sorted(query(database, "SELECT id FROM messages"))
    assert sorted(stored) == sorted(query(database, "SELECT id FROM deliveries"))
    stored = query(database, f"SELECT id FROM deliveries {NOT_OF_STOCK}")
    assert sorted(stored) == sorted((each,) for each in ids.values())
    assert manager.listed("dead-letters", "list") == []
    for name in SERVICES:
        assert "fcd_service_messages_total" in httpx.get(f"{mesh[name].url}/metrics").text
    records = sum(len(records_of(number)) for number in sent)
    ways = ", ".join(f"{n:,}" for n in Counter(sent.values()).values())
    print(f"{len(sent):,} messages ({ways} by each way) of {records:,} records,")
    print(f"{stock.sent:,} snapshots and deltas, {len(faults)} faults,")
    print(f"{announced - len(ids):,} results announced again")
