"""`format` checks that the value is a well-formed identifier, check digits included."""

from fcd.checks.kind import CheckKind, Dimension, ValueTest, WrittenCheck
from fcd.expressions.scope import format_named
from fcd.rules.schemas import choice
from fcd.values.identifiers import FORMATS


def _bind(check: WrittenCheck) -> ValueTest:
    wanted = format_named(check.setting)
    reason = f"{check.label} is not {wanted.described}"
    return ValueTest.of(wanted.is_right(check.value), reason)


FORMAT = CheckKind(
    "format",
    Dimension.ACCURACY,
    _bind,
    "The value is such an identifier, check digits included.",
    lambda: choice(FORMATS),
)
