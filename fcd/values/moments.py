"""Points in time as people give them in a command or a request."""

from contextlib import suppress
from datetime import UTC, date, datetime, time

from fcd.errors import FcdError
from fcd.values.durations import duration_of


def moment_of(text: str, *, is_start: bool = False) -> datetime:
    """A date means the end of that day, or if asked its start. Without a zone it is UTC."""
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
    """As `moment_of`; or a length of time, counted from the start."""
    with suppress(ValueError):
        if length := duration_of(text):
            return start + length
        raise FcdError(f"'{text.strip()}' is no time at all; give a longer one, such as 30d")
    return moment_of(text)
