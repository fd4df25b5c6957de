"""`min_length` and `max_length`: inclusive bounds on the number of characters."""

from fcd.checks.kind import Dimension, Kind, Subject, Test
from fcd.errors import count_of


def _bind_least(subject: Subject) -> Test:
    least = subject.setting.whole_number()
    reason = f"{subject.label} is shorter than {count_of(least, 'character')}"
    return Test.of(subject.term.value.str.len_chars() >= least, reason)


def _bind_most(subject: Subject) -> Test:
    most = subject.setting.whole_number()
    reason = f"{subject.label} is longer than {count_of(most, 'character')}"
    return Test.of(subject.term.value.str.len_chars() <= most, reason)


MIN_LENGTH = Kind("min_length", Dimension.ACCURACY, _bind_least)
MAX_LENGTH = Kind("max_length", Dimension.ACCURACY, _bind_most)
