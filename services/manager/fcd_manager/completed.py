"""The queue of messages that have ended, for FCD.120.

A message enters it in the transaction that ends the message, and leaves it in the one in which
FCD.120 stores it. So each is told exactly once, whatever crashes and however many managers
there are.
"""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlmodel import Session, col, delete, select

from fcd.bus.completed import FORMAT_VERSION, Completed, Passage
from fcd.bus.envelope import Envelope
from fcd.bus.forms import Form
from fcd.errors import DamagedError
from fcd.messages.model import ProvenanceEvent
from fcd.scoring.tally import mean_level
from fcd.storage.bulk import among, insert_all
from fcd.storage.database import changed
from fcd_manager.context import Context
from fcd_manager.results.stored_results import Layout, Levels, Side
from fcd_manager.tables import Delivery, Feed, StoredMessage, Untold, new_id

DELIVERIES = select(Delivery.id, Delivery.state).subquery("delivered")
"""By a message's id, what its receiver has done with it. For FCD.120's queries to join."""

_AT_ONCE = 1000
_FIELDS = (
    *("id", "feed", "records", "accepted_at", "finished_at"),
    *("rule_set", "rule_version", "revised_by", "intake", "result"),
)

_log = logging.getLogger("fcd.manager")


@dataclass(frozen=True)
class _Summary:
    """A stored result without its records, which would take longer to read than all the rest."""

    layout: str
    sha256: str
    counts: tuple[int, ...]
    completeness: Levels
    accuracy: Levels
    broken: dict[str, str]
    provenance: tuple[ProvenanceEvent, ...]


_SUMMARY = TypeAdapter(_Summary)


def queue(session: Session, message_ids: Collection[str]) -> None:
    insert_all(session, Untold, [{"message_id": each} for each in message_ids], {})


def hand_over(context: Context) -> None:
    """Tell of every message that was accepted by now and has ended."""
    waiting = select(Untold.message_id).where(Untold.message_id < new_id())
    oldest = waiting.order_by(Untold.message_id).limit(_AT_ONCE)
    columns = [getattr(StoredMessage, name) for name in _FIELDS]
    while True:
        with context.database.read() as session:
            if not (ids := session.exec(oldest).all()):
                return
            theirs = sa.select(*columns).where(among(session, StoredMessage.id, ids))
            rows = session.connection().execute(theirs).all()
            ended = {row.id: _completed(context, session, row) for row in rows}
        # If a power cut undoes this, they are in the queue again.
        with context.database.write(durable=False) as session:
            if taken := _take(session, ids):
                context.lineage.record(session, [ended[each] for each in taken])


def _take(session: Session, ids: Sequence[str]) -> Sequence[str]:
    """Those that no other process has taken meanwhile."""
    theirs = among(session, Untold.message_id, ids)
    still_there = select(Untold.message_id).where(theirs).order_by(col(Untold.message_id))
    taken = session.exec(still_there.with_for_update()).all()
    changed(session, delete(Untold).where(theirs))
    return taken


def _completed(context: Context, session: Session, row: sa.Row[Any]) -> Completed:
    result = _SUMMARY.validate_json(row.result) if row.result else None
    layout, is_release = result.layout if result else None, row.revised_by is not None
    key = ("passage", row.feed, layout, row.rule_set, row.rule_version, is_release)
    passage = context.memo.get(key, partial(_passage, context, session, row.id, layout))
    times = row.accepted_at, row.finished_at
    if result is None:
        (sent,) = Envelope.from_json(session.get_one(StoredMessage, row.id).envelope).messages
        failed = Completed(row.id, passage, *times, True, sent.sha256, (row.records, 0))
        return failed._replace(**_sources(row, sent.provenance))
    return Completed(
        row.id,
        passage,
        *times,
        False,
        result.sha256,
        result.counts[: len(passage.form.counters)],
        _mean(result.completeness),
        _mean(result.accuracy),
        sum(records for _, records in result.accuracy),
        tuple(result.broken),
        **_sources(row, result.provenance),
    )


def _mean(levels: Levels) -> float | None:
    return levels[0][0] if len(levels) == 1 else mean_level(Counter(dict(levels)))


def _sources(row: sa.Row[Any], provenance: Sequence[ProvenanceEvent]) -> dict[str, Any]:
    """Only the last step before this exchange counts; the earlier ones are that step's lineage."""
    name = row.intake.get("location") or row.intake["input"]
    locations = [name] if "/" in name else []
    origins: list[str] = []
    for event in reversed(provenance):
        if event.source is None or event.source == row.id:
            continue
        if event.event_type in ("encode", "decode", "correct"):
            origins.append(event.source)
            break
        locations.append(event.source)
    return {"locations": tuple(locations), "origins": tuple(origins)}


def _passage(context: Context, session: Session, message_id: str, digest: str | None) -> Passage:
    message = session.get_one(StoredMessage, message_id)
    envelope, feed = Envelope.from_json(message.envelope), session.get_one(Feed, message.feed)
    bare = Passage(
        context.lineage.namespace,
        feed.name,
        feed.organization,
        envelope.sender,
        envelope.receiver,
        feed.withhold,
        message.revised_by is not None,
        message.rule_set,
        message.rule_version,
        envelope.engine,
        format_version=FORMAT_VERSION,
    )
    if digest is None:
        return bare
    try:
        layout = Layout.load(context.workshop.blobs, digest)
        program = context.program(envelope.plan, envelope.shape)
    except DamagedError as error:  # or every later message would wait behind it for good
        _log.error("lineage lacks its columns", extra={"feed": feed.name, "cause": str(error)})
        return bare
    form = Form.of(program, layout.sides[Side.RECEIVER].columns)
    form = replace(form, counters=layout.counters)
    return replace(bare, withhold=layout.withhold, services=layout.services, form=form)
