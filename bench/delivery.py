"""What keeps a receiver's table: draining a backlog, a night with removals, and the export."""

import argparse
import os
import tempfile
import time
from pathlib import Path

import polars as pl
from exchange import fcd, serving, set_up
from measure import FCD, machine, make_workload, run_once

from icsapi import Client


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def backlog(sender, receiver, records):
    print("| A backlog of one-record results | Results/s |\n|---|--:|")
    for title, limit in (("`receive`", 1), ("`receive_many`", 100)):
        sent = [sender.publish([record], to="b", feed="small") for record in records]
        sender.result(sent[-1])
        taken, started = [], time.perf_counter()
        while len(taken) < len(sent):
            taken += (results := receiver.receive_many(limit))
            receiver.ack(results)
        print(f"| {title} | {len(sent) / (time.perf_counter() - started):,.0f} |")
        assert [result.id for result in taken] == sent


def nights(sender, receiver, folder):
    first, second = folder / "suppliers.csv", folder / "second.csv"
    records = pl.read_csv(first, infer_schema=False)
    records.filter(pl.int_range(pl.len()) % 100 != 0).write_csv(second)
    check = run_once(
        [FCD, "check", first, "--rules", folder / "rules.yaml", "--json", "--out", folder / "out"]
    )
    print(f"\n| {records.height:,} records | s |\n|---|--:|\n| fcd check | {check.seconds:.1f} |")

    def night(file):
        sender.publish(file, to="b", feed="w")
        (result := receiver.receive(600)).ack()
        return result

    for title, file in (("a first snapshot", first), ("the next, which lacks 1%", second)):
        result, seconds = timed(lambda file=file: night(file))
        print(f"| {title} | {seconds:.1f} |")
    table, seconds = timed(lambda: receiver.export("w"))
    print(f"| the whole table, {table.records.height:,} records | {seconds:.1f} |")
    assert result.removed.height
    assert table.records.height == result.passed.height + result.stale.height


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
        fcd("feed", "set", "w", "--snapshot")
        records = pl.read_csv(folder / "suppliers.csv", infer_schema=False, n_rows=options.messages)
        with (
            serving(lambda port: [FCD, "serve", "--port", port]) as (url, _),
            Client(url, tokens[0]) as sender,
            Client(url, tokens[1]) as receiver,
        ):
            backlog(sender, receiver, records.to_dicts())
            nights(sender, receiver, folder)


if __name__ == "__main__":
    main()
