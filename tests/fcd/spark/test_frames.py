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


PADDED = {
    "id": [" 9638-5074", "4006381333931", "73513537"],
    "c": [" DE", "NULL", " XX"],
    "at": [[{"c": "FR\u200b", "note": " x"}, None], [], [{"c": " DE", "note": None}]],
    "note": [" x", "NULL", " z"],
}
ON_PADDED = {
    "key": ["id"],
    "rules": [
        {"term": "id", "format": "gtin"},
        *({"term": term, "source": "iso3166-1"} for term in ("c", "at/c")),
    ],
}
AS_CHECKED = [
    ("96385074", "DE", [{"c": "FR", "note": " x"}, None], " x"),
    ("4006381333931", None, [], "NULL"),
]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(PADDED["c"])])
def test_a_passed_row_has_the_texts_that_were_checked(dtype):
    passed, quarantined, _ = check_frame(pl.DataFrame(PADDED).cast({"c": dtype}), ON_PADDED)
    assert passed[:, :4].rows() == AS_CHECKED
    assert quarantined[:, :4].rows() == [tuple(each[2] for each in PADDED.values())]


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_so_has_a_row_of_pandas(dtype):
    frame = pd.DataFrame(PADDED, index=[7, 7, 8]).astype({"c": dtype})
    passed, quarantined, _ = check_frame(frame, ON_PADDED)
    assert (passed["id"].tolist(), passed["c"].dtype) == (["96385074", "4006381333931"], dtype)
    assert (tuple(passed.iloc[0, :4]), pd.isna(passed.iloc[1, 1])) == (AS_CHECKED[0], True)
    assert (quarantined["c"].tolist(), frame["c"].tolist()) == ([" XX"], PADDED["c"])


def test_so_has_a_map():
    pairs = pl.Series("m", [{"c": " DE"}], pl.Map(pl.String, pl.String))
    rules = {"rules": [{"term": "m/value", "source": "iso3166-1"}]}
    assert check_frame(pairs.to_frame(), rules).passed["m"].to_list() == [{"c": "DE"}]
