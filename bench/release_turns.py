"""One tree's side of `release.py`: for each line that it reads, it times a few exchanges.

It runs with that tree's packages and benchmarks on its path.
"""

import json
import os
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import polars as pl
from exchange import SMALL_TERMS, serving, set_up
from measure import FCD, make_workload

from icsapi import Client


def milliseconds(sender, receiver, feed, record):
    started = time.perf_counter()
    message_id = sender.publish([record], to="b", feed=feed)
    result = receiver.receive(10)
    seconds = time.perf_counter() - started
    assert (result.id, result.report["records"]) == (message_id, 1)
    result.ack()
    return seconds * 1000


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    os.environ["FCD_HOME"] = str(folder / "home")
    make_workload(2000, folder)
    tokens = set_up(folder)
    records = cycle(pl.read_csv(folder / "suppliers.csv", infer_schema=False).to_dicts())
    with (
        serving(lambda port: [FCD, "serve", "--port", port]) as (url, _),
        Client(url, tokens[0]) as sender,
        Client(url, tokens[1]) as receiver,
    ):
        for line in sys.stdin:
            times = {"5 terms and 4 checks": [], "W's 12 terms and 11 checks": []}
            of_small, of_w = times.values()
            for record in islice(records, int(line)):
                small = {term: record[term] for term in SMALL_TERMS}
                of_small.append(milliseconds(sender, receiver, "small", small))
                of_w.append(milliseconds(sender, receiver, "w", record))
            print(json.dumps(times), flush=True)
