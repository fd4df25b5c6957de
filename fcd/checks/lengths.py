"""`min_length` and `max_length` set inclusive bounds on the number of characters."""

from fcd.checks.kind import CheckKind, Dimension, ValueTest, WrittenCheck
from fcd.errors import count_of
from fcd.rules.schemas import COUNT


def _bind_least(check: WrittenCheck) -> ValueTest:
    least = check.setting.whole_number()
    reason = f"{check.label} is shorter than {count_of(least, 'character')}"
    return ValueTest.of(check.value.str.len_chars() >= least, reason)


def _bind_most(check: WrittenCheck) -> ValueTest:
    most = check.setting.whole_number()
    reason = f"{check.label} is longer than {count_of(most, 'character')}"
    return ValueTest.of(check.value.str.len_chars() <= most, reason)


MIN_LENGTH = CheckKind(
    "min_length", Dimension.ACCURACY, _bind_least, "The fewest characters.", COUNT
)
MAX_LENGTH = CheckKind("max_length", Dimension.ACCURACY, _bind_most, "The most characters.", COUNT)
