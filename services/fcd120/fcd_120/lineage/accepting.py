"""Accepted events enter the log and the graph in one transaction. There is no other way in."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from pydantic_core import PydanticSerializationError, from_json, to_json
from sqlmodel import Session

from fcd.errors import InputError, LimitError
from fcd_120.lineage import log
from fcd_120.lineage.events import Event, read_event
from fcd_120.lineage.projection import project
from fcd_120.lineage.projection.runs import run_key
from fcd_runtime.storage.database import Database

EVENTS_AT_ONCE = 1000


class EventOutcome(NamedTuple):
    status: Literal["stored", "duplicate", "refused"]
    reason: str | None = None
    """A refused event has a reason, and sending it again will not help."""


def record_events(
    database: Database, organization: str, events: Sequence[Any]
) -> list[EventOutcome]:
    """Record events, in several transactions if they are many, so that others get their turn."""
    outcomes = []
    for start in range(0, len(events), EVENTS_AT_ONCE):
        outcomes += _record(database, organization, events[start : start + EVENTS_AT_ONCE])
    return outcomes


def _record(database: Database, organization: str, events: Sequence[Any]) -> list[EventOutcome]:
    """Record events in one transaction. One that is too large for the database fails alone."""
    batch = _EventBatch(organization, events)
    try:
        with database.write() as session:
            return batch.store(session)
    except LimitError as error:
        if len(events) == 1:
            return [EventOutcome("refused", f"the event is too large: {error}")]
    halves = events[: len(events) // 2], events[len(events) // 2 :]
    return [outcome for half in halves for outcome in _record(database, organization, half)]


def record_events_in(
    session: Session, organization: str, events: Sequence[Any]
) -> list[EventOutcome]:
    """Record events in the caller's transaction. Others wait for its end, so call it late."""
    return _EventBatch(organization, events).store(session)


class _EventBatch:
    def __init__(self, organization: str, given: Sequence[Any]) -> None:
        self._organization = organization
        self._outcomes = [EventOutcome("duplicate")] * len(given)
        self._events: dict[int, Event] = {}
        self._entries: list[log.NewEntry] = []
        for index, each in enumerate(given):
            try:
                text, event = _as_logged(each)
            except InputError as error:
                self._outcomes[index] = EventOutcome("refused", str(error))
            else:
                self._events[index] = event
                self._entries.append(log.NewEntry(text, event.at, run_key(organization, event)))

    def store(self, session: Session) -> list[EventOutcome]:
        if not self._events:
            return self._outcomes
        are_new = log.append(session, self._organization, self._entries)
        new = [index for index, is_new in zip(self._events, are_new, strict=True) if is_new]
        project(session, self._organization, [self._events[index] for index in new])
        for index in new:
            self._outcomes[index] = EventOutcome("stored")
        return self._outcomes


def _as_logged(given: Any) -> tuple[bytes, Event]:
    """Return the event's text, and the event as a rebuild will read it from that text."""
    if isinstance(given, InputError):
        raise given
    try:
        text = to_json(given, inf_nan_mode="null")
        return text, read_event(from_json(text))
    except (PydanticSerializationError, ValueError) as error:
        if "surrogate" in str(error):
            raise InputError("a text holds half of a surrogate pair") from error
        raise InputError("the event is nested too deep, or holds what JSON cannot") from error
