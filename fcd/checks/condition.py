"""`check`: a SQL condition holds."""

from fcd.checks.kind import CheckKind, Dimension, ValueTest, WrittenCheck


def _bind(subject: WrittenCheck) -> ValueTest:
    reason = f"{subject.label} does not meet: {subject.setting.text().strip()}"
    return ValueTest(subject.scope.condition(subject.setting), reason)


CHECK = CheckKind("check", Dimension.CONSISTENCY, _bind)
