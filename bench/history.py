"""History on workload W: a first snapshot beside `fcd check`, the same again, and `explain`."""

import argparse
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

import httpx
import polars as pl
from exchange import fcd, serving
from measure import FCD, machine, make_workload, run_once

from icsapi import Client


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


class Installation:
    def __init__(self, folder, name):
        self.data, self.home = folder / "suppliers.csv", folder / name
        os.environ["FCD_HOME"] = str(self.home)
        self.sender, self.receiver = fcd("app", "add", "a", "--steward"), fcd("app", "add", "b")
        ends, kind = ["--from", "a", "--to", "b"], ["--snapshot", "--keep-payloads", "1s"]
        fcd("feed", "add", "w", *ends, *kind, "--rules", folder / "rules.yaml")

    def serving(self):
        return serving(lambda port: [FCD, "serve", "--port", port])

    def steward(self, url):
        headers = {"authorization": f"Bearer {self.sender}"}
        return httpx.Client(base_url=f"{url}/v1/feeds/w", headers=headers, timeout=600)

    def snapshot(self):
        """Seconds until it is delivered and in history, the server's peak, and the bytes kept."""
        with (
            self.serving() as (url, server),
            Client(url, self.sender) as sender,
            Client(url, self.receiver) as receiver,
            self.steward(url) as steward,
        ):
            os.sync()
            started = time.perf_counter()
            message_id = sender.publish(self.data, to="b")
            result = receiver.receive(600, fetch=False)
            assert steward.get("/levels").json()["items"][0]["message_id"] == message_id
            seconds = time.perf_counter() - started
            result.ack()
            status = Path(f"/proc/{server.pid}/status").read_text()
        fcd("expire")
        kept = sum(path.stat().st_size for path in self.home.rglob("*") if path.is_file())
        return seconds, int(status.split("VmHWM:")[1].split()[0]) / 1024, kept


def snapshots(folder, repeats):
    check = [FCD, "check", folder / "suppliers.csv", "--rules", folder / "rules.yaml", "--json"]
    runs = {"fcd check": [], "a first snapshot": [], "the same again": []}
    for turn in range(repeats):
        run = run_once([*check, "--out", folder / "out"])
        installation = Installation(folder, f"home{turn}")
        figures = [
            (run.seconds, run.mebibytes, 0),
            installation.snapshot(),
            installation.snapshot(),
        ]
        for own, measured in zip(runs.values(), figures, strict=True):
            own.append(measured)
    print("| Job | s | Ratio | Peak MiB | Kept, MB |\n|---|--:|--:|--:|--:|")
    medians = {
        name: list(map(statistics.median, zip(*own, strict=True))) for name, own in runs.items()
    }
    for name, (seconds, peak, kept) in medians.items():
        ratio = seconds / medians["fcd check"][0]
        print(f"| {name} | {seconds:.1f} | {ratio:.2f} | {peak:.0f} | {kept / 1e6:.3f} |")
    return installation


def answers(installation):
    ids = pl.read_csv(installation.data, columns=["id"])["id"].to_list()
    keys = random.Random(1).sample(ids, 201)
    with installation.serving() as (url, _), installation.steward(url) as steward:

        def seconds(method, path, **given):
            return timed(lambda: steward.request(method, path, **given).raise_for_status())

        first, *later = (seconds("GET", "/explanation", params={"key": key}) for key in keys)
        held = [case["key"] for case in steward.get("/cases").json()["items"][:3]]
        fixes = [{"records": [{"key": key}], "values": {"city": "Graz"}} for key in held]
        times = {
            "`explain`, a new server's first": [first],
            "`explain`, 200 random records": later,
            "a page of 100 cases": [seconds("GET", "/cases") for _ in range(20)],
            "a fix, against the whole batch": [
                seconds("POST", "/cases/fix", json=f) for f in fixes
            ],
        }
    times["`fcd explain`, the whole process"] = [
        run_once([FCD, "explain", key, "--feed", "w"]).seconds for key in keys[:5]
    ]
    print("\n| Answer | Median ms | Slowest ms |\n|---|--:|--:|")
    for name, each in times.items():
        print(f"| {name} | {statistics.median(each) * 1000:,.0f} | {max(each) * 1000:,.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(f"{machine()}; {options.rows:,} records; median of {options.repeats}\n")
    with tempfile.TemporaryDirectory() as name:
        make_workload(options.rows, Path(name))
        answers(snapshots(Path(name), options.repeats))


if __name__ == "__main__":
    main()
