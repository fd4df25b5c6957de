"""`fcd check` on workload W, beside the same job written by hand in Polars."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from measure import BENCH, check_command, compare, machine, make_workload


def measure(rows, repeats, folder):
    make_workload(rows, folder)
    commands = {
        "hand-written Polars": [sys.executable, BENCH / "limit.py", folder],
        "fcd check": check_command(folder),
    }
    results = compare(commands, repeats)
    limit, ours = results.values()
    report = json.loads(ours.output)
    counts = {check["id"]: check["failed"] for check in report["checks"] if check["failed"]}
    if {**counts, "passed": report["passed"]} != json.loads(limit.output):
        sys.exit(f"the two disagree: {counts} against {limit.output}")
    for name, result in results.items():
        ratio = result.seconds / limit.seconds
        print(
            f"| {rows:,} | {name} | {result.seconds:.2f} | {ratio:.2f} | {result.mebibytes:.0f} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[1_000_000, 10_000_000])
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    print(f"{machine()}; median of {options.repeats}\n")
    print("| Rows | Job | s | Ratio | Peak MiB |\n|--:|---|--:|--:|--:|")
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            measure(rows, options.repeats, Path(folder))


if __name__ == "__main__":
    main()
