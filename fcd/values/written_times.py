"""Times are read as people write them: lengths such as `365d`, and points such as `2027-03-31`."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from fcd.errors import FcdError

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
"""A schedule is stretched by this: a nightly file does not come at the same minute each night."""

_LONGEST = timedelta(days=365_000)


def duration_of(text: str) -> timedelta:
    """Read a length of time, or raise a ValueError whose text says how one is written."""
    written = re.fullmatch(DURATION, text.strip())
    if written is None:
        raise ValueError(f"is written like 365d ({', '.join(UNITS)}), not '{text}'")
    return min(int(written[1]) * UNITS[written[2]], _LONGEST)


def positive_duration_of(text: str) -> timedelta:
    """Do as `duration_of`, where no time at all would make no sense."""
    if not (length := duration_of(text)):
        raise ValueError(f"must be longer than '{text.strip()}'")
    return length


def moment_of(text: str, *, is_start: bool = False) -> datetime:
    """Read a time, in UTC unless it has a zone. A date means its day's end, or `is_start`."""
    with suppress(ValueError):
        day = date.fromisoformat(text.strip())
        return datetime.combine(day, time.min if is_start else time.max, UTC)
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError) as error:
        cause = f"'{text}' is no date or time; write it like 2027-03-31 or 2027-03-31T18:00"
        raise FcdError(cause) from error


def end_of(text: str, start: datetime) -> datetime:
    """Read a time as `moment_of` does, or a length of time that is counted from the start."""
    with suppress(ValueError):
        if length := duration_of(text):
            return start + length
        raise FcdError(f"'{text.strip()}' is no time at all; give a longer one, such as 30d")
    return moment_of(text)
