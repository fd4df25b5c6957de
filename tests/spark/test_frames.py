"""`check_frame` on Polars and pandas."""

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


def test_a_result_can_be_checked_again():
    once = check_frame(pl.DataFrame({"n": [1]}), RULES).passed
    assert check_frame(once, RULES).passed.equals(once)


def test_anything_else_is_refused():
    with pytest.raises(FcdError, match="not list"):
        check_frame([{"n": 1}], RULES)
