"""Runs `fcd` and reads what it wrote."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path

from fcd_app.cli import run


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    out: Path

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def records(self):
        """Passed and quarantined together, in input order."""
        rows = read_csv(self.out / "passed.csv") + read_csv(self.out / "quarantined.csv")
        return sorted(rows, key=lambda row: int(row["dq_record"]))

    @property
    def quarantined(self):
        return [int(row["dq_record"]) for row in read_csv(self.out / "quarantined.csv")]

    def column(self, name):
        return [row[name] for row in self.records]

    def check(self, check_id):
        return next(check for check in self.json["checks"] if check["id"] == check_id)


class Commands:
    def __init__(self, folder, capture):
        self.folder = folder
        self._capture = capture

    def __call__(self, *arguments):
        self._capture.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *self._capture.readouterr(), self.folder / "out")

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def check(self, data, rules=None, *arguments, file="in.csv"):
        """`fcd check --out out --json` on this data and these rules."""
        with_rules = ["--rules", self.write("rules.yaml", rules)] if rules is not None else []
        return self(
            "check", self.write(file, data), *with_rules, "--out", "out", "--json", *arguments
        )
