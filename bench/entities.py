"""An entity set of generated suppliers: its first load, the question, one more record."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import polars as pl
from exchange import fcd, serving
from measure import BENCH, FCD, machine

from icsapi import Client

RULES = {"key": ["id"], "rules": [{"term": "name", "required": True}]}
SET = "/entity-sets/suppliers"


def timed(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def peak_mebibytes(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


class Suppliers:
    def __init__(self, sender, receiver, steward):
        self.sender, self.receiver, self.steward = sender, receiver, steward
        self.found = []

    def deliver(self, records):
        self.sender.publish(records, to="b")
        self.receiver.receive(600, fetch=False).ack()

    def load(self):
        self.steward.post("/entity-sets", json={"name": "suppliers", "feeds": ["w"]})
        self.wait()

    def match_again(self):
        self.steward.post(f"{SET}/matches")
        self.wait()

    def wait(self):
        # A list only looks, where the set's own address would do the follower's work.
        while (view := self.steward.get("/entity-sets").json()["items"][0])["is_behind"]:
            time.sleep(0.5)
        return view

    def ask(self, record):
        answer = self.steward.post(f"{SET}/questions", json=record).json()
        keys = (key["key"] for entity in answer["entities"] for key in entity["keys"])
        self.found.append(record["id"] in keys)

    def take_in(self, record):
        self.deliver([record])
        self.steward.get(f"{SET}/feeds/w/entity", params={"key": record["id"]})


def measure(table, home):
    os.environ["FCD_HOME"] = str(home)
    tokens = fcd("app", "add", "a", "--steward"), fcd("app", "add", "b")
    (rules := home / "rules.json").write_text(json.dumps(RULES))
    fcd("feed", "add", "w", "--from", "a", "--to", "b", "--rules", rules)
    sample = pl.read_csv(table, infer_schema=False).sample(260, seed=1)
    # Each has lost a letter of its name.
    name = pl.col("name")
    records = sample.with_columns(name.str.head(4) + name.str.slice(5)).to_dicts()
    headers = {"authorization": f"Bearer {tokens[0]}"}
    hooks = {"response": [httpx.Response.raise_for_status]}
    with (
        serving(lambda port: [FCD, "serve", "--port", port]) as (url, server),
        Client(url, tokens[0]) as sender,
        Client(url, tokens[1]) as receiver,
        httpx.Client(base_url=f"{url}/v1", headers=headers, timeout=600, event_hooks=hooks) as http,
    ):
        suppliers = Suppliers(sender, receiver, http)
        suppliers.deliver(table)
        http.get("/feeds/w/levels")  # it waits for history
        print("| Job | s | Peak MiB |\n|---|--:|--:|")
        for job, work in (
            ("the first load", suppliers.load),
            ("a full match", suppliers.match_again),
        ):
            print(f"| {job} | {timed(work):.1f} | {peak_mebibytes(server):,.0f} |", flush=True)
        times = {"the question": [timed(suppliers.ask, each) for each in records[:200]]}
        after = times["the questions of the second after a message"] = []
        for number, record in enumerate(records[200:220]):
            suppliers.deliver([record | {"id": f"A{number}"}])
            until = time.perf_counter() + 1
            while time.perf_counter() < until:
                after.append(timed(suppliers.ask, records[len(after) % 200]))
        times["one more record, from sending to its entity"] = [
            timed(suppliers.take_in, record | {"id": f"B{number}"})
            for number, record in enumerate(records[220:])
        ]
        view = suppliers.wait()
    print("\n| Answer | Median ms | 95% ms | Slowest ms |\n|---|--:|--:|--:|")
    for job, each in times.items():
        figures = statistics.median(each), sorted(each)[len(each) * 19 // 20], max(each)
        print(f"| {job} | {' | '.join(f'{seconds * 1000:,.0f}' for seconds in figures)} |")
    kept = sum(path.stat().st_size for path in home.glob("fcd.db*"))
    print(f"\n{view['records']:,} records are {view['entities']:,} entities.", end=" ")
    print(f"{statistics.mean(suppliers.found):.1%} of the questions found their record.", end=" ")
    print(f"The database has {kept / 1e6:,.0f} MB.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--table", type=Path, help="Take these generated suppliers.")
    options = parser.parse_args()
    print(f"{machine()}\n")
    with tempfile.TemporaryDirectory() as name:
        if not (table := options.table):
            table = Path(name) / "suppliers.csv"
            generator = [sys.executable, BENCH / "match_workload.py"]
            subprocess.run([*generator, str(options.rows), table], check=True)
        measure(table, Path(name) / "home")


if __name__ == "__main__":
    main()
