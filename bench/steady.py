"""Steady load for a long time: the latency and the memory of each part of it, and what is lost."""

import argparse
import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from exchange import serving, set_up
from measure import FCD, machine, make_workload
from mesh import everything_running

from icsapi import Client

RECORDS, PARTS = 10, 6


@contextmanager
def embedded(folder):
    os.environ["FCD_HOME"] = str(folder / "home")
    tokens = set_up(folder)
    with (
        serving(lambda port: [FCD, "serve", "--port", port]) as (url, server),
        Client(url, tokens[0]) as sender,
        Client(url, tokens[1]) as receiver,
    ):
        yield sender, receiver, [server]


@contextmanager
def mesh(folder):
    with (
        everything_running(folder, managers=1) as (brokers, services, _),
        Client(f"kafka://{brokers}", app="a") as sender,
        Client(f"kafka://{brokers}", app="b") as receiver,
    ):
        yield sender, receiver, list(services.values())


def mebibytes(processes):
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in processes)
    return sum(int(status.split("VmRSS:")[1].split()[0]) for status in statuses) / 1024


def publish_steadily(sender, records, rate):
    """By id, when each message was due. So a server that falls behind cannot hide it."""
    start, due = time.perf_counter(), {}
    for number, part in enumerate(records.iter_slices(RECORDS)):
        moment = start + number / rate
        time.sleep(max(moment - time.perf_counter(), 0))
        due[sender.publish(part.to_dicts(), to="b", feed="w")] = moment
    return due


def receive_all(receiver, count):
    arrived = {}
    while len(arrived) < count and (result := receiver.receive(60)):
        arrived.setdefault(result.id, time.perf_counter())
        result.ack()
    return arrived


def load(sender, receiver, processes, records, rate):
    """Yields the figures of each part. The first is the baseline of the later ones."""
    for part in records.iter_slices(records.height // PARTS):
        with ThreadPoolExecutor(1) as pool:
            receiving = pool.submit(receive_all, receiver, part.height // RECORDS)
            due, arrived = publish_steadily(sender, part, rate), receiving.result()
        times = [(arrived[each] - due[each]) * 1000 for each in due if each in arrived]
        percentiles = statistics.quantiles(times, n=100)
        yield (
            len(due),
            len(due) - len(times),
            percentiles[49],
            percentiles[98],
            mebibytes(processes),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["embedded", "mesh"])
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=int, default=5, help="messages a second")
    options = parser.parse_args()
    each_part = round(options.minutes * 60 * options.rate / PARTS)
    print(f"{machine()}; {options.mode}; {options.rate} messages of {RECORDS} records a second\n")
    print("| Until minute | Messages | Lost | p50 ms | p99 ms | MiB |\n|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_workload(each_part * PARTS * RECORDS, folder)
        records = pl.read_csv(folder / "suppliers.csv", infer_schema=False)
        with {"embedded": embedded, "mesh": mesh}[options.mode](folder) as running:
            for part, figures in enumerate(load(*running, records, options.rate), 1):
                cells = [options.minutes * part / PARTS, *figures]
                print(f"| {' | '.join(f'{cell:,.0f}' for cell in cells)} |", flush=True)


if __name__ == "__main__":
    main()
