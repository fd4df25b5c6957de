"""The spellings of numbers, dates and truth values that docs/rules.md lists."""

from datetime import UTC, date, datetime

import polars as pl
import pytest

from fcd.values.types import BOOLEAN, DATE, DATETIME, INTEGER, NUMBER


def readings(value_type, text, spelling=None):
    frame = pl.DataFrame({"v": [text]}, schema={"v": pl.String})
    return set(frame.select(value_type.readings(pl.col("v"), spelling)).item().values()) - {None}


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[(text, {1234.5}) for text in ("1234.5", "1234,5", "1,234.50", "1.234,50", "+1 234,5")],
        *[(text, {1234.5}) for text in ("1'234.5", "1\u202f234,5", "1.2345e3", "1,2345E+03")],
        *[(text, {-0.5}) for text in ("-.5", "−0,5", "0.5-", "(0.5)")],
        ("1.234", {1.234, 1234}),
        ("-1,234", {-1.234, -1234}),
        ("0.234", {0.234}),
        ("1234,567", {1234.567}),
        ("1.234.567", {1234567}),
        ("12,34,567.5", {1234567.5}),
        *[(text, set()) for text in ("NaN", "inf", "1e999", "1,2,3", "12 34", "0x1F", "1_000")],
        *[(text, set()) for text in ("٣", "5%", "€5", "-", ".", "--1", "1.234,567.8", None)],
    ],
)
def test_numbers(text, expected):
    assert readings(NUMBER, text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("0042", {42}), ("12.0", {12}), ("1.234", {1234}), ("1,000", {1, 1000}), ("1.5", set())],
)
def test_integers(text, expected):
    assert readings(INTEGER, text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[
            (text, {date(2024, 3, 1)})
            for text in (
                *["2024-03-01", "2024/3/1", "20240301", "01.03.2024", "1.3.24", "1 Mar 2024"],
                *["01-MAR-24", "March 1st, 2024", "2024-03-01 00:00:00", "2024-03-01T00:00:00Z"],
                *["Friday, March 1, 2024", "Fri 1 Mar 2024", "2024-Mar-01", "Mar-01-2024"],
                *["2024. 03. 01.", "2024年3月1日", "2024-03-01 00:00:00 UTC", "Fri 01/03/2024"],
            )
        ],
        ("03/04/2024", {date(2024, 4, 3), date(2024, 3, 4)}),
        ("13/04/2024", {date(2024, 4, 13)}),
        ("4-13-99", {date(1999, 4, 13)}),
        ("9999-12-31", {date(9999, 12, 31)}),
        *[(text, set()) for text in ("2023-02-29", "00000000", "2024", "1 Foo 2024", "45352")],
        ("2024-03-01 10:30", set()),
        ("Monday, March 1, 2024", set()),
    ],
)
def test_dates(text, expected):
    assert readings(DATE, text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-03-01T00:30:00+02:00", {utc(2024, 2, 29, 22, 30)}),
        ("2024-03-01 10:30:05.25 -0130", {utc(2024, 3, 1, 12, 0, 5, 250000)}),
        ("20240301T103005Z", {utc(2024, 3, 1, 10, 30, 5)}),
        ("3/13/2024 12:05 AM", {utc(2024, 3, 13, 0, 5)}),
        ("1 Oct 2024, 1:05 pm", {utc(2024, 10, 1, 13, 5)}),
        ("2024-03-01", {utc(2024, 3, 1)}),
        ("2024-03-01T25:00", set()),
        ("2024-03-01T10:00 sharp", set()),
    ],
)
def test_times(text, expected):
    assert readings(DATETIME, text) == expected


def test_a_named_spelling_leaves_one_reading():
    assert readings(NUMBER, "1.234", ",") == {1234}
    assert readings(NUMBER, "1.5", ",") == set()
    assert readings(DATE, "03/04/2024", "%m/%d/%Y") == {date(2024, 3, 4)}
    assert readings(DATE, "2024-03-04", "%m/%d/%Y") == set()
    assert readings(DATETIME, "04.03.24 9h", "%d.%m.%y %Hh") == {utc(2024, 3, 4, 9)}


def test_truth_values():
    assert [readings(BOOLEAN, text) for text in ("Yes", "0", "maybe")] == [{True}, {False}, set()]
