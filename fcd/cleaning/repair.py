"""A repair is one way to change one column, as expressions over its single values."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from fcd.cleaning.columns import Safety
from fcd.expressions.scope import TermScope
from fcd.expressions.terms import Term, are_of_one_list
from fcd.rules.document import Node
from fcd.tables.table import Column


@dataclass(frozen=True, eq=False)
class Repair:
    column: Column
    safety: Safety
    value: pl.Expr
    """This is the new value, an empty text for no value, or null where the old one stays."""
    rule: pl.Expr
    """This names the rule that makes the change."""
    failure: pl.Expr | None = None
    """Where the repair cannot be made, this says why."""
    keeps_exact: bool = False
    """A cell that was typed at its source still has its one reading afterwards."""
    group: int | None = None
    """Repairs of one group follow each other, and all see the record as it was before the first."""


def holds(scope: TermScope, conditions: Sequence[Node | None], term: Term) -> pl.Expr:
    """Tell for each of the term's values whether the conditions hold, however they are read.

    As in a check, one on the same items picks some, and any other holds if one item meets it.
    """
    steps, each = scope.steps, []
    for when in filter(None, conditions):
        with scope.watching() as read:
            readings = scope.condition(when).each
        paired = None
        if all(any(steps.is_repeated(t.value) for t in terms) for terms in ([term], read)):
            paired = are_of_one_list([term, *read], scope.naming.columns, steps)
        for reading in readings:
            for_record = steps.for_any(reading)
            if paired is not None:
                for_record = pl.when(paired).then(reading.fill_null(False)).otherwise(for_record)
            each.append(for_record)
    return pl.all_horizontal(each) if each else pl.lit(True)
