"""`fcd check` on workload W beside dataframely, pandera and Great Expectations."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from measure import (
    BENCH,
    check_command,
    compare,
    machine,
    make_workload,
    peers_python,
    print_ratios,
)

PEERS = ("dataframely", "pandera", "great_expectations")
NO_TELEMETRY = {"GX_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    python = peers_python()
    os.environ.update(NO_TELEMETRY)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_workload(options.rows, folder)
        commands = {peer: [python, BENCH / "peers" / f"with_{peer}.py", folder] for peer in PEERS}
        results = compare({"fcd check": check_command(folder), **commands}, options.repeats)
    report = json.loads(results["fcd check"].output)
    ours = {"passed": report["passed"], "failures": sum(c["failed"] for c in report["checks"])}
    for peer in PEERS:
        if json.loads(results[peer].output) != ours:
            sys.exit(f"{peer} disagrees: {results[peer].output} against {ours}")
    print(f"{machine()}; {options.rows:,} rows; median of {options.repeats}\n")
    print_ratios(results)


if __name__ == "__main__":
    main()
