"""In a record's completeness, required terms take the weight, and the others share the rest."""

import polars as pl

from fcd.checks.kind import Dimension
from fcd.scoring.presence import Presence
from fcd.scoring.program import Program, View
from fcd.scoring.tally import all_right, how_many, ratio
from fcd.tables.queries import add_columns

_REQUIRED = "required terms"
_ALL_PRESENT = "all required are present"
_OTHERS = "other terms"
_OTHERS_FILLED = "other terms filled"


def measure_completeness(program: Program, frame: pl.LazyFrame) -> pl.LazyFrame:
    frame = program.with_checks(frame, [Dimension.COMPLETENESS])
    for view in program.views:
        counted = program.steps.append(frame, _counts(view, program.presence[view]))
        frame = add_columns(counted, {view.completeness: _level(float(view.weight))})
    return frame


def _counts(view: View, presence: Presence | None) -> dict[str, pl.Expr]:
    # Per term: true if required and present, false if required and missing, else null.
    demands = {}
    terms = {term.identity: term for term in view.terms}
    for checks in view.by_term(Dimension.COMPLETENESS):
        term = checks[0].terms[0]
        demands[term.identity] = all_right(checks)
        terms.setdefault(term.identity, term)
    covered = {view.terms[place].identity for place in presence.places} if presence else set()
    filled = how_many(
        term.present & demands[identity].is_null() if identity in demands else term.present
        for identity, term in terms.items()
        if identity not in covered
    )
    if presence:
        filled += presence.filled.list.len().cast(pl.Int32)
    required = how_many(demand.is_not_null() for demand in demands.values())
    return {
        _REQUIRED: required,
        _ALL_PRESENT: pl.all_horizontal(True, *demands.values()).fill_null(True),
        _OTHERS: len(terms) - required,
        _OTHERS_FILLED: filled,
    }


def _level(weight: float) -> pl.Expr:
    all_present, others, filled = pl.col(_ALL_PRESENT), pl.col(_OTHERS), pl.col(_OTHERS_FILLED)
    weight_in_force = pl.when(pl.col(_REQUIRED) > 0).then(weight).otherwise(0.0)
    weighted = weight_in_force * all_present * others + (100 - weight_in_force) * filled
    return pl.when(others == 0).then(100.0 * all_present).otherwise(ratio(weighted, others))
