"""Steady load for a long time: the latency and the memory of each part of it, and what is lost.

It fails unless every message arrives with all its records, and is in history and lineage.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import polars as pl
from exchange import serving, set_up
from measure import FCD, cpu_seconds, machine, make_workload
from mesh import broker_and_database, start_service
from mesh_records import stored, wait_until_recorded

from fcd_runtime.bus.envelope import SERVICES
from icsapi import Client

RECORDS, PARTS = 10, 6
SECONDS_UNTIL_LOST = 60


class Installation(NamedTuple):
    sender: Client
    receiver: Client
    processes: list


class Passing(NamedTuple):
    """A message at one end of its way."""

    moment: float
    record_ids: list


def embedded(folder, running, log):
    for name in ("FCD_KAFKA", "FCD_DATABASE"):
        os.environ.pop(name, None)
    os.environ["FCD_HOME"] = str(folder / "home")
    tokens = set_up(folder)
    url, server = running.enter_context(serving(lambda port: [FCD, "serve", "--port", port], log))
    sender, receiver = (running.enter_context(Client(url, token)) for token in tokens)
    return Installation(sender, receiver, [server])


def mesh(folder, running, log):
    url = f"kafka://{running.enter_context(broker_and_database(folder))}"
    services = [start_service(name, running, log) for name in SERVICES]
    sender, receiver = (running.enter_context(Client(url, app=name)) for name in "ab")
    return Installation(sender, receiver, services)


def mebibytes(processes):
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in processes)
    return sum(int(status.split("VmRSS:")[1].split()[0]) for status in statuses) / 1024


def publish_steadily(sender, records, rate):
    """A message counts from when it was due, so a server that falls behind cannot hide it."""
    start, sent = time.perf_counter(), {}
    for number, part in enumerate(records.iter_slices(RECORDS)):
        due = start + number / rate
        time.sleep(max(due - time.perf_counter(), 0))
        message_id = sender.publish(part.to_dicts(), to="b", feed="w")
        sent[message_id] = Passing(due, part["id"].to_list())
    return sent


def receive_all(receiver, count):
    arrived = {}
    while len(arrived) < count and (result := receiver.receive(SECONDS_UNTIL_LOST)):
        moment = time.perf_counter()
        records = pl.concat([result.passed, result.quarantined]).sort("dq_record")
        arrived.setdefault(result.id, Passing(moment, records["b_id"].to_list()))
        result.ack()
    return arrived


def run_part(installation, records, rate):
    """Returns how many messages did not arrive whole, and the other figures of the part."""
    cpu_before = cpu_seconds(installation.processes)
    with ThreadPoolExecutor(1) as pool:
        receiving = pool.submit(receive_all, installation.receiver, records.height // RECORDS)
        sent = publish_steadily(installation.sender, records, rate)
        arrived = receiving.result()
    milliseconds = [
        (arrived[message_id].moment - message.moment) * 1000
        for message_id, message in sent.items()
        if message_id in arrived and arrived[message_id].record_ids == message.record_ids
    ]
    percentiles = statistics.quantiles(milliseconds, n=100)
    cpu = (cpu_seconds(installation.processes) - cpu_before) / len(sent) * 1000
    figures = [percentiles[49], percentiles[98], cpu, mebibytes(installation.processes)]
    return records.height // RECORDS - len(milliseconds), figures


def print_troubles(log):
    with log.open(errors="replace") as lines:
        sys.stderr.writelines(line for line in lines if '"level": "info"' not in line)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["embedded", "mesh"])
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=int, default=5, help="messages a second")
    options = parser.parse_args()
    each_part = round(options.minutes * 60 * options.rate / PARTS)
    sent, lost = each_part * PARTS, 0
    print(f"{machine()}; {options.mode}; {options.rate} messages of {RECORDS} records a second\n")
    print("| Until minute | Messages | Lost | p50 ms | p99 ms | CPU ms a message | MiB |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        make_workload(sent * RECORDS, folder)
        records = pl.read_csv(folder / "suppliers.csv", infer_schema=False)
        log = running.enter_context((folder / "fcd.log").open("ab"))
        installation = {"embedded": embedded, "mesh": mesh}[options.mode](folder, running, log)
        running.callback(print_troubles, folder / "fcd.log")
        for number, part in enumerate(records.iter_slices(each_part * RECORDS), start=1):
            lost_in_part, figures = run_part(installation, part, options.rate)
            lost += lost_in_part
            cells = [f"{options.minutes * number / PARTS:.3g}", f"{each_part:,}", str(lost_in_part)]
            cells += [f"{figure:,.0f}" for figure in figures]
            print(f"| {' | '.join(cells)} |", flush=True)
        wait_until_recorded()
        counts = stored()
    print(f"\nOf {sent:,} messages with {sent * RECORDS:,} records: {counts}.")
    if lost or counts != (sent, sent, sent, sent * RECORDS):
        sys.exit("something was lost, or counted twice")


if __name__ == "__main__":
    main()
