"""`fcd check` on harder kinds of workload W, beside W itself; and on a hundred rows."""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl
from measure import check_command, compare, machine, make_workload, print_ratios

TYPED_RULES = """  - {term: iban, format: iban}
  - {term: created, type: date}
  - {term: credit_limit, type: number, min: 0}
"""


def with_accents(folder):
    """In a column that is checked. Every other row has its accent as a combining mark."""
    records = pl.read_csv(folder / "suppliers.csv", infer_schema=False)
    accent = (
        pl.when(pl.int_range(pl.len()) % 2 == 0)
        .then(pl.lit(" \u00e9"))
        .otherwise(pl.lit(" e\u0301"))
    )
    records.with_columns(pl.col("name", "city") + accent).write_csv(folder / "suppliers.csv")


def with_a_ragged_row(folder):
    lines = (folder / "suppliers.csv").read_bytes().splitlines()
    lines[len(lines) // 2] += b",surplus"
    (folder / "suppliers.csv").write_bytes(b"\n".join([*lines, b""]))


def with_typed_checks(folder):
    with (folder / "rules.yaml").open("a") as rules:
        rules.write(TYPED_RULES)


VARIATIONS = {
    "accents in every row": with_accents,
    "a ragged row": with_a_ragged_row,
    "IBAN, date and number checks": with_typed_checks,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print(f"{machine()}; {options.rows:,} rows; median of {options.repeats}\n")
    with tempfile.TemporaryDirectory() as name:
        plain, small = Path(name, "W"), Path(name, "small")
        make_workload(options.rows, plain)
        commands = {"W": check_command(plain)}
        for title, change in VARIATIONS.items():
            folder = shutil.copytree(plain, Path(name, change.__name__))
            change(folder)
            commands[f"W with {title}"] = check_command(folder)
        results = compare(commands, options.repeats)
        assert {json.loads(each.output)["records"] for each in results.values()} == {options.rows}
        print_ratios(results)

        make_workload(100, small)
        starting = {"importing Polars": [sys.executable, "-c", "import polars"]}
        print()
        print_ratios(
            compare(starting | {"100 rows of W": check_command(small)}, 3 * options.repeats)
        )


if __name__ == "__main__":
    main()
