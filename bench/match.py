"""`fcd match` with no rules beside Splink set up by hand, on suppliers with 5% duplicates."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from measure import BENCH, FCD, compare, machine, peers_python


def score(entities, column, truth):
    """Precision, recall and F1, over the pairs of records that share an entity."""
    found = pl.read_csv(entities, infer_schema=False).select("id", found=column)
    real = pl.read_csv(truth, infer_schema=False)
    if not found["id"].sort().equals(real["id"].sort()) or found["found"].has_nulls():
        sys.exit(f"{entities} does not give each record of {truth} one entity")
    both = found.join(real, on="id")

    def pairs(*columns):
        return sum(size * (size - 1) // 2 for size in both.group_by(columns).len()["len"])

    right, claimed, true = pairs("found", "entity"), pairs("found"), pairs("entity")
    return right / claimed if claimed else 1.0, right / true, 2 * right / (claimed + true)


def measure(rows, folder, python, repeats):
    table, ours, theirs = folder / "suppliers.csv", folder / "out", folder / "splink.csv"
    subprocess.run([sys.executable, BENCH / "match_workload.py", str(rows), table], check=True)
    commands = {
        "Splink": [python, BENCH / "peers" / "with_splink.py", table, theirs],
        "fcd match": [FCD, "match", table, "--out", ours],
    }
    entities = {"Splink": (theirs, "cluster_id"), "fcd match": (ours / "entities.csv", "dq_entity")}
    results = compare(commands, repeats)
    for name, each in results.items():
        ratio = each.seconds / results["Splink"].seconds
        scores = score(*entities[name], table.with_suffix(".truth.csv"))
        figures = [f"{each.seconds:.1f}", f"{ratio:.2f}", f"{each.mebibytes:,.0f}"]
        figures += [f"{value:.4f}" for value in scores]
        print(f"| {rows:,} | {name} | {' | '.join(figures)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--python", help="one that has Splink; by default that of the peers")
    options = parser.parse_args()
    python = options.python or peers_python()
    print(f"{machine()}; median of {options.repeats}\n")
    print("| Rows | Job | s | Ratio | Peak MiB | Precision | Recall | F1 |")
    print("|--:|---|--:|--:|--:|--:|--:|--:|")
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            measure(rows, Path(folder), python, options.repeats)


if __name__ == "__main__":
    main()
