"""`unit` checks that a value's unit can be converted to the entry's."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from fcd.checks.kind import CheckKind, Dimension, ValueTest, WrittenCheck
from fcd.checks.parameters import Parameters
from fcd.expressions.terms import Readings
from fcd.values.quantities import spellings_in
from fcd.values.text import map_distinct
from fcd.values.types import NUMBER
from fcd.values.unit_spellings import Unit
from fcd.values.units import UnitFault, better_spellings

_NO_NUMBER = "no number"
_REASONS = {
    UnitFault.UNKNOWN: "has an unknown unit",
    UnitFault.AMBIGUOUS: "has an ambiguous unit",
    UnitFault.DIMENSION: "has a unit that cannot be converted to {unit}",
    UnitFault.PACKAGE: "cannot be converted to {unit}, as a package has no fixed size",
    UnitFault.CONTRADICTION: "is given two different units",
    _NO_NUMBER: "is not a number, with or without a unit",
}


def _bind(check: WrittenCheck) -> ValueTest:
    term, steps, measure = check.term, check.scope.steps, check.term.measure
    assert measure is not None
    field = measure.quantity.struct.field
    is_number = term.as_written().read(steps, NUMBER, check.rule.decimal).each[0].is_not_null()
    fault: pl.Expr = pl.when(is_number).then(field("fault"))
    if not measure.is_typed:  # otherwise `type` says so
        fault = (
            pl.when(term.value.is_not_null() & ~is_number).then(pl.lit(_NO_NUMBER)).otherwise(fault)
        )
    outcome = pl.when(is_number | fault.is_not_null()).then(fault.is_null())
    words = {
        str(key): f"{check.label} {each.format(unit=measure.unit.name)}"
        for key, each in _REASONS.items()
    }
    reason = steps.first_of(fault).replace_strict(words, default="", return_dtype=pl.String)
    spellings = steps.first_of(pl.when(is_number & fault.is_not_null()).then(field("spellings")))
    offers = pl.map_batches(
        [spellings], partial(_offers, measure.unit), pl.String, is_elementwise=True
    )
    return ValueTest(Readings((outcome,)), reason, parameters=offers)


def _offers(wanted: Unit, inputs: Sequence[pl.Series]) -> pl.Series:
    def offer(joined: str) -> str | None:
        better = better_spellings(spellings_in(joined), wanted)
        return Parameters(units=better).to_json() if better else None

    return map_distinct(inputs[0], offer, pl.String())


UNIT = CheckKind(
    "unit",
    Dimension.ACCURACY,
    _bind,
    "The unit of the bounds and of bare numbers, such as mm or KGM. Other units are converted.",
)
