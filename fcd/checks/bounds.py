"""`min` and `max`: inclusive bounds on a typed value."""

import operator
from collections.abc import Callable
from functools import partial

import polars as pl

from fcd.checks.kind import Dimension, Kind, Subject, Test
from fcd.values.types import BOOLEAN, DATE, DATETIME

Comparison = Callable[[pl.Expr, pl.Expr], pl.Expr]


def _bind(within: Comparison, for_numbers: str, for_dates: str, subject: Subject) -> Test:
    setting, value_type = subject.setting, subject.value_type()
    if value_type is None or value_type is BOOLEAN:
        raise setting.error(f"{setting.name} needs a type: integer, number, date or datetime")
    written = setting.text().strip()
    bound = value_type.constant(written, subject.spelling(value_type))
    is_time = value_type in (DATE, DATETIME)
    if bound is None:
        example = "2024-12-31" if is_time else "1234"
        cause = f"{setting.name} is '{written}', which is not clearly {value_type.described}"
        raise setting.error(f"{cause}; write it like {example}")
    outcomes = subject.read(value_type).map(lambda value: within(value, bound))
    return Test(outcomes, f"{subject.label} is {for_dates if is_time else for_numbers} {written}")


MIN = Kind("min", Dimension.ACCURACY, partial(_bind, operator.ge, "below", "before"))
MAX = Kind("max", Dimension.ACCURACY, partial(_bind, operator.le, "above", "after"))
