"""`fcd check --clean` and `fcd clean` beside the plain check, on workload W and on dirtier rows."""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from measure import check_command, compare, machine, make_workload

RULES = r"""key: [id]
rules:
  - {term: name, required: true}
  - {term: country, required: true, source: iso3166-1, fix: {map: {D: DE, F: FR}}}
  - {term: currency, values: [EUR, USD, GBP, JPY]}
  - {term: vat, pattern: '[A-Z]{2}[0-9]{9}'}
  - {term: email, format: email}
  - {term: postcode, pattern: '\d{5}', fix: {pad: 5}}
  - {term: created, type: date}
  - {term: credit_limit, type: number, min: 0}
  - {term: active, type: boolean}
"""
COUNTRIES = {"DE": ["Germany", "D", "de", "DEU"], "FR": ["France", "F", "fr", "Frankreich"]}
COUNTRIES |= {"US": ["USA", "U.S.", "us", "840"], "GB": ["UK", "gb", "GBR", "United Kingdom"]}


def dirty_chunk(start, size, share):
    """Give rows in which each checked cell is spelt otherwise with this chance."""
    random = np.random.default_rng([7, start])

    def pick(values):
        return pl.Series(values).gather(random.integers(0, len(values), size))

    def digits(low, high):
        return pl.Series(random.integers(low, high, size)).cast(pl.String)

    def spoilt(right, *wrong):
        chosen = random.integers(0, len(wrong), size)
        is_wrong = random.random(size) < share
        for number, spelling in enumerate(wrong):
            right = spelling.zip_with(pl.Series(is_wrong & (chosen == number)), right)
        return right

    code, number = pick(list(COUNTRIES)), digits(10**8, 10**9)
    names = [code.replace({c: each[n] for c, each in COUNTRIES.items()}) for n in range(4)]
    day = pl.Series(random.integers(11000, 20000, size), dtype=pl.Int32).cast(pl.Date)
    thousands, units, postcode = digits(1, 999), digits(100, 999), digits(1000, 9999)
    name, currency = (
        pick(["Acme", "Müller", "Orion"]) + " " + digits(0, 10**6),
        pick(["EUR", "USD"]),
    )
    email, truth = "contact" + digits(0, 10**6) + "@firm.example", pick(["true", "false"])
    columns = {
        "id": "S" + pl.int_range(start, start + size, eager=True).cast(pl.String).str.zfill(9),
        "name": spoilt(name, name + " "),
        "country": spoilt(code, *names),
        "currency": spoilt(currency, currency.str.to_lowercase()),
        "vat": spoilt(code + number, code.str.to_lowercase() + number, code + " " + number),
        "email": spoilt(email, pick(["n/a", "-", "unknown"])),
        "city": pick(["Madrid", "Berlin", "São Paulo", "London", "Lyon"]),
        "postcode": spoilt("0" + postcode, postcode),
        "created": spoilt(day.cast(pl.String), *map(day.dt.strftime, ["%d.%m.%Y", "%b %d, %Y"])),
        "credit_limit": spoilt(
            thousands + units + ".00",
            thousands + "." + units + ",00",
            thousands + "," + units + ".00",
        ),
        "active": spoilt(truth, truth.replace({"true": "Y", "false": "N"})),
        "note": digits(10**9, 10**10),
    }
    return pl.DataFrame(columns)


def make_dirty(rows, folder, share):
    (folder / "rules.yaml").write_text(RULES)
    with (folder / "suppliers.csv").open("wb") as file:
        for start in range(0, rows, 1_000_000):
            chunk = dirty_chunk(start, min(1_000_000, rows - start), share)
            chunk.write_csv(file, include_header=start == 0)


def make_respelt(rows, folder):
    """Write W, with a fifth of the cells in five of its columns spelt otherwise."""
    make_workload(rows, folder)
    file, random = folder / "suppliers.csv", np.random.default_rng(7)
    spellings = {
        "name": " " + pl.col("name"),
        "country": pl.col("country").str.to_lowercase(),
        "vat": pl.col("vat").str.to_lowercase(),
        "iban": pl.col("iban").str.replace_all("(....)", "$1 "),
        "email": pl.col("email").str.to_uppercase(),
    }
    pl.read_csv(file, infer_schema=False).with_columns(
        pl.when(pl.Series(random.random(rows) < 0.2)).then(wrong).otherwise(name).alias(name)
        for name, wrong in spellings.items()
    ).write_csv(file)


INPUTS = {
    "W": make_workload,
    "W respelt": make_respelt,
    "typed, 10% dirty": partial(make_dirty, share=0.1),
    "typed, 50% dirty": partial(make_dirty, share=0.5),
}


def measure(name, rows, repeats, folder):
    check = check_command(folder)
    commands = {
        "fcd check": check,
        "fcd check --clean": [*check, "--clean"],
        "fcd clean": ["clean" if word == "check" else word for word in check],
    }
    results = compare(commands, repeats)
    plain, cleaning, _ = results.values()
    report = json.loads(cleaning.output)
    if name.startswith("typed") and report["quarantined"]:
        sys.exit(f"cleaning has left {report['quarantined']} records wrong")
    changed = sum(report["cleaning"]["changes"].values())
    for job, result in results.items():
        figures = f"{result.seconds:.2f} | {result.seconds / plain.seconds:.2f}"
        print(f"| {name} | {rows:,} | {changed:,} | {job} | {figures} | {result.mebibytes:.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[1_000_000, 4_000_000])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    options = parser.parse_args()
    print(f"{machine()}; median of {options.repeats}\n")
    print("| Input | Rows | Changes | Job | s | Ratio | Peak MiB |\n|---|--:|--:|---|--:|--:|--:|")
    for rows in options.rows:
        for name in options.inputs:
            with tempfile.TemporaryDirectory() as temporary:
                folder = Path(temporary)
                INPUTS[name](rows, folder)
                measure(name, rows, options.repeats, folder)


if __name__ == "__main__":
    main()
