"""A message in, validated and scored, and its RES out; beside lxml merely reading it."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from measure import BENCH, FCD, compare, machine, make_workload, print_ratios
from xml_workload import write_message


def measure(records, repeats, folder):
    make_workload(records, folder)
    message = write_message(folder)
    check = [FCD, "check", message, "--rules", folder / "rules.yaml", "--json"]
    commands = {
        "lxml iterparse": [sys.executable, BENCH / "xml_baseline.py", message],
        "fcd check": [*check, "--format", "xml", "--out", folder / "out"],
    }
    results = compare(commands, repeats)
    reading, ours = results.values()
    assert int(reading.output) == json.loads(ours.output)["records"] == records
    print(f"\n{records:,} records, {message.stat().st_size / 1e6:,.0f} MB; median of {repeats}\n")
    print_ratios(results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", nargs="*", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, help="default: 3, but 1 from a million records on")
    options = parser.parse_args()
    print(machine())
    for records in options.records:
        repeats = options.repeats or (3 if records < 1_000_000 else 1)
        with tempfile.TemporaryDirectory() as folder:
            measure(records, repeats, Path(folder))


if __name__ == "__main__":
    main()
