"""The log stores every accepted event once, in the order of acceptance.

Only erasure changes an event, and only retention removes one. So positions may have gaps. They
count all organizations' events, and are committed in their order.
"""

import base64
import hashlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel
from pydantic_core import from_json
from sqlmodel import Session, col, select

from fcd_120.lineage.listing import visible_to
from fcd_120.lineage.tables import LogEntry, LogHead
from fcd_runtime.callers import Caller
from fcd_runtime.storage.bulk import among, insert_absent
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import insert_if_absent
from fcd_runtime.storage.formats import refuse_if_newer
from fcd_runtime.storage.pages import Page, Paging

FORMAT_VERSION = 1

# Deflate starts with these in mind, which halves a small event. They are part of the format.
_USUAL_WORDS = (
    b'"dataQualityAssertions":{"assertions":[{"assertion":"","success":true,"column":"'
    b'"dataQualityMetrics":{"columnMetrics":{"nullCount":"outputStatistics":{"rowCount":'
    b'"columnLineage":{"fields":{"inputFields":[{"field":"","transformations":[{"type":"DIRECT",'
    b'"subtype":"IDENTITY","description":"","masking":false}]}]},"schema":{"fields":[{"name":"'
    b'"jobType":{"processingType":"BATCH","integration":"nominalTime":{"nominalStartTime":"'
    b'"parent":{"_producer":"https://github.com/OpenLineage/OpenLineage/tree/integration/",'
    b'"_schemaURL":"https://openlineage.io/spec/facets/1-0-0/DatasetFacet.json#/$defs/RunFacet"'
    b'"inputFacets":{},"outputFacets":{}}],"inputs":[{"namespace":"outputs":[{"namespace":"'
    b'"schemaURL":"https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",'
    b'"producer":"{"eventType":"START","eventType":"COMPLETE","eventTime":"20","run":{"runId":"'
    b'"},"job":{"namespace":"","name":"","facets":{'
)
_RAW_DEFLATE = -15


@dataclass(frozen=True)
class LoggedEvent:
    position: int
    organization: str
    received_at: datetime
    text: bytes
    """One line of JSON holds the event."""

    @property
    def event(self) -> dict[str, Any]:
        event: dict[str, Any] = from_json(self.text)
        return event


class NewEntry(NamedTuple):
    text: bytes
    at: int
    run: int | None


class EventView(BaseModel):
    received_at: datetime
    event: dict[str, Any]


def hold_log(session: Session) -> int:
    """Make other writers of lineage wait until this transaction ends. Return the last position."""
    query = sa.select(col(LogHead.position)).with_for_update()
    position = session.connection().scalar(query)
    if position is None:
        insert_if_absent(session, LogHead())
        position = session.connection().execute(query).scalar_one()
    return position


def append(session: Session, organization: str, entries: Sequence[NewEntry]) -> list[bool]:
    """Hold the log, add the events that it lacks, and tell of each whether it was new."""
    digests = [_digest(organization, each) for each in entries]
    position = hold_log(session)
    stored = select(LogEntry.digest).where(among(session, LogEntry.digest, digests))
    known, are_new = set(session.exec(stored)), []
    common = {"organization": organization, "received_at": now(), "format_version": FORMAT_VERSION}
    rows: list[dict[str, Any]] = []
    for (text, _, run), digest in zip(entries, digests, strict=True):
        are_new.append(digest not in known)
        if digest not in known:
            known.add(digest)
            position += 1
            own = {"position": position, "digest": digest, "run": run, "body": _packed(text)}
            rows.append(own | common)
    if rows:
        insert_absent(session, LogEntry, rows)
        session.connection().execute(sa.update(LogHead).values(position=position))
    return are_new


def rewrite(session: Session, organization: str, edit: Callable[[bytes], bytes]) -> int:
    """Return how many events have changed. Each keeps its digest, so the old one stays out."""
    count = 0
    for entry in whole_log(session, organization):
        if (text := edit(entry.text)) != entry.text:
            own = sa.update(LogEntry).filter_by(position=entry.position)
            session.connection().execute(own.values(body=_packed(text)))
            count += 1
    return count


def last_position(session: Session) -> int:
    return session.exec(select(LogHead.position)).first() or 0


def read_log(
    session: Session, after: int = 0, limit: int = 500, organization: str | None = None
) -> list[LoggedEvent]:
    """Return the next events. None can appear later at a position before the last of them."""
    query = select(LogEntry).where(LogEntry.position > after)
    if organization is not None:
        query = query.filter_by(organization=organization)
    return list(map(_logged, session.exec(query.order_by(col(LogEntry.position)).limit(limit))))


def whole_log(session: Session, organization: str | None = None) -> Iterator[LoggedEvent]:
    position = 0
    while some := read_log(session, position, organization=organization):
        yield from some
        position = some[-1].position


def list_events(session: Session, caller: Caller, paging: Paging) -> Page[EventView]:
    def view(entry: LogEntry) -> EventView:
        return EventView(received_at=entry.received_at, event=_logged(entry).event)

    query = visible_to(caller, select(LogEntry), LogEntry)
    return paging.of(session, query, [LogEntry.position], view)


def organizations_in_log(session: Session) -> list[str]:
    return sorted(session.exec(select(LogEntry.organization).distinct()))


def unpacked(body: str) -> bytes:
    return zlib.decompressobj(_RAW_DEFLATE, _USUAL_WORDS).decompress(base64.b64decode(body))


def _logged(entry: LogEntry) -> LoggedEvent:
    refuse_if_newer(entry.format_version, FORMAT_VERSION, "a lineage event")
    return LoggedEvent(entry.position, entry.organization, entry.received_at, unpacked(entry.body))


def _digest(organization: str, entry: NewEntry) -> str:
    """Hash an event, and put its second in front, so that the index grows at its end."""
    content = hashlib.sha256(f"{organization}\0".encode() + entry.text).hexdigest()
    return f"{entry.at // 10**6 % 2**32:08x}{content[:24]}"


def _packed(text: bytes) -> str:
    """Compress an event into text, which is what a backup holds."""
    packer = zlib.compressobj(1, wbits=_RAW_DEFLATE, memLevel=5, zdict=_USUAL_WORDS)
    return base64.b64encode(packer.compress(text) + packer.flush()).decode()
