"""Dates and times in their usual spellings, read day first and month first."""

import re
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache, partial

import polars as pl

from fcd.values.text import map_distinct

MOMENT = pl.Datetime("us", "UTC")

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for spelling in (name, name[:3])
} | {"sept": 9}

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WEEKDAY_FIRST = re.compile(r"(?P<name>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)\.?,? +(?P<rest>.+)")

_DAY = r"(?P<day>\d\d?)"
_MONTH = r"(?P<month>\d\d?)"
_MONTH_NAME = r"(?P<month>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_ORDINAL = r"(?:st|nd|rd|th)?"


def _spellings(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.ASCII | re.IGNORECASE) for pattern in patterns]


_ONE_READING = _spellings(
    rf"(?P<year>\d{{4}})(?P<mark>[-/.]){_MONTH}(?P=mark){_DAY}",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    rf"{_DAY}\. ?{_MONTH}\. ?{_YEAR}",
    rf"{_DAY}{_ORDINAL}\.?[-/ ]?{_MONTH_NAME},?[-/ ]?{_YEAR}",
    rf"{_MONTH_NAME} {_DAY}{_ORDINAL},? (?P<year>\d{{4}})",
    rf"{_MONTH_NAME}(?P<mark>[-/]){_DAY}(?P=mark)(?P<year>\d{{4}})",
    rf"(?P<year>\d{{4}})(?P<mark>[-/ ]){_MONTH_NAME}(?P=mark){_DAY}",
    rf"(?P<year>\d{{4}})\. ?{_MONTH}\. ?{_DAY}\.?",
    rf"(?P<year>\d{{4}})[年년] ?{_MONTH}[月월] ?{_DAY}[日일]",
)
_DAY_FIRST = _ONE_READING + _spellings(rf"{_DAY}(?P<mark>[-/]){_MONTH}(?P=mark){_YEAR}")
_MONTH_FIRST = _ONE_READING + _spellings(rf"{_MONTH}(?P<mark>[-/]){_DAY}(?P=mark){_YEAR}")

_TIME_AT_END = r"(?:[Tt]|,? +)[0-9]{1,2}:[0-9]{2}.*$|T[0-9]{6}.*$"
(_TIME,) = _spellings(
    r"(?:T|,? +)(?P<hour>\d\d?):?(?P<minute>[0-5]\d)"
    r"(?::?(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)?"
    r"(?:[ \u202f]?(?P<half>[ap])m)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<zone_hour>[01]\d)(?::?(?P<zone_minute>[0-5]\d))?)?"
)
_MIDNIGHT_AT_END = (
    r"(?:[Tt]|,? +)(?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?(?i:am))"
    r"(?: ?(?:Z|UTC|GMT|[+-]00(?::?00)?))?$"
)


def read_dates(texts: pl.Series, date_format: str | None) -> tuple[pl.Series, pl.Series]:
    """Each text read day first and month first; null where it is no date."""
    if date_format is not None:
        only = map_distinct(texts, partial(_formatted_date, date_format), pl.Date())
        return only, only
    # Spreadsheets and databases write a date with the time 00:00:00.
    return _both_orders(texts.str.replace(_MIDNIGHT_AT_END, ""))


def read_moments(texts: pl.Series, date_format: str | None) -> tuple[pl.Series, pl.Series]:
    """As `read_dates`, for points in time. No time means midnight, and no zone means UTC."""
    if date_format is not None:
        only = map_distinct(texts, partial(_formatted_moment, date_format), MOMENT)
        return only, only
    times = texts.str.extract(_TIME_AT_END, 0).fill_null("T00:00")
    since_midnight = map_distinct(times, _since_midnight_utc, pl.Duration("us"))
    day_first, month_first = _both_orders(texts.str.replace(_TIME_AT_END, ""))
    return day_first.cast(MOMENT) + since_midnight, month_first.cast(MOMENT) + since_midnight


def check_date_format(date_format: str) -> None:
    """Raise ValueError unless the format can read what it writes."""
    if "%" not in date_format:
        raise ValueError("it has no % field; write it like %d.%m.%Y")
    sample = datetime(2024, 12, 31, tzinfo=UTC).strftime(date_format)
    try:
        datetime.strptime(sample, date_format)  # noqa: DTZ007
    except re.error as error:
        raise ValueError("it repeats a field") from error


def _both_orders(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Master data holds few distinct dates, so each is read once, in Python."""
    day_first = map_distinct(texts, lambda text: _readings(text)[0], pl.Date())
    return day_first, map_distinct(texts, lambda text: _readings(text)[1], pl.Date())


@lru_cache(maxsize=65_536)
def _readings(text: str) -> tuple[date | None, date | None]:
    named = _WEEKDAY_FIRST.fullmatch(text.lower())
    if named is None:
        return _date(text, _DAY_FIRST), _date(text, _MONTH_FIRST)
    first, second = (_date(named["rest"], order) for order in (_DAY_FIRST, _MONTH_FIRST))
    return _if_on(named["name"], first), _if_on(named["name"], second)


def _if_on(weekday: str, day: date | None) -> date | None:
    return day if day and _WEEKDAYS[day.weekday()].startswith(weekday) else None


def _date(text: str, spellings: list[re.Pattern[str]]) -> date | None:
    match = next(filter(None, (spelling.fullmatch(text) for spelling in spellings)), None)
    if match is None:
        return None
    year = int(match["year"])
    if len(match["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # as POSIX reads %y
    try:
        month = _MONTHS.get(match["month"].lower()) or int(match["month"])
        return date(year, month, int(match["day"]))
    except ValueError:
        return None


def _since_midnight_utc(text: str) -> timedelta | None:
    match = _TIME.fullmatch(text)
    if match is None:
        return None
    hour = int(match["hour"])
    if hour > (12 if match["half"] else 23):
        return None
    if match["half"]:
        hour = hour % 12 + (12 if match["half"].lower() == "p" else 0)
    local = timedelta(
        hours=hour,
        minutes=int(match["minute"]),
        seconds=int(match["second"] or 0),
        microseconds=int((match["fraction"] or "").ljust(6, "0")[:6]),
    )
    zone = timedelta(hours=int(match["zone_hour"] or 0), minutes=int(match["zone_minute"] or 0))
    return local + zone if match["sign"] == "-" else local - zone


def _formatted(date_format: str, text: str) -> datetime | None:
    try:
        return datetime.strptime(text, date_format)  # noqa: DTZ007
    except ValueError:
        return None


def _formatted_date(date_format: str, text: str) -> date | None:
    moment = _formatted(date_format, text)
    return moment.date() if moment else None


def _formatted_moment(date_format: str, text: str) -> datetime | None:
    moment = _formatted(date_format, text)
    if moment is None:
        return None
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        return None
