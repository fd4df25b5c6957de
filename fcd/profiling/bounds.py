"""Bounds that leave out only the numbers which stand apart. A long tail is no mistake."""

import math

import polars as pl

from fcd.profiling.counts import Counts

_FEWEST_VALUES = 20
_STRAY = 0.03  # the largest share of the values that a bound leaves out
_GAP = 10  # a number stands apart if it is so many times the one before
_LARGEST = 1e14


def suggest_bounds(numbers: Counts) -> dict[str, int]:
    if numbers.total < _FEWEST_VALUES:
        return {}
    bounds = {"min": 0} if _negatives_are_stray(numbers) else {}
    if (highest := _below_a_gap(numbers)) is not None:
        bounds["max"] = highest
    return bounds


def _negatives_are_stray(numbers: Counts) -> bool:
    """Stray ones are a marker such as -1, or lost a sign; those of a tail lie close to zero."""
    negative, others = numbers.where(numbers.values < 0), numbers.where(numbers.values >= 0)
    if not negative:
        return True
    if negative.total > _STRAY * numbers.total:
        return False
    small = others.quantile(others.values, 0.2)
    return bool(-negative.quantile(negative.values, 0.5) > small > 0)


def _below_a_gap(numbers: Counts) -> int | None:
    """A power of ten between the bulk and a few numbers that are far greater."""
    if len(numbers) < _FEWEST_VALUES:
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
