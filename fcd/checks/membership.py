"""`values` and `source` check that the value is in a list."""

from collections.abc import Iterable
from functools import cache

import polars as pl

from fcd.checks.kind import CheckKind, Dimension, ValueTest, WrittenCheck
from fcd.errors import count_of, some_of
from fcd.rules.lists import BUILT_IN, ReferenceList
from fcd.rules.schemas import SOME_TEXTS, TEXT

_VALUES_NAMED = 8
_LONG_LIST = 2000
_HASHED_PER_LOOKUP = 20  # Polars hashes so many while Python looks one up


def _bind_values(check: WrittenCheck) -> ValueTest:
    values = [item.text() for item in check.setting.items() if item.value != ""]
    if not values:
        raise check.setting.error("'values' is empty, so nothing could pass")
    named = some_of(values, _VALUES_NAMED)
    allowed = ReferenceList.of([[value] for value in values], width=1)
    return ValueTest.of(_is_among(check, allowed), f"{check.label} is not one of {named}")


def _bind_source(check: WrittenCheck) -> ValueTest:
    name = check.setting.text().strip()
    allowed = check.lists[name]
    if allowed.rows.width != len(check.terms):
        columns, terms = count_of(allowed.rows.width, "column"), count_of(len(check.terms), "term")
        raise check.setting.error(f"the list '{name}' has {columns}, but the rule has {terms}")
    return ValueTest.of(_is_among(check, allowed), f"{check.label} is not in the list {name}")


def _is_among(check: WrittenCheck, allowed: ReferenceList) -> pl.Expr:
    rows = _as_one(map(check.comparable, check.terms, map(pl.col, allowed.rows.columns)))
    values = _as_one(map(check.comparable, check.terms))
    listed = allowed.rows.select(rows).to_series()
    if len(listed) <= _LONG_LIST:
        return values.is_in(listed.implode())
    as_set = cache(lambda: frozenset(listed.to_list()))

    # Polars hashes the whole list anew for each batch, even for a batch of one record.
    def look_up(texts: pl.Series) -> pl.Series:
        if len(texts) * _HASHED_PER_LOOKUP > len(listed):
            return texts.is_in(listed.implode())
        found = [None if text is None else text in as_set() for text in texts.to_list()]
        return pl.Series(found, dtype=pl.Boolean)

    return values.map_batches(look_up, pl.Boolean, is_elementwise=True)


def _as_one(texts: Iterable[pl.Expr]) -> pl.Expr:
    """Join texts into one, which is null if any is. Lengths keep 1 + 23 apart from 12 + 3."""
    *leading, last = texts
    prefixed = [pl.format("{}:{}", text.str.len_bytes(), text) for text in leading]
    return pl.concat_str(*prefixed, last) if leading else last


VALUES = CheckKind(
    "values", Dimension.ACCURACY, _bind_values, "The value is one of these.", SOME_TEXTS
)
SOURCE = CheckKind(
    "source",
    Dimension.ACCURACY,
    _bind_source,
    "The value is in this list: built in, named, or FILE#COLUMN.",
    {"anyOf": [{"enum": list(BUILT_IN)}, TEXT]},
    takes_several_terms=True,
)
