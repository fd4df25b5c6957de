"""`required`: the record has a value."""

from fcd.checks.kind import CheckKind, Dimension, ValueTest, WrittenCheck
from fcd.expressions.terms import Readings


def _bind(subject: WrittenCheck) -> ValueTest:
    subject.setting.flag()
    term = subject.term
    return ValueTest(
        Readings((term.present,)), f"{subject.label} is missing", for_items=term.value.is_not_null()
    )


REQUIRED = CheckKind("required", Dimension.COMPLETENESS, _bind, is_switch=True)
