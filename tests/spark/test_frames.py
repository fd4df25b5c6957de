"""`check_frame` on Polars and pandas."""

import uuid

import pandas as pd
import polars as pl
import pytest

from fcd.errors import FcdError
from fcd_app import check_frame

RULES = {"derive": {"twice": "n * 2"}, "rules": [{"term": "n", "type": "integer", "max": 2}]}
ADDED = ["twice", "dq_record", "dq_completeness", "dq_accuracy", "dq_findings"]


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame])
def test_polars_frames_keep_their_kind_and_their_types(make):
    passed, quarantined, report = check_frame(make({"n": [1, 3, 2]}), RULES)
    assert (type(passed), report["passed"]) == (make, 2)
    assert passed.lazy().collect().select("n", "twice").rows() == [(1, "2"), (2, "4")]
    assert quarantined.lazy().collect().rows() == [(3, "6", 2, 100, 0, "n.max")]


def test_a_pandas_frame_keeps_its_index_and_may_mix_types():
    frame = pd.DataFrame({"n": [1, "three", None], 7: [0.5, float("nan"), 1]}, index=[*"abc"])
    passed, quarantined, report = check_frame(frame, RULES)
    assert (list(passed.index), list(passed.columns)) == (["a", "c"], ["n", 7, *ADDED])
    assert quarantined["dq_findings"].to_dict() == {"b": "n.type"}
    assert [term["filled"] for term in report["iso25024"]][:2] == [2, 2]


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([7, None], "7"),
        ([7.5, None], "7.5"),
        ([10**22], "1" + "0" * 22),
        ([uuid.UUID(int=1)], "00000000-0000-0000-0000-000000000001"),
        ([1j], "1j"),
        (pd.period_range("2024-03", periods=1, freq="M"), "2024-03"),
        (pd.cut([1], [0, 2]), "(0, 2]"),
    ],
)
def test_pandas_values_are_read_as_they_were_meant(values, text):
    frame = pd.DataFrame({"v": values}).assign(id=1).set_index("id", drop=False)
    rules = {"rules": [{"term": "v", "values": [text]}]}
    (check,) = check_frame(frame, rules, now="2025-01-01").report["checks"]
    assert (check["passed"], check["failed"]) == (1, 0)


def test_a_result_can_be_checked_again():
    once = check_frame(pl.DataFrame({"n": [1]}), RULES).passed
    assert check_frame(once, RULES).passed.equals(once)


def test_anything_else_is_refused():
    with pytest.raises(FcdError, match="not list"):
        check_frame([{"n": 1}], RULES)
