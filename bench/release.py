"""One record's latency and the mesh's rates beside those of a release, in turns, in one run.

Each tree runs its own benchmarks, with its own client and server, on today's libraries.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import tomllib
from collections import defaultdict
from pathlib import Path

from measure import BENCH, machine


def check_out(commit, folder):
    archive = subprocess.run(
        ["git", "archive", commit], cwd=BENCH.parent, check=True, capture_output=True
    )
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    (folder / "build").symlink_to(BENCH.parent / "build")  # the broker's jars


def rows_printed(tree, script, *arguments):
    wheel = tomllib.loads((tree / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    tops = {str((tree / each).parent) for each in wheel["targets"]["wheel"]["packages"]}
    printed = subprocess.run(
        [sys.executable, tree / "bench" / script, *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(tops)},
        cwd=tree,
        check=True,
        stdout=subprocess.PIPE,
        text=True,
    ).stdout
    return [line.strip("| ").split(" | ") for line in printed.splitlines()]


def latencies(tree, _options):
    for name, *cells in rows_printed(tree, "exchange.py", "--rows", "1000", "--messages", "400"):
        if name.endswith(" checks"):
            yield f"ms for one record, {name.removeprefix('fcd serve, ')}", cells[0]


def rates(tree, options):
    for records, *cells in rows_printed(
        tree, "mesh.py", "--seconds", options.seconds, "--repeats", "2"
    ):
        if cells[:1] == ["mesh"]:
            yield f"records/s held, {records} a message", cells[3]
            yield f"records/s flat out, {records} a message", cells[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--latency-turns", type=int, default=5)
    parser.add_argument("--mesh-turns", type=int, default=2)
    parser.add_argument("--seconds", default="10", help="of each run of the mesh")
    options = parser.parse_args()
    figures = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as name:
        check_out(options.commit, Path(name))
        trees = [Path(name), BENCH.parent]
        for measure, turns in ((latencies, options.latency_turns), (rates, options.mesh_turns)):
            for turn in range(turns):
                for tree in reversed(trees) if turn % 2 else trees:
                    for title, figure in measure(tree, options):
                        figures[title][tree].append(float(figure.replace(",", "")))
    print(f"{machine()}\n\n| Measure | {options.commit} | This tree | Ratio |\n|---|--:|--:|--:|")
    for title, by_tree in figures.items():
        then, now = (statistics.median(by_tree[tree]) for tree in trees)
        spreads = [f"({min(by_tree[tree]):,g} to {max(by_tree[tree]):,g})" for tree in trees]
        print(f"| {title} | {then:,g} {spreads[0]} | {now:,g} {spreads[1]} | {now / then:.2f} |")


if __name__ == "__main__":
    main()
