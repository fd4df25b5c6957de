"""`format`: the value is a well-formed identifier, check digits included."""

from fcd.checks.kind import CheckKind, Dimension, ValueTest, WrittenCheck
from fcd.values.identifiers import FORMATS


def _bind(subject: WrittenCheck) -> ValueTest:
    wanted = FORMATS[subject.setting.choice(FORMATS, "format")]
    reason = f"{subject.label} is not {wanted.described}"
    return ValueTest.of(wanted.is_right(subject.term.value), reason)


FORMAT = CheckKind("format", Dimension.ACCURACY, _bind)
