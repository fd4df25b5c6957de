"""Dates and times are read in their usual spellings, day first and month first."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache, partial

import polars as pl

from fcd.values.date_formats import read_formatted, write_formatted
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
_ZONE = r"[+-](?:(?:0\d|1[0-3]):[0-5]\d|14:00)"
_ORDINAL = r"(?:st|nd|rd|th)?"


def _spellings(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.ASCII | re.IGNORECASE) for pattern in patterns]


_ONE_READING = _spellings(
    rf"(?P<year>\d{{4}})(?P<mark>[-/.]){_MONTH}(?P=mark){_DAY}",
    rf"(?P<year>\d{{4}})-(?P<month>\d\d)-(?P<day>\d\d)(?:Z|{_ZONE})",  # XML Schema's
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
    r"(?: ?(?:Z|UTC|GMT|[+-](?:0[0-9]|1[0-4])(?::?[0-5][0-9])?))?$"
)

_CENTURY = re.compile("[0-9]{4}")
_TICKS_START = "/Date("
_TICKS = re.compile(r"/Date\((?P<ticks>-?\d{1,15})(?P<offset>[+-]\d{1,4})?\)/", re.ASCII)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ZONES = range(-14 * 60, 14 * 60 + 1, 15)


def read_dates(texts: pl.Series, date_format: str | None) -> tuple[pl.Series, pl.Series]:
    """Read each text day first and month first, with null where it is no date."""
    if date_format is not None:
        only = map_distinct(texts, partial(_formatted_date, date_format), pl.Date())
        return only, only
    # Spreadsheets and databases write a date with the time 00:00:00.
    return _both_orders(texts.str.replace(_MIDNIGHT_AT_END, ""))


def read_moments(texts: pl.Series, date_format: str | None) -> tuple[pl.Series, pl.Series]:
    """Do as `read_dates`, for points in time. No time means midnight, and no zone means UTC."""
    if date_format is not None:
        only = map_distinct(texts, partial(_formatted_moment, date_format), MOMENT)
        return only, only
    times = texts.str.extract(_TIME_AT_END, 0).fill_null("T00:00")
    since_midnight = map_distinct(times, _since_midnight_utc, pl.Duration("us"))
    day_first, month_first = _both_orders(texts.str.replace(_TIME_AT_END, ""))
    first, second = (days.cast(MOMENT) + since_midnight for days in (day_first, month_first))
    if not (in_ticks := texts.str.starts_with(_TICKS_START)).any():
        return first, second
    as_odata = map_distinct(texts, lambda text: _moments_in_ticks(text)[0], MOMENT)
    as_wcf = map_distinct(texts, lambda text: _moments_in_ticks(text)[1], MOMENT)
    in_ticks = in_ticks.fill_null(False)
    return as_odata.zip_with(in_ticks, first), as_wcf.zip_with(in_ticks, second)


def respell_dates(texts: pl.Series, date_format: str | None, *, with_time: bool) -> pl.Series:
    """Write each date in the format, or in ISO 8601. Its time keeps the zone that it has, or none.

    Text that the format does not fit is read in the usual spellings. Null stands for no date, or
    for one whose order or century is unsure.
    """
    if date_format is not None:
        return map_distinct(texts, partial(_in_format, date_format, with_time), pl.String())
    if not with_time:
        return map_distinct(texts.str.replace(_MIDNIGHT_AT_END, ""), _iso_day, pl.String())
    days = map_distinct(texts.str.replace(_TIME_AT_END, ""), _iso_day, pl.String())
    times = map_distinct(texts.str.extract(_TIME_AT_END, 0).fill_null(""), _iso_time, pl.String())
    # Ticks at midnight are a day too, but as a point in time they have a zone.
    return (days + times).scatter(texts.str.starts_with(_TICKS_START).arg_true(), None)


@lru_cache(maxsize=65_536)
def _iso_day(text: str) -> str | None:
    days = {day for day in _readings(text) if day}
    return days.pop().isoformat() if len(days) == 1 and _CENTURY.search(text) else None


def _iso_time(text: str) -> str | None:
    if not text or (since_midnight := _since_midnight_utc(text)) is None:
        return None if text else ""
    parts = _TIME.fullmatch(text).groupdict("")  # type: ignore[union-attr]
    zone = timedelta(hours=int(parts["zone_hour"] or 0), minutes=int(parts["zone_minute"] or 0))
    local = _EPOCH + since_midnight + (-zone if parts["sign"] == "-" else zone)
    fraction = parts["fraction"] and f".{parts['fraction']}"
    offset = "Z" if text.upper().endswith(("Z", "UTC", "GMT")) else ""
    if parts["sign"]:
        offset = f"{parts['sign']}{parts['zone_hour']}:{parts['zone_minute'] or '00'}"
    return f"T{local:%H:%M:%S}{fraction}{offset}"


@lru_cache(maxsize=65_536)
def _in_format(date_format: str, with_time: bool, text: str) -> str | None:
    moment = read_formatted(date_format, text)
    if moment is None:
        at_end = re.search(_TIME_AT_END if with_time else _MIDNIGHT_AT_END, text)
        day = _iso_day(text[: at_end.start()] if at_end else text)
        clock = _iso_time(at_end[0]) if at_end and with_time else ""
        if day is None or clock is None or (with_time and text.startswith(_TICKS_START)):
            return None
        moment = datetime.fromisoformat(day + clock)
    written = write_formatted(date_format, moment)
    # The format may have no place for the century, the seconds or the zone.
    return written if read_formatted(date_format, written) == moment else None


def _both_orders(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Read each distinct date once, in Python, since master data holds few."""
    day_first = map_distinct(texts, lambda text: _readings(text)[0], pl.Date())
    return day_first, map_distinct(texts, lambda text: _readings(text)[1], pl.Date())


@lru_cache(maxsize=65_536)
def _readings(text: str) -> tuple[date | None, date | None]:
    if text.startswith(_TICKS_START):
        return (day := _day_in_ticks(text)), day
    named = _WEEKDAY_FIRST.fullmatch(text.lower())
    if named is None:
        return _date(text, _DAY_FIRST), _date(text, _MONTH_FIRST)
    first, second = (_date(named["rest"], order) for order in (_DAY_FIRST, _MONTH_FIRST))
    return _if_on(named["name"], first), _if_on(named["name"], second)


def _ticks(text: str) -> tuple[datetime, timedelta | None, timedelta | None] | None:
    """Read `/Date(1709251200000+0060)/`: milliseconds since 1970, and perhaps an offset.

    OData 2 means local time and an offset in minutes. WCF means UTC, and hours and minutes.
    This gives the time, and each of the two offsets if some zone has it.
    """
    if (match := _TICKS.fullmatch(text)) is None:
        return None
    try:
        moment = _EPOCH + timedelta(milliseconds=int(match["ticks"]))
    except OverflowError:
        return None
    offset = int(match["offset"] or 0)
    hours, minutes = divmod(abs(offset), 100)
    by_clock = (hours * 60 + minutes) * (-1 if offset < 0 else 1) if minutes < 60 else None
    odata, wcf = (timedelta(minutes=n or 0) if n in _ZONES else None for n in (offset, by_clock))
    return moment, odata, wcf


def _moments_in_ticks(text: str) -> tuple[datetime | None, datetime | None]:
    if (found := _ticks(text)) is None:
        return None, None
    moment, odata, wcf = found
    with suppress(OverflowError):
        return None if odata is None else moment - odata, None if wcf is None else moment
    return None, None


def _day_in_ticks(text: str) -> date | None:
    """Give the day that begins at that time, in UTC or in the zone."""
    if (found := _ticks(text)) is None or found[1:] == (None, None):
        return None
    moment, _, wcf = found
    with suppress(OverflowError):
        local = moment if moment.time() == time.min else moment + (wcf or timedelta())
        return local.date() if local.time() == time.min else None
    return None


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


def _formatted_date(date_format: str, text: str) -> date | None:
    moment = read_formatted(date_format, text)
    return moment.date() if moment else None


def _formatted_moment(date_format: str, text: str) -> datetime | None:
    moment = read_formatted(date_format, text)
    if moment is None:
        return None
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        return None
