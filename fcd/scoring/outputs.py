"""In the columns of a result, a passed record carries the values that its checks saw."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from fcd.expressions.steps import Steps
from fcd.expressions.terms import Term
from fcd.lexicon import Lexicon
from fcd.tables.table import PASSED, TIDY, Column

_CHECKED = ".checked"

Values = Mapping[str, pl.Expr]
"""Each column's key maps to its values as sent, and a second key to those that were checked."""


class CheckedValue(NamedTuple):
    value: pl.Expr
    """This takes the original's place in a passed record."""
    is_original: pl.Expr | None
    """Where this is true of a whole batch, the checked values equal the originals."""


@dataclass(frozen=True, eq=False)
class Output:
    """An output is one column of the result: a column of the input, or a derived term."""

    column: Column
    value: pl.Expr
    lexicon: Lexicon | None
    """The column's values are in this vocabulary."""
    checked: CheckedValue | None = None
    """Only a term that a rule names has a checked value."""

    @property
    def is_original(self) -> pl.Expr | None:
        return self.checked and self.checked.is_original

    @property
    def values(self) -> Values:
        key = self.column.key
        checked = {} if self.checked is None else {key + _CHECKED: self.checked.value}
        return {key: self.value, **checked}


def values_of(outputs: Iterable[Output]) -> dict[str, pl.Expr]:
    return {key: value for output in outputs for key, value in output.values.items()}


def if_passed(values: Values) -> dict[str, pl.Expr]:
    """Give each column's values for records that have passed."""
    return {key: values.get(key + _CHECKED, values[key]) for key in values if _CHECKED not in key}


def by_verdict(values: Values) -> dict[str, pl.Expr]:
    """Give each column's values for records that have been judged."""
    return {
        key: value if value is values[key] else pl.when(PASSED).then(value).otherwise(values[key])
        for key, value in if_passed(values).items()
    }


def checked_values(
    named: Iterable[Term], key: Sequence[Term], steps: Steps
) -> dict[Hashable, CheckedValue]:
    """Give each term's checked value. It is missing only if every party takes it so."""
    views: dict[Hashable, dict[str, Term]] = defaultdict(dict)
    for term in named:
        views[term.identity][term.value.meta.output_name()] = term
    formats = {term.identity: term.format for term in key}
    found = {}
    for identity, terms in views.items():
        values = [term.value if term.unmapped is None else term.unmapped for term in terms.values()]
        value = pl.coalesce(values) if values[1:] else values[0]
        if identifier := formats.get(identity):
            value = identifier.compact(value)
        term, is_original = next(iter(terms.values())), None
        if steps.is_repeated(original := term.original):
            each = steps.add(pl.when(original.is_not_null()).then(value))  # a gap stays one
            value = pl.when(original.list.len() > 0).then(each).otherwise(original)
        elif value is term.value and isinstance(identity, str):
            is_original = pl.col(TIDY).all(ignore_nulls=False) & (
                term.present.sum() == original.count()
            )
        found[identity] = CheckedValue(value, is_original)
    return found
