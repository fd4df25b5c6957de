"""`type`: some reading of the value fits the type."""

import polars as pl

from fcd.checks.kind import Dimension, Kind, Subject, Test
from fcd.values.types import TYPES


def _bind(subject: Subject) -> Test:
    value_type = TYPES[subject.setting.choice(TYPES, "type")]
    fits = subject.read(value_type).each[0].is_not_null()
    reason = f"{subject.label} is not {value_type.described}"
    if spelling := subject.spelling(value_type):
        reason += f" ({value_type.option}: '{spelling}')"
    return Test.of(pl.when(subject.term.value.is_not_null()).then(fits), reason)


TYPE = Kind("type", Dimension.ACCURACY, _bind)
