"""`required`: the record has a value."""

from fcd.checks.kind import Dimension, Kind, Subject, Test


def _bind(subject: Subject) -> Test:
    subject.setting.flag()
    return Test.of(subject.term.present, f"{subject.label} is missing")


REQUIRED = Kind("required", Dimension.COMPLETENESS, _bind, is_switch=True)
