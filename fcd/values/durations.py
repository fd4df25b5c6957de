"""Lengths of time, written like `36h` or `365d`."""

import re
from datetime import timedelta

UNITS = {
    "s": timedelta(seconds=1),
    "min": timedelta(minutes=1),
    "h": timedelta(hours=1),
    "d": timedelta(days=1),
    "w": timedelta(weeks=1),
    "y": timedelta(days=365),
}
DURATION = rf"([0-9]{{1,6}}) ?({'|'.join(UNITS)})"
GRACE = 1.1
"""Stretches a schedule: a nightly file does not come at the same minute each night."""

_LONGEST = timedelta(days=365_000)


def duration_of(text: str) -> timedelta:
    """Raises ValueError, whose text says how one is written."""
    written = re.fullmatch(DURATION, text.strip())
    if written is None:
        raise ValueError(f"is written like 365d ({', '.join(UNITS)}), not '{text}'")
    return min(int(written[1]) * UNITS[written[2]], _LONGEST)


def positive_duration_of(text: str) -> timedelta:
    """As `duration_of`, where no time at all would make no sense."""
    if not (length := duration_of(text)):
        raise ValueError(f"must be longer than '{text.strip()}'")
    return length
