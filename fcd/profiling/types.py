"""A column gets the type and the spelling that most of its values have, and perhaps bounds."""

import math
import re
from typing import Any

import polars as pl

from fcd.profiling.counts import MOST, SuggestedCheck, ValueCounts
from fcd.values.quantities import read_quantities, split_quantities
from fcd.values.types import BOOLEAN, DATE, DATETIME, INTEGER, NUMBER, TYPES, ValueType
from fcd.values.unit_spellings import plain_meanings

_PROBED = 200
_ONE_SPELLING = 0.95
_SHORTEST_CODE = 4
_NAMES_A_CODE = re.compile(r"(?i)zip|post|plz|phone|fax|code|account|(id|no|nr|num|number)\.?$")

_LIKE_A_UNIT = r'^(?:[\p{L}%°"]\D*[23]?)?$'
# `007` and `12A` are likelier codes than quantities.
_LIKE_A_CODE = r"^-?0[0-9]|[0-9]\p{L}$"
_FEWEST_NUMBERS = 20
_STRAY = 0.03  # the largest share of the values that a bound leaves out
_GAP = 10  # a number stands apart if it is so many times the one before
_LARGEST = 1e14

# Each layout, with the formats that write it.
_DATE_FORMATS = {
    r"^\d{4}-\d\d-\d\d$": ("%Y-%m-%d",),
    r"^\d{4}/\d\d?/\d\d?$": ("%Y/%m/%d",),
    r"^\d\d?\.\d\d?\.\d{4}$": ("%d.%m.%Y",),
    r"^\d\d?/\d\d?/\d{4}$": ("%d/%m/%Y", "%m/%d/%Y"),
    r"^\d\d?-\d\d?-\d{4}$": ("%d-%m-%Y", "%m-%d-%Y"),
    r"^\d\d?/\d\d?/\d\d$": ("%d/%m/%y", "%m/%d/%y"),
}


def suggest_type(name: str, counts: ValueCounts, *, bounded: bool) -> SuggestedCheck | None:
    """Suggest a date, a time or a number. Digits that are a code are left to a pattern."""
    return _date(counts) or _number(name, counts, bounded) or _quantity(counts)


def booleans_in(counts: ValueCounts) -> pl.Series | None:
    """Tell which values are true or false, if both occur."""
    truths = BOOLEAN.read(counts.values, None)[0]
    return truths.is_not_null() if truths.drop_nulls().n_unique() == 2 else None


def value_range(counts: ValueCounts, settings: dict[str, Any]) -> list[str] | None:
    """Give the least and the greatest value, as they are written."""
    value_type = TYPES.get(settings.get("type", ""))
    if value_type is None or value_type is BOOLEAN:
        return None
    read = _read(value_type, counts.values, settings.get(value_type.option or ""))
    ends = (read.arg_min(), read.arg_max())
    return [counts.values[end] for end in ends if end is not None]


def _read(value_type: ValueType, texts: pl.Series, spelling: str | None = None) -> pl.Series:
    first, second = value_type.read(texts, spelling)
    return first.fill_null(second)


def _is_likely(value_type: ValueType, counts: ValueCounts) -> bool:
    """Try the type on a few values, since dates are read one by one."""
    step = len(counts) // _PROBED + 1
    probe = ValueCounts(counts.values.gather_every(step), counts.counts.gather_every(step))
    return probe.share(_read(value_type, probe.values).is_not_null()) >= MOST / 2


def _date(counts: ValueCounts) -> SuggestedCheck | None:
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
        return SuggestedCheck({"type": DATETIME.name}, fits)
    if date_format := _date_format(counts.where(fits)):
        fits = _read(DATE, counts.values, date_format).is_not_null()
        return SuggestedCheck({"type": DATE.name, "date_format": date_format}, fits)
    return SuggestedCheck({"type": DATE.name}, fits)


def _date_format(dates: ValueCounts) -> str | None:
    """Give the format of nearly all dates, unless nothing tells the day from the month."""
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


def _number(name: str, counts: ValueCounts, bounded: bool) -> SuggestedCheck | None:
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
    return SuggestedCheck(settings, fits)


def _quantity(counts: ValueCounts) -> SuggestedCheck | None:
    """Suggest a check for numbers that have units."""
    with_digit = counts.share(counts.values.str.contains("^-?[0-9]"))
    if counts.total < _FEWEST_NUMBERS or with_digit < _ONE_SPELLING:
        return None
    split = split_quantities(counts.values)
    is_quantity = _read(NUMBER, split["number"]).is_not_null()
    is_quantity &= split["unit"].str.contains(_LIKE_A_UNIT)
    is_quantity &= ~counts.values.str.contains(_LIKE_A_CODE)
    if counts.share(is_quantity) < _ONE_SPELLING:
        return None
    tails = split["unit"].zip_with(is_quantity, split["unit"].clear(1))
    return _in_several_units(counts, tails) or _in_one_unit(counts, tails)


def _in_several_units(counts: ValueCounts, tails: pl.Series) -> SuggestedCheck | None:
    """Suggest the most frequent unit, where the values have others that can be converted to it."""
    spellings = counts.by(tails.replace("", None))
    if len(spellings.values) < 2 or len(meant := plain_meanings(spellings.values[0])) != 1:
        return None
    read = read_quantities(meant[0], counts.values).struct.unnest()
    fits = tails.is_not_null() & read["fault"].is_null()
    others = fits & ~read["is_fraction"] & ((read["factor"] != 1) | (read["offset"] != 0))
    if counts.share(fits & read["has_unit"]) < _ONE_SPELLING or counts.share(others) <= _STRAY:
        return None
    return SuggestedCheck({"type": NUMBER.name, "unit": spellings.values[0]}, fits)


def _in_one_unit(counts: ValueCounts, tails: pl.Series) -> SuggestedCheck | None:
    """Take numbers for that where their one unit is often left out, or has several spellings."""
    spellings = counts.by(tails.replace("", None))
    units = spellings.values.str.to_lowercase().str.extract(r"%|\p{L}+", 0)
    if not units.count():
        return None
    unit = spellings.by(units).values[0]
    is_own = (units == unit).fill_null(False)
    # `ounce` may spell `oz`, but `lb` is another unit, and `mm` another than `ml`.
    is_alike = is_own | (units.str.starts_with(unit[0]) & (units.str.len_chars() > len(unit) + 2))
    if spellings.share(is_alike) < _ONE_SPELLING:
        return None
    # `12oz` and `12 oz` are two spellings too.
    written = counts.values.str.extract(r"[0-9](\D*)$").str.head(len(unit) + 2)
    has_own = tails.is_in(spellings.values.filter(is_own).implode()).fill_null(False)
    own = counts.where(has_own).by(written.filter(has_own))
    is_mixed = bool(own) and own.counts[0] < MOST * own.total
    if not is_mixed and spellings.total > counts.total / 2:
        return None
    return SuggestedCheck({"type": NUMBER.name}, (tails == "").fill_null(False))


def _is_code(name: str, counts: ValueCounts) -> bool:
    """Tell whether the values are digits that name something, such as a postcode."""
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


def suggest_bounds(numbers: ValueCounts) -> dict[str, int]:
    """Leave out only the numbers that stand apart. A long tail is no mistake."""
    if numbers.total < _FEWEST_NUMBERS:
        return {}
    bounds = {"min": 0} if _negatives_are_stray(numbers) else {}
    if (highest := _below_a_gap(numbers)) is not None:
        bounds["max"] = highest
    return bounds


def _negatives_are_stray(numbers: ValueCounts) -> bool:
    """Tell whether any negatives are markers or typos. Those of a tail lie close to zero."""
    negative, others = numbers.where(numbers.values < 0), numbers.where(numbers.values >= 0)
    if not negative:
        return True
    if negative.total > _STRAY * numbers.total:
        return False
    small = others.quantile(others.values, 0.2)
    return bool(-negative.quantile(negative.values, 0.5) > small > 0)


def _below_a_gap(numbers: ValueCounts) -> int | None:
    """Find a power of ten between the bulk and a few numbers that are far greater."""
    if len(numbers) < _FEWEST_NUMBERS:
        return None
    start = numbers.quantile(numbers.values, 1 - _STRAY)
    top = numbers.values.filter(numbers.values >= start).sort()
    if not 0 < start < _LARGEST:
        return None
    before_gap = pl.select(top.filter(top.shift(-1) > _GAP * top)).to_series()
    if before_gap.is_empty() or before_gap[0] > _LARGEST:
        return None
    limit = 10 ** max(math.ceil(math.log10(before_gap[0])), 0)
    return int(limit) if top[-1] > limit else None
