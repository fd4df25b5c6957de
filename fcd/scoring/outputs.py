"""The columns of a result. A passed record carries the values that its checks saw."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from fcd.expressions.steps import Steps
from fcd.expressions.terms import Term
from fcd.lexicon import Lexicon
from fcd.tables.table import PASSED, Column

_CHECKED = ".checked"

Values = Mapping[str, pl.Expr]
"""By a column's key, these are its values as sent, and beside them those that were checked."""


@dataclass(frozen=True, eq=False)
class Output:
    """This is a column of the result."""

    column: Column
    value: pl.Expr
    lexicon: Lexicon | None
    """Its values are in this vocabulary."""
    checked: pl.Expr | None = None
    """If a rule names the term, this takes the place of `value` in a passed record."""

    @property
    def values(self) -> Values:
        key = self.column.key
        return {key: self.value} | ({} if self.checked is None else {key + _CHECKED: self.checked})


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
) -> dict[Hashable, pl.Expr]:
    """Give them by the terms' identities. A value is missing only if every party takes it so."""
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
        if steps.is_repeated(original := next(iter(terms.values())).original):
            each = steps.add(pl.when(original.is_not_null()).then(value))  # a gap stays one
            value = pl.when(original.list.len() > 0).then(each).otherwise(original)
        found[identity] = value
    return found
