"""Scores the rules that `fcd profile` suggests for a dirty table, cell by cell.

The clean table has the same rows and columns, or a row for each cell: its record from 0, its
column and its right value. A cell is flagged if a finding of `fcd check` names it.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import FCD


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def wrong_cells(dirty, clean):
    """Each cell that differs, as its record from 1 and its column's name."""
    (names, *rows), (clean_names, *clean_rows) = read_rows(dirty), read_rows(clean)
    if len(clean_rows) == len(rows) and len(clean_names) == len(names):
        right = {
            (record, name): value
            for record, row in enumerate(clean_rows, start=1)
            for name, value in zip(names, row, strict=True)
        }
    elif len(clean_names) == 3:
        right = {(int(record) + 1, name): value for record, name, value in clean_rows}
    else:
        sys.exit(f"{clean} has neither the rows and columns of {dirty}, nor a row for each cell")
    return {
        (record, name)
        for record, row in enumerate(rows, start=1)
        for name, value in zip(names, row, strict=True)
        if right.get((record, name), value).strip() != value.strip()
    }


def flagged_cells(table, options=()):
    """The flagged cells, and how many cells there are."""
    with tempfile.TemporaryDirectory() as folder:
        rules, out = Path(folder, "rules.yaml"), Path(folder, "out")
        rules.write_bytes(subprocess.check_output([FCD, "profile", table, *options]))
        check = [FCD, "check", table, *options, "--rules", rules, "--out", out]
        done = subprocess.run([*check, "--findings", "--json"], stdout=subprocess.PIPE)
        if done.returncode not in (0, 1):
            sys.exit(f"fcd check ended with status {done.returncode}")
        report = json.loads(done.stdout)
        terms = {check["id"]: check["terms"] for check in report["checks"]}
        with (out / "findings.csv").open(encoding="utf-8-sig", newline="") as file:
            flagged = {
                (int(finding["record"]), term)
                for finding in csv.DictReader(file)
                for term in terms[finding["check"]]
            }
    columns = sum(term["filled"] is not None for term in report["iso25024"])
    return flagged, report["records"] * columns


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dirty", type=Path)
    parser.add_argument("clean", type=Path, nargs="?", help="without it, only count the flags")
    arguments, reading_options = parser.parse_known_args()
    flagged, cells = flagged_cells(arguments.dirty, reading_options)
    print(f"flagged {len(flagged):,} of {cells:,} cells ({len(flagged) / max(cells, 1):.2%})")
    if arguments.clean:
        wrong = wrong_cells(arguments.dirty, arguments.clean)
        found = len(flagged & wrong)
        print(f"wrong {len(wrong):,}, of which flagged {found:,}")
        precision, recall = found / max(len(flagged), 1), found / max(len(wrong), 1)
        print(f"precision {precision:.3f}, recall {recall:.3f}")


if __name__ == "__main__":
    main()
