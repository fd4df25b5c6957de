"""The type that most values of a column have, and their spelling."""

import re
from typing import Any

import polars as pl

from fcd.profiling.bounds import suggest_bounds
from fcd.profiling.counts import MOST, Counts, Suggestion
from fcd.values.types import BOOLEAN, DATE, DATETIME, INTEGER, NUMBER, TYPES, ValueType

_PROBED = 200
_ONE_SPELLING = 0.95
_SHORTEST_CODE = 4
_NAMES_A_CODE = re.compile(r"(?i)zip|post|plz|phone|fax|code|account|(id|no|nr|num|number)\.?$")

# Each layout, with the formats that write it.
_DATE_FORMATS = {
    r"^\d{4}-\d\d-\d\d$": ("%Y-%m-%d",),
    r"^\d{4}/\d\d?/\d\d?$": ("%Y/%m/%d",),
    r"^\d\d?\.\d\d?\.\d{4}$": ("%d.%m.%Y",),
    r"^\d\d?/\d\d?/\d{4}$": ("%d/%m/%Y", "%m/%d/%Y"),
    r"^\d\d?-\d\d?-\d{4}$": ("%d-%m-%Y", "%m-%d-%Y"),
    r"^\d\d?/\d\d?/\d\d$": ("%d/%m/%y", "%m/%d/%y"),
}


def suggest_type(name: str, counts: Counts, *, bounded: bool) -> Suggestion | None:
    """A date, a time or a number. Digits that are a code are left to a pattern."""
    return _date(counts) or _number(name, counts, bounded)


def booleans_in(counts: Counts) -> pl.Series | None:
    """Which values are true or false, if both occur."""
    truths = BOOLEAN.read(counts.values, None)[0]
    return truths.is_not_null() if truths.drop_nulls().n_unique() == 2 else None


def value_range(counts: Counts, settings: dict[str, Any]) -> list[str] | None:
    """The least and the greatest value, as they are written."""
    value_type = TYPES.get(settings.get("type", ""))
    if value_type is None or value_type is BOOLEAN:
        return None
    read = _read(value_type, counts.values, settings.get(value_type.option or ""))
    ends = (read.arg_min(), read.arg_max())
    return [counts.values[end] for end in ends if end is not None]


def _read(value_type: ValueType, texts: pl.Series, spelling: str | None = None) -> pl.Series:
    first, second = value_type.read(texts, spelling)
    return first.fill_null(second)


def _is_likely(value_type: ValueType, counts: Counts) -> bool:
    """A quick look, since dates are read one by one."""
    step = len(counts) // _PROBED + 1
    probe = Counts(counts.values.gather_every(step), counts.counts.gather_every(step))
    return probe.share(_read(value_type, probe.values).is_not_null()) >= MOST / 2


def _date(counts: Counts) -> Suggestion | None:
    if not _is_likely(DATETIME, counts):
        return None
    moments = _read(DATETIME, counts.values)
    fits = moments.is_not_null()
    # An eight-digit number or a version such as 1.2.10 may be a date by chance.
    could_be_other = counts.values.str.contains(r"^\d{8}$|^\d\.\d\.\d\d$")
    is_recent = moments.dt.year().is_between(1900, 2100) & ~counts.values.str.contains(r"\.")
    if not counts.mostly(fits) or counts.share(fits & (~could_be_other | is_recent)) < MOST / 1.5:
        return None
    if not _read(DATE, counts.values).is_not_null().equals(fits):
        return Suggestion({"type": DATETIME.name}, fits)
    if date_format := _date_format(counts.where(fits)):
        fits = _read(DATE, counts.values, date_format).is_not_null()
        return Suggestion({"type": DATE.name, "date_format": date_format}, fits)
    return Suggestion({"type": DATE.name}, fits)


def _date_format(dates: Counts) -> str | None:
    """None too if nothing tells the day from the month."""
    for layout, formats in _DATE_FORMATS.items():
        if dates.share(dates.values.str.contains(layout)) < _ONE_SPELLING:
            continue
        shares = {
            each: dates.share(_read(DATE, dates.values, each).is_not_null()) for each in formats
        }
        best = max(shares.values())
        leading = [each for each in formats if shares[each] == best]
        return leading[0] if len(leading) == 1 and best >= _ONE_SPELLING else None
    return None


def _number(name: str, counts: Counts, bounded: bool) -> Suggestion | None:
    if not _is_likely(NUMBER, counts):
        return None
    with_point, with_comma = NUMBER.read(counts.values, None)
    numbers = with_point.fill_null(with_comma)
    fits = numbers.is_not_null()
    if not counts.mostly(fits) or _is_code(name, counts):
        return None
    decimal = None
    is_ambiguous = (with_point != with_comma).any()
    for_point, for_comma = (counts.share(each.is_not_null()) for each in (with_point, with_comma))
    if for_comma > for_point and for_comma >= _ONE_SPELLING * counts.share(fits):
        decimal, numbers = ",", with_comma
    elif is_ambiguous and for_point > for_comma and for_point >= _ONE_SPELLING * counts.share(fits):
        decimal, numbers = ".", with_point
    fits = numbers.is_not_null()
    is_whole = _read(INTEGER, counts.values, decimal).is_not_null().equals(fits)
    is_whole &= not counts.values.filter(fits).str.contains(r"[.,]\d\d?$").any()
    is_whole &= decimal is not None or not is_ambiguous
    settings: dict[str, Any] = {"type": INTEGER.name if is_whole else NUMBER.name}
    if decimal:
        settings["decimal"] = decimal
    # A bound would fail values for having two readings.
    if bounded and (decimal or not is_ambiguous):
        bounds = suggest_bounds(counts.where(fits).by(numbers.filter(fits)))
        settings |= bounds
        lowest, highest = bounds.get("min", -float("inf")), bounds.get("max", float("inf"))
        fits = numbers.is_between(float(lowest), float(highest)).fill_null(False)
    return Suggestion(settings, fits)


def _is_code(name: str, counts: Counts) -> bool:
    """Whether the values are digits that name something, such as a postcode or a phone number."""
    if counts.share(counts.values.str.contains(r"^0[0-9]+$|^\+[0-9]{7,}$")) > 0.02:
        return True
    digits = counts.where(counts.values.str.contains("^[0-9]+$"))
    if digits.total < MOST * counts.total:
        return False
    lengths = digits.values.str.len_bytes()
    usual = digits.by(lengths).values[0]
    if usual < _SHORTEST_CODE or digits.share(lengths == usual) < _ONE_SPELLING:
        return False
    others = digits.where(lengths != usual)
    if not others:
        return bool(_NAMES_A_CODE.search(name))
    # A quantity runs on past 9999, or below 1000; a mistyped code lands anywhere.
    sizes = digits.values.cast(pl.Float64)
    inner = sizes.filter(lengths == usual).sort()
    is_near = sizes.filter(lengths != usual).is_between(inner[0] / 1.5, inner[-1] * 1.5)
    return others.share(is_near) < 1 / 3
