"""Dates as XML Schema and OData write them, and formats in Java's letters."""

from datetime import UTC, date, datetime

import polars as pl
import pytest

from fcd.values.date_formats import read_formatted, write_formatted
from fcd.values.dates import read_dates, read_moments
from tests.support.scoring import failing

MARCH = date(2024, 3, 1)


def readings(read, text):
    return {each[0] for each in read(pl.Series([text, None, "x"]), None)} - {None}


@pytest.mark.parametrize(
    ("text", "day"),
    [
        *((f"2024-03-01{zone}", MARCH) for zone in ("Z", "+01:00", "-05:00", "+14:00", "+05:45")),
        *((f"2024-03-01{zone}", None) for zone in ("+15:00", "+1", "-05", "+01:60", "ZZ")),
        ("2024-02-30+01:00", None),
        ("2024-03-01T00:00:00+01:00", MARCH),
        ("2024-03-01T01:00:00+01:00", None),
        ("/Date(1709251200000)/", MARCH),
        ("/Date(1709251200000+0000)/", MARCH),
        ("/Date(1709251200000+0060)/", MARCH),
        ("/Date(1709247600000+0100)/", MARCH),
        ("/Date(1709269200000-0500)/", MARCH),
        ("/Date(-86400000)/", date(1969, 12, 31)),
        ("/Date(253402214400000)/", date(9999, 12, 31)),
        ("/Date(-62135596800000)/", date(1, 1, 1)),
        *((f"/Date({inner})/", None) for inner in ("1709251200001", "", "9" * 15, "0+9999", "x")),
    ],
)
def test_a_day(text, day):
    assert readings(read_dates, text) == {day} - {None}


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("2024-03-01+01:00", [0]),
        ("/Date(1709287200000)/", [10]),
        ("/Date(1709287200000+0000)/", [10]),
        ("/Date(1709287200000+0120)/", [8]),  # OData: local time, and minutes
        ("/Date(1709287200000-0060)/", [11]),
        ("/Date(1709287200000+0100)/", [10]),  # WCF: UTC, and hours
        ("/Date(1709287200000+0300)/", [5, 10]),
        ("/Date(1709287200000+0007)/", []),
    ],
)
def test_a_point_in_time(text, hours):
    assert readings(read_moments, text) == {datetime(2024, 3, 1, h, tzinfo=UTC) for h in hours}


@pytest.mark.parametrize(
    ("letters", "text"),
    [
        ("dd.MM.yyyy HH:mm:ss.SSSXXX", "01.03.2024 13:05:09.120+00:00"),
        ("EEE, d MMM yy 'at' hh:mm[:ss.SS] a Z", "Fri, 1 Mar 24 at 01:05:09.12 PM +0000"),
    ],
)
def test_what_is_written_in_a_format_reads_back(letters, text):
    moment = datetime(2024, 3, 1, 13, 5, 9, 120_000, UTC)
    assert (write_formatted(letters, moment), read_formatted(letters, text)) == (text, moment)


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        ({"type": "date"}, "/Date(0+0100)/", "/Date(253402300799000+0100)/"),
        (
            {"type": "datetime", "date_format": "%Y-%m-%d %H:%M%z"},
            "2024-01-01 00:00+0100",
            "0001-01-01 00:00+0100",
        ),
    ],
)
def test_a_zone_that_leads_out_of_the_calendar_fails_its_record(rule, good, bad):
    assert failing([good, bad], rule) == [bad]
