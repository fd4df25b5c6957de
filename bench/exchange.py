"""`fcd serve`: a one-record message from publish to receive, and the memory for a large one."""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import httpx
import polars as pl
from measure import BENCH, FCD, machine, make_workload, run_once

from icsapi import Client

SMALL_TERMS = ["id", "name", "country", "vat", "city"]
SMALL_RULES = """rules:
  - {term: name, required: true}
  - {term: country, required: true, source: iso3166-1}
  - {term: vat, pattern: '[A-Z]{2}[0-9]{9}'}
"""


@contextmanager
def serving(command_for, log=subprocess.DEVNULL):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(command_for(str(port)), stdout=subprocess.DEVNULL, stderr=log) as process:
        try:
            while not answers(url):
                if process.poll() is not None:
                    raise subprocess.CalledProcessError(process.returncode, process.args)
                time.sleep(0.05)
            yield url, process
        finally:
            process.terminate()


def answers(url):
    with suppress(OSError):
        return urlopen(f"{url}/healthz", timeout=10).status == 200


def fcd(*arguments):
    return subprocess.run(
        [FCD, *arguments], check=True, capture_output=True, text=True
    ).stdout.strip()


def set_up(folder):
    """Two applications with a vocabulary each, a feed with workload W's rules, and a small one."""
    terms = pl.scan_csv(folder / "suppliers.csv").collect_schema().names()
    lines = [
        f"{term},{side},{prefix}{term}"
        for term in terms
        for side, prefix in (("a", ""), ("b", "b_"))
    ]
    (folder / "terms.csv").write_text("\n".join(["identifier,vocabulary,term", *lines]))
    fcd("dictionary", "import", folder / "terms.csv")
    tokens = [fcd("app", "add", name, "--vocabulary", name) for name in "ab"]
    fcd("feed", "add", "w", "--from", "a", "--to", "b", "--rules", folder / "rules.yaml")
    (folder / "small.yaml").write_text(SMALL_RULES)
    fcd("feed", "add", "small", "--from", "a", "--to", "b", "--rules", folder / "small.yaml")
    return tokens


def latency(sender, receiver, relay, records):
    times = defaultdict(list)

    def exchange(name, feed, record):
        started = time.perf_counter()
        message_id = sender.publish([record], to="b", feed=feed)
        result = receiver.receive(10)
        times[name].append(time.perf_counter() - started)
        assert (result.id, result.report["records"]) == (message_id, 1)
        result.ack()

    for record in records:
        started = time.perf_counter()
        relay.post("/in", json=json.dumps(record)).raise_for_status()
        relay.post("/out").raise_for_status()
        times["bare relay"].append(time.perf_counter() - started)
        small = {term: record[term] for term in SMALL_TERMS}
        exchange("fcd serve, 5 terms and 4 checks", "small", small)
        exchange("fcd serve, W's 12 terms and 11 checks", "w", record)
    print("| One record, publish to receive | Median ms | p99 ms |\n|---|--:|--:|")
    for name, seconds in times.items():
        percentiles = statistics.quantiles(seconds[len(seconds) // 10 :], n=100)
        print(f"| {name} | {percentiles[49] * 1000:.1f} | {percentiles[98] * 1000:.1f} |")


def large_message(sender, receiver, server, folder):
    data, rules = folder / "suppliers.csv", folder / "rules.yaml"
    check = run_once([FCD, "check", data, "--rules", rules, "--json", "--out", folder / "out"])
    started = time.perf_counter()
    sender.publish(data, to="b", feed="w")
    result = receiver.receive(600)
    seconds = time.perf_counter() - started
    assert result.passed.height == json.loads(check.output)["passed"]
    status = Path(f"/proc/{server.pid}/status").read_text()
    peak = int(status.split("VmHWM:")[1].split()[0]) / 1024
    print(f"\n| {result.report['records']:,} records | s | Peak MiB |\n|---|--:|--:|")
    print(f"| fcd check | {check.seconds:.1f} | {check.mebibytes:.0f} |")
    print(f"| fcd serve, publish to receive | {seconds:.1f} | {peak:.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--messages", type=int, default=1000)
    options = parser.parse_args()
    print(f"{machine()}\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["FCD_HOME"] = str(folder / "home")
        make_workload(options.rows, folder)
        tokens = set_up(folder)
        records = pl.read_csv(folder / "suppliers.csv", infer_schema=False, n_rows=options.messages)
        with (
            serving(lambda port: [FCD, "serve", "--port", port]) as (url, server),
            serving(
                lambda port: [sys.executable, BENCH / "relay.py", port, folder / "relay.db"]
            ) as (relay_url, _),
            Client(url, tokens[0]) as sender,
            Client(url, tokens[1]) as receiver,
            httpx.Client(base_url=relay_url) as relay,
        ):
            latency(sender, receiver, relay, records.to_dicts())
            large_message(sender, receiver, server, folder)


if __name__ == "__main__":
    main()
