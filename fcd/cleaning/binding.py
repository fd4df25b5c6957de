"""A repair is bound to a table as two queries: what it would change, and the change itself."""

from functools import partial

import polars as pl

from fcd.cleaning.columns import FAILURE, KEPT, Safety, beside
from fcd.cleaning.notes import noted
from fcd.cleaning.repair import Repair
from fcd.expressions.steps import Steps
from fcd.tables.deletions import is_mark, is_set
from fcd.tables.queries import BatchQuery
from fcd.tables.table import CLOCK, RECORD, ROW, SURPLUS, TIDY, Column, Shape

ALWAYS_THERE = frozenset({RECORD, ROW, TIDY, CLOCK})
FIXED = "fixed"
"""Beside a column, this tells where a fix has changed it in the present round."""

_IS_CHANGED, _HAS_FAILED = "is changed", "has failed"


class BoundRepair:
    def __init__(self, steps: Steps, shape: Shape, repair: Repair) -> None:
        (column,) = (each for each in shape.columns if each.key == repair.column.key)
        self.column, self.safety, self.group = column, repair.safety, repair.group
        old, is_open = pl.col(column.key), _is_open(shape, column, repair.safety)
        new = steps.add(pl.when(is_open, repair.value != old.fill_null("")).then(repair.value))
        self._tests = {_IS_CHANGED: steps.for_any(new.is_not_null())}
        is_changed = pl.col(_IS_CHANGED)
        failure: pl.Expr = pl.when(~is_changed).then(pl.col(beside(column, FAILURE)))
        if repair.failure is not None:
            own = steps.first_of(pl.when(is_open).then(repair.failure))
            self._tests[_HAS_FAILED] = own.is_not_null()
            failure = pl.coalesce(failure, own)

        value = steps.add(pl.when(new.is_null()).then(old).when(new != "").then(new))
        if column.repeated:  # a list without items has come back with one
            value = pl.when(is_changed).then(value).otherwise(old)
        rule = steps.first_of(pl.when(new.is_not_null()).then(repair.rule))
        self._columns = noted(column, is_changed, value, rule, repair.safety)
        self._columns[beside(column, FAILURE)] = failure
        if column.has_exact and not repair.keeps_exact:
            self._columns[column.exact_key] = pl.col(column.exact_key) & ~is_changed
        if repair.safety is Safety.FIX:
            self._columns[beside(column, FIXED)] = pl.col(beside(column, FIXED)) | is_changed
            self._columns[TIDY] = pl.col(TIDY) & ~is_changed  # it may have made a formula

        inputs = steps.inputs_of([*self._tests.values(), *self._columns.values()])
        self._inputs = sorted(inputs - {_IS_CHANGED})
        self.reads = frozenset({*(inputs & shape.schema.keys()) - ALWAYS_THERE, *column.schema})
        """These columns of the table decide what it does."""
        is_alone = self.reads <= {*column.schema, SURPLUS}
        self.is_settled = repair.safety is Safety.SAFE and is_alone
        """It needs no second round."""
        self._test = BatchQuery(partial(steps.append, columns=self._tests))
        self._change = BatchQuery(partial(steps.select, columns=self._columns))

    def made_in(self, batch: pl.DataFrame, seen: pl.DataFrame) -> pl.DataFrame:
        """Make in the batch the change that the records in `seen` call for."""
        tested = self._test(pl.DataFrame([seen[name] for name in self._inputs]))
        if not any(tested[name].any() for name in self._tests):
            return batch
        changed = batch.clone()
        for column in self._change(tested):
            changed.replace_column(batch.get_column_index(column.name), column)
        return changed


def _is_open(shape: Shape, column: Column, safety: Safety) -> pl.Expr:
    """Tell which of the column's values may be changed."""
    old, is_open = pl.col(column.key), ~pl.col(beside(column, KEPT))
    if shape.has_surplus:  # the cells of such a row may stand in the wrong columns
        is_open &= pl.col(SURPLUS).is_null()
    for mark in () if safety is Safety.SAFE else shape.columns:
        if is_mark(mark.name) and not mark.repeated:  # a deletion lacks nothing
            is_open &= (old != "").fill_null(False) | ~is_set(pl.col(mark.key))
    if column.has_paired:  # such a gap only holds the place of an inner list's value
        is_open &= old.is_not_null() | pl.col(column.paired_key).is_null()
    return is_open
