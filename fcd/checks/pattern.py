"""`pattern` checks that the whole value matches a regular expression."""

from fcd.checks.kind import CheckKind, Dimension, ValueTest, WrittenCheck
from fcd.values.patterns import compile_pattern


def _bind(check: WrittenCheck) -> ValueTest:
    written = check.setting.text()
    try:
        pattern = compile_pattern(written, ignore_case=check.rule.ignore_case)
    except ValueError as error:
        raise check.setting.error(f"the pattern '{written}' cannot be used: {error}") from error
    matches = check.value.str.contains(pattern)
    if check.term.exact is not None:  # a typed time has seconds, whatever its format shows
        short = check.value.str.replace(r"^([0-9]{2}:[0-9]{2}):00([-+][0-9:]+)?$", "$1$2")
        matches |= short.str.contains(pattern) & check.term.exact
    return ValueTest.of(matches, f"{check.label} does not match {written}")


PATTERN = CheckKind(
    "pattern",
    Dimension.ACCURACY,
    _bind,
    "The whole value matches this regular expression. Use single quotes.",
)
