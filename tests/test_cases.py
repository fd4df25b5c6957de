"""Whole runs of `fcd check`, from the tables of input and expected result in `cases/`."""

import math
import tomllib
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "cases"
CASES = [
    case
    for file in sorted(FOLDER.glob("*.toml"))
    for case in tomllib.loads(file.read_text(encoding="utf-8"))["case"]
]


def level(value):
    """TOML has no null, so the cases write nan for "no level"."""
    return None if value in ("", None) or math.isnan(float(value)) else round(float(value), 2)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(fcd, case):
    run_case(fcd, case)


def run_case(fcd, case, *options):
    for name, text in case.get("beside", {}).items():
        fcd.write(name, text)
    if "input" in case:
        file, data = case["input"], (FOLDER / "inputs" / case["input"]).read_bytes()
    else:
        file, data = case.get("file", "in.csv"), case["data"].encode(case.get("encoding", "utf-8"))
    done = fcd.check(data, case.get("rules"), *case.get("args", []), *options, file=file)

    assert done.status == case["exit"], done.stderr
    said = done.stdout + done.stderr
    assert [word for word in case.get("says", []) if word not in said] == []
    assert [word for word in case.get("hides", []) if word in said] == []
    if done.status == 2:
        assert not done.out.exists()
        return
    actual = {
        "report": {key: level(done.json[key]) for key in case.get("report", {})},
        "keeps": {name: done.column(name) for name in case.get("keeps", {})},
        "completeness": list(map(level, done.column("dq_completeness"))),
        "accuracy": list(map(level, done.column("dq_accuracy"))),
        "quarantined": done.quarantined,
        "findings": {
            row["dq_record"]: row["dq_findings"].split("; ")
            for row in done.records
            if row["dq_findings"]
        },
    }
    expected = {key: case[key] for key in actual if key in case}
    expected["report"] = {key: level(value) for key, value in case.get("report", {}).items()}
    if "accuracy" in case:
        expected["accuracy"] = list(map(level, case["accuracy"]))
    assert {key: actual[key] for key in expected} == expected
