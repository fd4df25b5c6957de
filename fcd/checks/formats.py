"""`format`: the value is a well-formed identifier, check digits included."""

from fcd.checks.kind import Dimension, Kind, Subject, Test
from fcd.values.identifiers import FORMATS


def _bind(subject: Subject) -> Test:
    wanted = FORMATS[subject.setting.choice(FORMATS, "format")]
    reason = f"{subject.label} is not {wanted.described}"
    return Test.of(wanted.is_right(subject.term.value), reason)


FORMAT = Kind("format", Dimension.ACCURACY, _bind)
