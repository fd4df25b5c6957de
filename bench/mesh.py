"""The mesh on Kafka and PostgreSQL, beside one process that only validates and scores.

Plain XML messages of workload W go to an inbound topic, and their RES is read from an outbound one.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import polars as pl
from confluent_kafka import Consumer, Producer, TopicPartition
from exchange import serving, set_up
from measure import BENCH, FCD, machine, make_workload
from xml_workload import data_element

from deploy.kafka import Broker
from fcd.bus.envelope import SERVICES
from fcd.bus.kafka.cluster import LARGEST_RECORD, Cluster
from tests.support.databases import postgresql

TOPICS = {"baseline": ("baseline.in", "baseline.out"), "mesh": ("fcd.in.a", "fcd.out.b")}
# Each message's first record has the message's number as its id.
NUMBER = re.compile(rb'value-ref="M(\d+)"')
PASSED = re.compile(rb'<verdict records="\d+" passed="(\d+)"')
NUMBERS = count()
HEAD_START = 0.5  # for the clients to connect


@dataclass
class Run:
    seconds: float
    latencies: list
    passed: int


def messages_of(folder, how_many, records):
    table = pl.read_csv(folder / "suppliers.csv", infer_schema=False, n_rows=how_many * records)
    messages = {}
    for part in table.fill_null("").iter_slices(records):
        number, rows = next(NUMBERS), part.to_dicts()
        rows[0]["id"] = f"M{number}"
        head = f'<head id="{number}" destination="b" feed="w">'
        head += '<type-message type="FCD.MEASURE130"/></head>'
        data = "\n".join(map(data_element, rows))
        messages[number] = f'<md xmlns="urn:fcd:md:1">\n{head}\n{data}\n</md>'.encode()
    return messages


def run(brokers, topics, messages, rate):
    """Send at `rate` a second, or else all at once. A time counts from when its message was due."""
    inbound, outbound = topics
    settings = {"bootstrap.servers": brokers, "message.max.bytes": LARGEST_RECORD}
    producer = Producer({**settings, "compression.type": "lz4", "linger.ms": 10})
    consumer = Consumer({**settings, "group.id": "bench", "enable.auto.commit": False})
    ends = [TopicPartition(outbound, n) for n in consumer.list_topics().topics[outbound].partitions]
    for end in ends:
        end.offset = consumer.get_watermark_offsets(end)[1]
    consumer.assign(ends)
    producer.list_topics(inbound)
    start = time.perf_counter() + HEAD_START
    due = {number: start + (n / rate if rate else 0) for n, number in enumerate(messages)}

    def send():
        for number, text in messages.items():
            if (early := due[number] - time.perf_counter()) > 0:
                time.sleep(max(early, 0.005))
            producer.produce(inbound, text)
        producer.flush()

    latencies, passed = {}, {}
    with closing(consumer), ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        while len(latencies) < len(messages):
            if (result := consumer.poll(60)) is None:
                raise TimeoutError(f"{len(latencies)} of {len(messages)} results came")
            text = result.value()
            number = int(NUMBER.search(text)[1])
            latencies[number] = time.perf_counter() - due[number]
            passed[number] = int(PASSED.match(text, text.rindex(b"<verdict"))[1])
        seconds = time.perf_counter() - start
        sending.result()
    return Run(seconds, list(latencies.values()), sum(passed.values()))


def compare(brokers, folder, records, rate, options):
    def both(seconds, pace):
        messages = messages_of(folder, round(rate * seconds), records)
        runs = {name: run(brokers, topics, messages, pace) for name, topics in TOPICS.items()}
        assert runs["baseline"].passed == runs["mesh"].passed > 0
        return runs

    both(3, rate)  # to warm up
    flat_out = [both(options.seconds, None) for _ in range(options.repeats)]
    paced = both(options.seconds, rate)
    speeds = {
        name: rate
        * options.seconds
        * records
        / statistics.median(r[name].seconds for r in flat_out)
        for name in TOPICS
    }
    for name, speed in speeds.items():
        percentiles = statistics.quantiles(paced[name].latencies, n=100)
        cells = [f"{records:,}", name, f"{speed:,.0f}", f"{speed / speeds['baseline']:.2f}"]
        cells += [f"{rate * records:,}", *(f"{percentiles[p] * 1000:,.0f}" for p in (49, 98))]
        print(f"| {' | '.join(cells)} |", flush=True)


def takeovers(brokers, folder, processes, running):
    """Kill a service and start another at once. Messages go to all of its partitions meanwhile."""
    print("\n| Killed | Seconds until every result has come |\n|---|--:|")
    for name in SERVICES:
        with ThreadPoolExecutor(1) as pool:
            messages = messages_of(folder, 40, 1)
            processes[name].kill()
            meanwhile = pool.submit(run, brokers, TOPICS["mesh"], messages, 20)
            start_service(name, running)
            print(f"| {name} | {meanwhile.result().seconds + HEAD_START:.1f} |", flush=True)


def start_service(name, running):
    return running.enter_context(
        serving(lambda port: [FCD, "serve", "--only", name, "--port", port])
    )[1]


@contextmanager
def everything_running(folder, managers):
    with ExitStack() as running:
        broker = Broker(folder)
        broker.start()
        running.callback(broker.stop)
        os.environ["FCD_KAFKA"], os.environ["FCD_HOME"] = broker.address, str(folder / "home")
        os.environ["FCD_DATABASE"] = running.enter_context(postgresql()).new_database()
        set_up(folder)
        Cluster(broker.address).create([topic for both in TOPICS.values() for topic in both])
        names = [*SERVICES, *["manager"] * (managers - 1)]
        processes = {name: start_service(name, running) for name in names}
        command = [sys.executable, BENCH / "mesh_baseline.py", broker.address, folder]
        running.callback(running.enter_context(subprocess.Popen(command)).terminate)
        yield broker.address, processes, running


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=20, help="of each run, at the paced rate")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--managers", type=int, default=2)
    parser.add_argument(
        "--paces",
        type=json.loads,
        default={"1": 1000, "1000": 20},
        help="by the records in a message, the messages a second",
    )
    options = parser.parse_args()
    print(f"{machine()}\n")
    print("| Records a message | | Records/s, flat out | Ratio | Paced at | p50 ms | p99 ms |")
    print("|--:|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paces = {int(records): rate for records, rate in options.paces.items()}
        make_workload(
            max(size * rate for size, rate in paces.items()) * max(options.seconds, 3), folder
        )
        with everything_running(folder, options.managers) as (brokers, *services):
            for records, rate in paces.items():
                compare(brokers, folder, records, rate, options)
            takeovers(brokers, folder, *services)


if __name__ == "__main__":
    main()
