"""`min` and `max` check that a typed value lies within inclusive bounds."""

import operator
from collections.abc import Callable
from functools import partial

import polars as pl

from fcd.checks.kind import CheckKind, Dimension, ValueTest, WrittenCheck
from fcd.values.types import BOOLEAN, DATE, DATETIME, ValueType

Comparison = Callable[[pl.Expr, pl.Expr], pl.Expr]

_TIMES = (DATE, DATETIME)


def bound_of(check: WrittenCheck) -> pl.Expr:
    """Read the setting as a value of the term's type."""
    setting, value_type = check.setting, _type_of(check)
    written = setting.text().strip()
    bound = value_type.constant(written, check.spelling(value_type))
    if bound is None:
        example = "2024-12-31" if value_type in _TIMES else "1234"
        cause = f"{setting.name} is '{written}', which is not clearly {value_type.described}"
        raise setting.error(f"{cause}; write it like {example}")
    return bound


def _type_of(check: WrittenCheck) -> ValueType:
    setting, value_type = check.setting, check.value_type()
    if value_type is None or value_type is BOOLEAN:
        raise setting.error(f"{setting.name} needs a type: integer, number, date or datetime")
    return value_type


def _bind(within: Comparison, for_numbers: str, for_dates: str, check: WrittenCheck) -> ValueTest:
    bound, value_type = bound_of(check), _type_of(check)
    outcomes = check.read(value_type).map(lambda value: within(value, bound))
    beyond = for_dates if value_type in _TIMES else for_numbers
    unit = f" {check.term.measure.unit.name}" if check.term.measure else ""
    return ValueTest(outcomes, f"{check.label} is {beyond} {check.setting.text().strip()}{unit}")


MIN = CheckKind(
    "min",
    Dimension.ACCURACY,
    partial(_bind, operator.ge, "below", "before"),
    "The least value, inclusive. The term needs a type.",
)
MAX = CheckKind(
    "max",
    Dimension.ACCURACY,
    partial(_bind, operator.le, "above", "after"),
    "The greatest value, inclusive. The term needs a type.",
)
