"""The completeness of a record: required terms take the weight, the others share the rest."""

import polars as pl

from fcd.checks.kind import Dimension
from fcd.scoring.program import Program, View
from fcd.scoring.tally import all_right, how_many, ratio


def measure_completeness(program: Program, frame: pl.LazyFrame) -> pl.LazyFrame:
    frame = program.with_checks(frame, [Dimension.COMPLETENESS])
    return program.steps.append(frame, {view.completeness: _level(view) for view in program.views})


def _level(view: View) -> pl.Expr:
    # Per term: true if required and present, false if required and missing, else null.
    demands = {}
    terms = {term.identity: term for term in view.terms}
    for checks in view.by_term(Dimension.COMPLETENESS):
        term = checks[0].terms[0]
        demands[term.identity] = all_right(checks)
        terms.setdefault(term.identity, term)

    required = how_many(demand.is_not_null() for demand in demands.values())
    all_present = pl.all_horizontal(True, *(d.fill_null(True) for d in demands.values()))
    others = len(terms) - required
    others_filled = how_many(
        term.present & demands[identity].is_null() if identity in demands else term.present
        for identity, term in terms.items()
    )
    weight = float(view.weight)
    weighted = ratio(weight * all_present * others + (100 - weight) * others_filled, others)
    return (
        pl.when(others == 0)
        .then(100.0 * all_present)
        .when(required == 0)
        .then(ratio(100.0 * others_filled, others))
        .otherwise(weighted)
    )
