"""`min_length` and `max_length`: inclusive bounds on the number of characters."""

from fcd.checks.kind import CheckKind, Dimension, ValueTest, WrittenCheck
from fcd.errors import count_of


def _bind_least(subject: WrittenCheck) -> ValueTest:
    least = subject.setting.whole_number()
    reason = f"{subject.label} is shorter than {count_of(least, 'character')}"
    return ValueTest.of(subject.term.value.str.len_chars() >= least, reason)


def _bind_most(subject: WrittenCheck) -> ValueTest:
    most = subject.setting.whole_number()
    reason = f"{subject.label} is longer than {count_of(most, 'character')}"
    return ValueTest.of(subject.term.value.str.len_chars() <= most, reason)


MIN_LENGTH = CheckKind("min_length", Dimension.ACCURACY, _bind_least)
MAX_LENGTH = CheckKind("max_length", Dimension.ACCURACY, _bind_most)
