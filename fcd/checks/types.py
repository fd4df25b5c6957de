"""`type` checks that some reading of the value fits the type."""

import polars as pl

from fcd.checks.kind import CheckKind, Dimension, ValueTest, WrittenCheck
from fcd.expressions.terms import Readings
from fcd.rules.schemas import choice
from fcd.values.types import INTEGER, NUMBER, TYPES


def _bind(check: WrittenCheck) -> ValueTest:
    value_type = TYPES[check.setting.choice(TYPES, "type")]
    fits = check.read(value_type).each[0].is_not_null()
    applies = check.value.is_not_null()
    reason = f"{check.label} is not {value_type.described}"
    if measure := check.term.measure:  # a number in a wrong unit is a matter for `unit`
        number = check.term.as_written().read(check.scope.steps, NUMBER, check.rule.decimal).each[0]
        applies &= number.is_null() | measure.quantity.struct.field("fault").is_null()
        reason += f" of {measure.unit.name}" if value_type is INTEGER else ""
    outcome = pl.when(applies).then(fits)
    spelling = check.spelling(value_type)
    cited = f" ({value_type.option}: '{spelling}')" if spelling else ""
    if not cited or check.term.exact is None:
        return ValueTest.of(outcome, reason + cited)
    # The spelling does not apply to a cell that was typed at its source.
    is_text = ~check.scope.steps.for_any(check.term.exact)
    return ValueTest(
        Readings((outcome,)),
        pl.when(is_text).then(pl.lit(reason + cited)).otherwise(pl.lit(reason)),
    )


TYPE = CheckKind(
    "type", Dimension.ACCURACY, _bind, "The value can be read as this type.", choice(TYPES)
)
