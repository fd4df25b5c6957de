"""One record's latency and the mesh's rates beside those of a release, in turns, in one run.

Each tree has its own client, server and benchmarks. Both use today's libraries.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import tomllib
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from measure import BENCH, machine

RECORDS_IN_A_TURN, TURNS_TO_WARM_UP = 10, 5


def check_out(commit, folder):
    archive = subprocess.check_output(["git", "archive", commit], cwd=BENCH.parent)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    (folder / "build").symlink_to(BENCH.parent / "build")  # the broker's jars


def started_in(tree, script, *arguments):
    build = tomllib.loads((tree / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    tops = {str((tree / each).parent) for each in build["targets"]["wheel"]["packages"]}
    return subprocess.Popen(
        [sys.executable, "-P", script, *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([*tops, str(tree / "bench")])},
        cwd=tree,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def in_turns(trees, turns):
    for turn in range(turns):
        for tree in reversed(trees) if turn % 2 else trees:
            yield turn, tree


def print_row(title, figures, digits):
    then, now = figures
    print(f"| {title} | {then:,.{digits}f} | {now:,.{digits}f} | {now / then:.2f} |", flush=True)


def compare_latency(trees, turns):
    times = defaultdict(lambda: {tree: [] for tree in trees})
    with ExitStack() as running:
        sides = {t: running.enter_context(started_in(t, BENCH / "release_turns.py")) for t in trees}
        for turn, tree in in_turns(trees, TURNS_TO_WARM_UP + turns):
            print(RECORDS_IN_A_TURN, file=sides[tree].stdin, flush=True)
            for name, own in json.loads(sides[tree].stdout.readline()).items():
                times[name][tree] += own if turn >= TURNS_TO_WARM_UP else []
    for name, by_tree in times.items():
        for title, rank in (("median", 49), ("p99", 98)):
            figures = (statistics.quantiles(own, n=100)[rank] for own in by_tree.values())
            print_row(f"ms for one record, {name}: {title}", figures, 1)


def compare_rates(trees, turns, seconds):
    rates = defaultdict(lambda: {tree: [] for tree in trees})
    for _, tree in in_turns(trees, turns):
        for _ in range(3):  # the release's may fail at its start, before a topic has its leader
            with started_in(tree, "bench/mesh.py", "--seconds", seconds) as mesh:
                rows = [line.strip("| \n").replace(",", "").split(" | ") for line in mesh.stdout]
            if mesh.returncode == 0:
                break
        assert mesh.returncode == 0
        for records, _, flat_out, _, held, *_ in (row for row in rows if row[1:2] == ["mesh"]):
            rates[f"records/s held, {records} a message"][tree].append(float(held))
            rates[f"records/s flat out, {records} a message"][tree].append(float(flat_out))
    for title, by_tree in rates.items():
        print_row(title, map(statistics.median, by_tree.values()), 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--latency-turns", type=int, default=100)
    parser.add_argument("--mesh-turns", type=int, default=2)
    parser.add_argument("--seconds", default="8", help="of each run of the mesh")
    options = parser.parse_args()
    print(f"{machine()}\n\n| Measure | {options.commit} | This tree | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        check_out(options.commit, Path(name))
        trees = [Path(name), BENCH.parent]
        if options.latency_turns:
            compare_latency(trees, options.latency_turns)
        compare_rates(trees, options.mesh_turns, options.seconds)


if __name__ == "__main__":
    main()
