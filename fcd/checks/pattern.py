"""`pattern`: the whole value matches a regular expression."""

from fcd.checks.kind import CheckKind, Dimension, ValueTest, WrittenCheck
from fcd.values.patterns import compile_pattern


def _bind(subject: WrittenCheck) -> ValueTest:
    written = subject.setting.text()
    try:
        pattern = compile_pattern(written, ignore_case=subject.rule.ignore_case)
    except ValueError as error:
        raise subject.setting.error(f"the pattern '{written}' cannot be used: {error}") from error
    matches = subject.term.value.str.contains(pattern)
    if subject.term.exact is not None:  # a typed time has seconds, whatever its format shows
        short = subject.term.value.str.replace(r"^([0-9]{2}:[0-9]{2}):00([-+][0-9:]+)?$", "$1$2")
        matches |= short.str.contains(pattern) & subject.term.exact
    return ValueTest.of(matches, f"{subject.label} does not match {written}")


PATTERN = CheckKind("pattern", Dimension.ACCURACY, _bind)
