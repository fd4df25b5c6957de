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
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import polars as pl
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from exchange import serving, set_up
from measure import BENCH, FCD, cpu_seconds_by_name, machine, make_workload
from mesh_records import stored, wait_until_recorded
from xml_workload import data_element

from deploy.kafka import Broker
from fcd_runtime.bus.envelope import MANAGER, SERVICES
from fcd_runtime.bus.kafka.cluster import LARGEST_RECORD, Cluster
from tests.support.databases import postgresql

TOPICS = {"baseline": ("baseline.in", "baseline.out"), "mesh": ("fcd.in.a", "fcd.out.b")}
# Each message's first record has the message's number as its id.
NUMBER = re.compile(rb'value-ref="M(\d+)"')
PASSED = re.compile(rb'<verdict records="\d+" passed="(\d+)"')
NUMBERS = count()
HEAD_START = 0.5  # for the clients to connect
WARM_UP_SECONDS = 3


@dataclass
class Run:
    seconds: float
    latencies: list
    passed: int
    seconds_to_record: float = 0
    """From the last result until history and lineage have every message too."""
    cpu_seconds: dict = field(default_factory=dict)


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


def end_of(consumer, partition):
    """A new topic has its leader only after a moment."""
    for _ in range(50):
        with suppress(KafkaException):
            return consumer.get_watermark_offsets(partition)[1]
        time.sleep(0.2)
    return consumer.get_watermark_offsets(partition)[1]


def run(brokers, topics, messages, rate):
    """Send at `rate` a second, or else all at once. A time counts from when its message was due."""
    inbound, outbound = topics
    settings = {"bootstrap.servers": brokers, "message.max.bytes": LARGEST_RECORD}
    producer = Producer({**settings, "compression.type": "lz4", "linger.ms": 10})
    consumer = Consumer({**settings, "group.id": "bench", "enable.auto.commit": False})
    ends = [TopicPartition(outbound, n) for n in consumer.list_topics().topics[outbound].partitions]
    for end in ends:
        end.offset = end_of(consumer, end)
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


@dataclass
class Series:
    """The runs of one job at one size of message."""

    flat_out: list
    paced: Run

    @property
    def passed(self):
        return [each.passed for each in (*self.flat_out, self.paced)]


def series(brokers, job, folder, records, rate, options, named_processes):
    def one(seconds, pace):
        if job == "mesh":
            wait_until_recorded()
        messages = messages_of(folder, rate * seconds, records)
        before = cpu_seconds_by_name(named_processes)
        done = run(brokers, TOPICS[job], messages, pace)
        done.cpu_seconds = cpu_seconds_by_name(named_processes) - before
        return done

    one(WARM_UP_SECONDS, rate)
    flat_out = []
    for _ in range(options.repeats):
        flat_out.append(one(options.seconds, None))
        if job == "mesh":
            flat_out[-1].seconds_to_record = wait_until_recorded()
    return Series(flat_out, one(options.seconds, rate))


def print_rows(records, rate, baseline, mesh):
    assert baseline.passed == mesh.passed
    assert min(mesh.passed) > 0
    sent = len(mesh.paced.latencies) * records
    baselines_seconds = statistics.median(each.seconds for each in baseline.flat_out)
    for job, runs in (("baseline", baseline), ("mesh", mesh)):
        seconds = statistics.median(each.seconds for each in runs.flat_out)
        in_all = statistics.median(each.seconds + each.seconds_to_record for each in runs.flat_out)
        percentiles = statistics.quantiles(runs.paced.latencies, n=100)
        cells = [
            f"{records:,}",
            job,
            f"{sent / seconds:,.0f}",
            f"{baselines_seconds / seconds:.2f}",
        ]
        cells += [f"{sent / in_all:,.0f}" if job == "mesh" else "", f"{rate * records:,}"]
        cells += [f"{percentiles[p] * 1000:,.0f}" for p in (49, 98)]
        print(f"| {' | '.join(cells)} |", flush=True)


def print_cpu(all_series):
    print("\n| CPU ms a one-record message, flat out | |\n|---|--:|")
    for job, runs in all_series.items():
        messages = sum(len(each.latencies) for each in runs.flat_out)
        for name in runs.flat_out[0].cpu_seconds:
            seconds = sum(each.cpu_seconds[name] for each in runs.flat_out)
            print(f"| {job}: {name} | {1000 * seconds / messages:.2f} |", flush=True)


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


def start_service(name, running, log=subprocess.DEVNULL):
    service = serving(lambda port: [FCD, "serve", "--only", name, "--port", port], log)
    _url, process = running.enter_context(service)
    return process


@contextmanager
def broker_and_database(folder):
    """Yields the broker's address. Commands and services find both in the environment."""
    with ExitStack() as running:
        broker = Broker(folder)
        broker.start()
        running.callback(broker.stop)
        os.environ["FCD_KAFKA"], os.environ["FCD_HOME"] = broker.address, str(folder / "home")
        database = running.enter_context(postgresql(durable=True))
        os.environ["FCD_DATABASE"] = database.new_database()
        set_up(folder)
        Cluster(broker.address).create([topic for both in TOPICS.values() for topic in both])
        yield broker.address


def baseline_series(brokers, folder, paces, options):
    """They come first, because the mesh goes on working after a run, and would slow them."""
    command = [sys.executable, BENCH / "mesh_baseline.py", brokers, folder]
    with subprocess.Popen(command) as process:
        named = [("its process", process)]
        try:
            return {
                records: series(brokers, "baseline", folder, records, rate, options, named)
                for records, rate in paces.items()
            }
        finally:
            process.terminate()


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
    heads = "Records/s, flat out | Ratio | With history and lineage | Paced at | p50 ms | p99 ms"
    print(f"| Records a message | Job | {heads} |\n|--:|---|--:|--:|--:|--:|--:|--:|")
    paces = {int(records): rate for records, rate in options.paces.items()}
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        records_a_second = max(records * rate for records, rate in paces.items())
        make_workload(records_a_second * max(options.seconds, WARM_UP_SECONDS), folder)
        brokers = running.enter_context(broker_and_database(folder))
        baselines = baseline_series(brokers, folder, paces, options)
        first_of_mesh = next(NUMBERS) + 1
        names = [*SERVICES, *[MANAGER] * (options.managers - 1)]
        named, meshes = [(name, start_service(name, running)) for name in names], {}
        for records, rate in paces.items():
            meshes[records] = series(brokers, "mesh", folder, records, rate, options, named)
            print_rows(records, rate, baselines[records], meshes[records])
        if 1 in paces:
            print_cpu({"baseline": baselines[1], "mesh": meshes[1]})
        takeovers(brokers, folder, dict(named), running)
        wait_until_recorded()
        sent, counts = next(NUMBERS) - first_of_mesh, stored()
        print(f"\nOf {sent:,} messages: {counts}.")
        assert counts.messages == counts.in_history == counts.in_lineage == sent


if __name__ == "__main__":
    main()
