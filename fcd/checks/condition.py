"""`check`: a SQL condition holds."""

from fcd.checks.kind import Dimension, Kind, Subject, Test


def _bind(subject: Subject) -> Test:
    reason = f"{subject.label} does not meet: {subject.setting.text().strip()}"
    return Test(subject.scope.condition(subject.setting), reason)


CHECK = Kind("check", Dimension.CONSISTENCY, _bind)
