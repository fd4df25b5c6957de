"""Every error that a user can mend is an `FcdError`, which names a place and a cause."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    """A place is a file, and in it a line and a column that are counted from 1."""

    file: str = ""
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        parts = [self.file] if self.file else []
        if self.line is not None:
            parts.append(f"line {self.line}")
        if self.column is not None:
            parts.append(f"column {self.column}")
        return ", ".join(parts)

    def describe(self, cause: str) -> str:
        """Give the cause, led by this place if there is one."""
        return f"{self}: {cause}" if str(self) else cause


NOWHERE = Place()


class FcdError(Exception):
    """The user can mend this error, and its text is complete without a traceback."""

    code = "unusable"
    """The code names the kind of error for programs, in replies over HTTP and XML."""

    def __init__(self, cause: str, place: Place = NOWHERE) -> None:
        # Polars makes an error anew that passes through a query, and appends its own context.
        cause = cause.partition("\n\nThis error occurred in the following")[0]
        super().__init__(place.describe(cause))
        self.cause = cause
        self.place = place


class InputError(FcdError):
    """The data cannot be read."""

    code = "bad-input"


class EncodingError(InputError):
    """A file's bytes are no text in the encoding in which they were read."""


class LimitError(InputError):
    """The input is larger than a limit allows."""

    code = "limit"


class RuleError(FcdError):
    """The rules cannot be used."""

    code = "bad-rules"


class VocabularyError(FcdError):
    """The terms cannot be translated."""

    code = "bad-terms"


class OutputError(FcdError):
    """The results cannot be written."""

    code = "unavailable"


class NotInXmlError(FcdError):
    """The results cannot be written as XML. Unlike an outage, that does not pass."""


class DamagedError(FcdError):
    """A stored file is gone, or is not what was stored."""


class NotFoundError(FcdError):
    """There is no such thing, or none that the caller may know of."""

    code = "not-found"


class ConflictError(FcdError):
    """The change contradicts what is stored."""

    code = "conflict"


class OvertakenError(ConflictError):
    """Someone has changed the same thing since the caller read it."""

    def __init__(self, cause: str, as_of: int, fields: Mapping[str, tuple[object, object]]) -> None:
        super().__init__(cause)
        self.as_of = as_of
        """Whoever has read this refusal knows the audit log as far as this entry."""
        self.fields = fields
        """Each field that was changed has its values before and after here."""


class StoppedFeedsError(ConflictError):
    """After the change, these feeds would refuse what their senders last sent."""

    def __init__(self, causes: Mapping[str, FcdError], hidden: int) -> None:
        told = [
            f"the feed '{name}' would refuse its sender's last message: {cause}"
            for name, cause in causes.items()
        ]
        told += [f"it would stop {count_of(hidden, 'feed')} of other organizations"] * bool(hidden)
        self.effect = f"nothing is saved, because {'; and '.join(told)}"
        self.feeds = [] if hidden else list(causes)
        """The caller may choose to stop these."""
        flags = " ".join(f"--stop-feed {name}" for name in self.feeds)
        advice = f"\nto save it all the same, begin with `fcd {flags}` (over HTTP, ?stop_feed=)"
        super().__init__(self.effect + (advice if flags else ""))


class UnauthenticatedError(FcdError):
    """The caller has not shown who it is."""

    code = "unauthenticated"


class ForbiddenError(FcdError):
    """The caller lacks the right."""

    code = "forbidden"


class BusyError(FcdError):
    """The same call will succeed later."""

    code = "busy"

    def __init__(self, cause: str, retry_after: int) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


def suggest(name: str, known: Iterable[str]) -> str:
    """Give a clause that offers the known name nearest to a wrong one, if any is known."""
    spellings = {candidate.casefold(): candidate for candidate in known}
    matcher = difflib.SequenceMatcher(b=name.casefold())

    def likeness(spelling: str) -> float:
        matcher.set_seq1(spelling)
        return matcher.ratio()

    # Among equals, `max` takes the first, and lists name their usual choice first.
    return f"; the nearest is '{spellings[max(spellings, key=likeness)]}'" if spellings else ""


def count_of(number: int, noun: str) -> str:
    """Put a number before its noun: `1 record`, `1,200 records`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def some_of(names: Sequence[str], most: int) -> str:
    """List the first names and count the others: `a, b and 3 more`."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown
