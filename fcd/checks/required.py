"""`required` checks that the record has a value."""

from fcd.checks.kind import CheckKind, Dimension, ValueTest, WrittenCheck
from fcd.expressions.terms import Readings
from fcd.rules.schemas import FLAG


def _bind(check: WrittenCheck) -> ValueTest:
    check.setting.flag()
    term = check.term
    return ValueTest(
        Readings((term.present,)), f"{check.label} is missing", for_items=term.value.is_not_null()
    )


REQUIRED = CheckKind(
    "required", Dimension.COMPLETENESS, _bind, "There is a value.", FLAG, is_switch=True
)
