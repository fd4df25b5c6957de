"""The columns of several sources are laid out as one table of terms.

In its rows, `c0` holds the first term's value as it is listed, and `c0.state` its `State`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntFlag
from functools import cached_property, reduce
from operator import or_

import polars as pl

from fcd.matching.records import IDENTITY, SOURCE, Records
from fcd.tables.table import FINDINGS, PASSED, RECORD, SURPLUS
from fcd.values.text import name_key

Lined = Mapping[str, tuple[str, ...]]
"""Each term maps to the columns of one source that it is made of."""


class State(IntFlag):
    MISSING = 1
    FAILED = 2
    MASKED = 4


def state_key(key: str) -> str:
    return f"{key}.state"


def item_key(key: str) -> str:
    """Name the column that holds the one item by which a repeated term is compared."""
    return f"{key}.item"


def has_state(key: str, state: State) -> pl.Expr:
    return (pl.col(state_key(key)) & int(state)) > 0


def with_the_rest(columns: Sequence[str], lined: Lined) -> dict[str, tuple[str, ...]]:
    """Give all terms of a source in its order. A column that `lined` leaves out is its own term."""
    terms = {name_key(part): term for term, parts in lined.items() for part in parts}
    found: dict[str, tuple[str, ...]] = {}
    for column in columns:
        term = terms.get(name_key(column))
        found |= {column: (column,)} if term is None else {term: lined[term]}
    return found


@dataclass(frozen=True)
class Layout:
    columns: Mapping[str, Sequence[str]]
    """These are each source's own columns, in the order of its rows' `c0`, `c1`."""
    lined: Mapping[str, Lined]
    repeated: frozenset[str] = frozenset()
    """These columns hold lists in some source. They are given as `name_key` gives them."""

    @cached_property
    def terms(self) -> tuple[str, ...]:
        return _distinct([term for source in self.columns for term in self._terms_of(source)])

    @cached_property
    def listed(self) -> tuple[str, ...]:
        """Give the terms, and then the columns that are only a part of one."""
        every = (parts for source in self.columns for parts in self._terms_of(source).values())
        return _distinct([*self.terms, *(name for parts in every if parts[1:] for name in parts)])

    @cached_property
    def joined(self) -> list[str]:
        """Give the keys of the terms that some source has in several columns."""
        sources = [self._made_of(source) for source in self.columns]
        return [key for key in self.keys if any(each.get(key, [])[1:] for each in sources)]

    @property
    def keys(self) -> list[str]:
        return [f"c{at}" for at in range(len(self.terms))]

    def rows(self, source: str, own: pl.DataFrame, before: int = 0) -> pl.DataFrame:
        """Lay out some of a source's rows. So many records of other sources come `before` it."""
        made_of, blank = self._made_of(source), pl.lit(None, pl.String)
        columns = {RECORD: pl.col(RECORD) + before, SOURCE: pl.lit(source)}
        columns |= {name: pl.col(name) for name in (PASSED, FINDINGS, SURPLUS)}
        for key in (f"c{at}" for at in range(len(self.listed))):
            parts = made_of.get(key, [])
            items = [item_key(part) if item_key(part) in own else part for part in parts]
            states = [pl.col(state_key(part)) for part in parts] or [pl.lit(0, pl.UInt8)]
            value, item, state = pl.coalesce(*parts, blank), pl.coalesce(*items, blank), states[0]
            if parts[1:]:
                texts = (
                    pl.when(~has_state(part, State.MISSING)).then(pl.col(text).str.strip_chars())
                    for part, text in zip(parts, items, strict=True)
                )
                value = pl.concat_str(texts, separator=" ", ignore_nulls=True).replace("", None)
                item, state = value, reduce(or_, states) & int(State.FAILED | State.MASKED)
            columns |= {key: value, state_key(key): state}
            if key in self._with_items:
                columns[item_key(key)] = item
        return own.select(**columns)

    def compared(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Give the values that are compared, and the `SOURCE`."""
        return _without(rows, self.keys, State.MISSING, self._with_items)

    def records(self, compared: pl.DataFrame) -> Records:
        return Records(self.terms, compared)

    def passed(self, rows: pl.DataFrame) -> Records:
        """Give the values that may become golden. The rows have their `IDENTITY`."""
        values = _without(rows, self.keys, State.MISSING | State.FAILED, [])
        return Records(self.terms, values.with_columns(rows[IDENTITY]))

    @cached_property
    def _with_items(self) -> set[str]:
        return {
            key
            for source, columns in self.columns.items()
            for key, parts in self._made_of(source).items()
            if any(name_key(columns[int(part[1:])]) in self.repeated for part in parts)
        }

    def _terms_of(self, source: str) -> dict[str, tuple[str, ...]]:
        return with_the_rest(self.columns[source], self.lined.get(source, {}))

    def _made_of(self, source: str) -> dict[str, list[str]]:
        """Map each key of the layout to the source's own keys."""
        own = {name_key(name): f"c{at}" for at, name in enumerate(self.columns[source])}
        keys = {name_key(name): f"c{at}" for at, name in enumerate(self.listed)}
        terms = self._terms_of(source)
        parts = {name: (name,) for each in terms.values() if each[1:] for name in each}
        return {
            keys[name_key(term)]: [own[name_key(name)] for name in names]
            for term, names in (*parts.items(), *terms.items())
        }


def _distinct(names: list[str]) -> tuple[str, ...]:
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(name_key(name), name)
    return tuple(first.values())


def _without(
    rows: pl.DataFrame, keys: list[str], state: State, with_items: Sequence[str] | set[str]
) -> pl.DataFrame:
    columns = [rows[SOURCE]]
    for key in keys:
        texts = rows[item_key(key) if key in with_items else key].alias(key)
        is_out = rows.select(has_state(key, state)).to_series()
        columns.append(texts.set(is_out, None) if is_out.any() else texts)
    return pl.DataFrame(columns)
