"""Concept lineage over HTTP, at Colt's size and ten times that, beside Colt's own algorithms.

Run it with `PYTHONPATH=.`, since those are the tests' reference.
"""

import argparse
import os
import signal
import statistics
import tempfile
import time
from pathlib import Path

import httpx
from exchange import fcd, serving
from flows_network import Workload
from measure import FCD, machine, run_once

from tests.services.fcd120.flows.naive import Naive

NAIVE_SECONDS = 5
HUBS = [f"database {number}" for number in range(4)]
TRACES = [(hub, direction) for hub in HUBS for direction in ("up", "down")]
TRACES += [(f"report {number}", "up") for number in range(4)]
TRACES += [(f"external source {number}", "down") for number in range(4)]


def timed(work):
    started = time.perf_counter()
    answer = work()
    return (time.perf_counter() - started) * 1000, answer


def median_of(repeats, work):
    runs = [timed(work) for _ in range(repeats)]
    return statistics.median(milliseconds for milliseconds, _ in runs), runs[-1][1]


def measure(workload, folder, repeats):
    """The figures by their title, and the answers of the slowest trace and of the validation."""
    workload.write(folder)
    os.environ["FCD_HOME"] = str(folder / "home")
    headers = {"authorization": f"Bearer {fcd('app', 'add', 'steward', '--steward')}"}
    figures = {"`fcd flows import`": run_once([FCD, "flows", "import", folder]).seconds * 1000}
    with (
        serving(lambda port: [FCD, "serve", "--port", port]) as (url, _server),
        httpx.Client(base_url=f"{url}/v1/flows", headers=headers, timeout=600) as http,
    ):

        def get(path, **query):
            return http.get(path, params=query).raise_for_status().json()

        def trace(system, direction):
            return median_of(repeats, lambda: get("/trace", system=system, direction=direction))

        get("/taxonomies")  # so that the server's own first request is not counted
        figures["Cold: loading the network"], _ = timed(lambda: get("/systems/report 0"))
        figures["Cold: the first validation after that"], _ = timed(lambda: get("/validation"))
        traces = sorted((trace(*each) for each in TRACES), key=lambda each: each[0])
        figures["A trace, median of 16"] = statistics.median(each for each, _ in traces)
        figures["The slowest of them"], slowest = traces[-1]
        figures["Validation"], validation = median_of(repeats, lambda: get("/validation"))
    figures["Systems that the slowest trace reaches"] = len(slowest["systems"])
    return figures, slowest, validation


def measure_naive(workload, slowest, validation):
    """In this process, and with every flow expanded into its leaves beforehand."""
    expansion, naive = timed(lambda: Naive(workload.taxonomies, workload.rows()))
    figures = {"Colt's way: expanding the flows": expansion}
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(NAIVE_SECONDS)
    try:
        took, reached = timed(lambda: naive.trace(slowest["system"], slowest["direction"]))
        assert sorted(reached) == slowest["systems"]
    except KeyboardInterrupt:
        took = f"over {NAIVE_SECONDS * 1000:,}"
    signal.alarm(0)
    figures["Colt's way: the slowest trace"] = took
    figures["Colt's way: validation"], missing = timed(lambda: naive.missing(workload.systems))
    found = {failure["system"]: failure["combinations"] for failure in validation["failed"]}
    assert found == {system: len(triples) for system, triples in missing.items()}
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--repeats", type=int, default=3)
    arguments, columns = parser.parse_args(), {}
    for shape in ("grouped", "scattered", "common"):
        for scale in arguments.scales[: 1 if shape == "common" else None]:
            workload = Workload(scale, shape)
            with tempfile.TemporaryDirectory() as folder:
                figures, *answers = measure(workload, Path(folder), arguments.repeats)
            figures |= measure_naive(workload, *answers) if scale == 1 else {}
            columns[f"{shape}, x{scale}"] = figures
    print(f"{machine()}\n\n| ms | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for title in dict.fromkeys(title for figures in columns.values() for title in figures):
        cells = [figures.get(title, "") for figures in columns.values()]
        shown = [cell if isinstance(cell, str) else f"{cell:,.0f}" for cell in cells]
        print(f"| {title} | {' | '.join(shown)} |")


if __name__ == "__main__":
    main()
