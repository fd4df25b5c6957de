"""Five processes on Kafka and PostgreSQL lose nothing while each part fails in turn.

The long form, `MESH_MESSAGES=5000 pytest tests/mesh/test_faults.py`, spaces the faults out.
"""

import os
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import httpx
import pytest

import icsapi
from fcd.bus.envelope import SERVICES
from tests.support.dictionaries import SUPPLIERS
from tests.support.programs import wait_until
from tests.support.server import Server, unique

MESSAGES = int(os.environ.get("MESH_MESSAGES", 200))
RULES = {"rules": [{"term": "Firma", "required": True}, {"term": "Nummer", "unique": True}]}


@pytest.fixture
def mesh(tmp_path, broker, postgresql):
    settings = {
        "kafka": broker.address,
        "kafka_prefix": unique("mesh"),
        "kafka_partitions": 2,
        "database": postgresql.new_database(),
        "deadline_seconds": 10,
    }
    servers = {name: Server(tmp_path, name, **settings) for name in SERVICES}
    servers["replica"] = Server(tmp_path, "measure130", **settings)
    with ExitStack() as running:
        for server in servers.values():
            server.launch()
            running.push(server)
        for server in servers.values():
            server.wait_until_ready()
        servers["replica"].stop()
        yield servers


def records_of(number):
    """Every 50th is too large for Kafka, every third lacks a name, and each has a duplicate."""
    name = "" if number % 3 == 0 else "Reiher"
    rows = range(20_000 if number % 50 == 0 else 2)
    records = [{"Nummer": f"{number}-{row}", "Firma": name, "Land": "Frankreich"} for row in rows]
    return [*records, records[-1]]


def is_right(result, number):
    sent = records_of(number)
    passing = [record["Nummer"] for record in sent[:-2] if record["Firma"]]
    countries = {*result.passed["country"], *result.quarantined["country"]}
    arrived = result.passed["id"].to_list(), result.quarantined.height, countries
    return arrived == (passing, len(sent) - len(passing), {"FR"})


def test_nothing_is_lost_or_doubled(mesh, broker, postgresql):
    manager = mesh["manager"]
    manager.command("dictionary", "import", manager.write(".csv", SUPPLIERS))
    erp, crm = manager.app("--vocabulary", "erp"), manager.app("--vocabulary", "crm")
    manager.feed(erp, crm, RULES)
    accepted, numbers, faults_are_over = {}, iter(range(10**9)), threading.Event()

    def stream():
        with icsapi.Client(manager.url, erp.token, retry_seconds=180) as client:
            while not (faults_are_over.wait(40 / MESSAGES) and len(accepted) >= MESSAGES):
                number = next(numbers)
                accepted[client.publish(records_of(number), crm.name, id=str(number))] = number

    def restart(end, begin):
        end()
        begin()

    faults = [partial(restart, mesh[name].kill, mesh[name].start) for name in SERVICES]
    faults += [partial(restart, each.stop, each.start) for each in (broker, postgresql)]
    faults.append(partial(restart, mesh["replica"].start, mesh["replica"].stop))
    random.Random(8000).shuffle(faults)
    with ThreadPoolExecutor(2) as pool:
        streams = [pool.submit(stream) for _ in range(2)]
        try:
            for fault in faults:
                enough = len(accepted) + MESSAGES // 16
                wait_until(lambda enough=enough: len(accepted) >= enough, "more messages", 300)
                fault()
        finally:
            faults_are_over.set()
        for each in streams:
            each.result()

    delivered = Counter()
    while result := crm.client.receive(180 if len(delivered) < len(accepted) else 2):
        delivered[result.id] += 1
        assert is_right(result, accepted[result.id])
        result.ack()
    assert delivered == Counter(accepted.keys())
    assert manager.listed("dead-letters", "list") == []
    for name in SERVICES:
        assert (
            f'fcd_service_seconds_count{{service="{name}"}}'
            in httpx.get(f"{mesh[name].url}/metrics").text
        )
    print(f"{len(accepted)} messages, each delivered once")
