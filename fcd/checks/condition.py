"""`check` demands that a SQL condition holds."""

from fcd.checks.kind import CheckKind, Dimension, ValueTest, WrittenCheck


def _bind(check: WrittenCheck) -> ValueTest:
    reason = f"{check.label} does not meet: {check.setting.text().strip()}"
    return ValueTest(check.scope.condition(check.setting), reason)


CHECK = CheckKind(
    "check",
    Dimension.CONSISTENCY,
    _bind,
    "This SQL condition is true. If it is unknown, the check does not apply.",
)
