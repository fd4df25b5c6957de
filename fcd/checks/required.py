"""`required`: the record has a value."""

from fcd.checks.kind import Dimension, Kind, Subject, Test
from fcd.expressions.terms import Readings


def _bind(subject: Subject) -> Test:
    subject.setting.flag()
    term = subject.term
    return Test(
        Readings((term.present,)), f"{subject.label} is missing", for_items=term.value.is_not_null()
    )


REQUIRED = Kind("required", Dimension.COMPLETENESS, _bind, is_switch=True)
