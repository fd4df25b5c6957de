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

GIVEN = {"name", "input", "file", "data", "encoding", "rules", "args", "beside"}
OF_ANY_RUN = {"exit", "says", "hides"}
OF_A_RESULT = {"report", "keeps", "completeness", "accuracy", "quarantined", "findings"}


def level(value):
    """TOML has no null, so the cases write nan for "no level"."""
    return None if value in ("", None) or math.isnan(float(value)) else round(float(value), 2)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(fcd, case):
    run_case(fcd, case)


@pytest.mark.parametrize("more", [{"quarantine": [1]}, {"exit": 2, "quarantined": [1]}])
def test_an_expectation_that_would_be_ignored_fails_its_case(fcd, more):
    with pytest.raises(AssertionError, match="nothing looks at"):
        run_case(fcd, {"data": "id\n1\n", "exit": 0, **more})


def run_case(fcd, case, *options):
    ignored = case.keys() - GIVEN - OF_ANY_RUN - (set() if case["exit"] == 2 else OF_A_RESULT)
    assert not ignored, f"nothing looks at {sorted(ignored)}"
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
