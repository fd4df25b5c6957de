"""A record's accuracy is the share of its checked terms that pass all their checks."""

import polars as pl

from fcd.checks.kind import MEASURED_BY_130, Dimension
from fcd.scoring.program import Program, View
from fcd.scoring.tally import all_right, how_many, ratio


def measure_accuracy(program: Program, frame: pl.LazyFrame) -> pl.LazyFrame:
    frame = program.with_checks(frame, MEASURED_BY_130)
    return program.steps.append(frame, {view.accuracy: _level(view) for view in program.views})


def _level(view: View) -> pl.Expr:
    terms = [all_right(checks) for checks in view.by_term(Dimension.ACCURACY)]
    checked = how_many(term.is_not_null() for term in terms)
    right = how_many(terms)
    return pl.when(checked > 0).then(ratio(100.0 * right, checked))
