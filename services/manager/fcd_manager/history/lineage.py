"""The lineage follower tells FCD.120 of the entries of the feeds' logs.

The cursors move in the transaction in which FCD.120 stores the entries. So each is told exactly
once, whatever crashes and however many managers there are.
"""

import logging
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlmodel import Session, SQLModel, col, select

from fcd.caches import cached_by_width
from fcd.errors import DamagedError
from fcd.messages.model import ProvenanceEvent
from fcd.scoring.tally import mean_level
from fcd_manager.alerts.alerts import AlertKind, raise_alert
from fcd_manager.feeds import log
from fcd_manager.feeds.log import Follower, Span
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Delivery, DeliveryState, Feed, StoredMessage
from fcd_manager.results.stored_results import Levels, ResultLayout, ResultSide
from fcd_runtime.attempts import ATTEMPTS, CrashedError
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.exchanges import FORMAT_VERSION, ColumnMapping, EndedExchange, ExchangeSetup
from fcd_runtime.runner import FollowerJob
from fcd_runtime.storage.database import Database

# What a steward did after a rejection is not the receiver's answer.
_ANSWER = sa.case(
    (
        col(Delivery.state).in_([DeliveryState.REPLACED.value, DeliveryState.DISMISSED.value]),
        DeliveryState.REJECTED.value,
    ),
    else_=Delivery.state,
)
DELIVERIES = select(Delivery.id, _ANSWER.label("state")).subquery("delivered")
"""FCD.120's queries join this to learn, by a message's id, what its receiver has done with it."""

_DUE = log.with_ended_entry(Follower.LINEAGE)
_MOST_RECORDS = 2**63  # none of them is read
_FIELDS = (
    *("id", "sequence", "feed", "records", "accepted_at", "finished_at"),
    *("rule_set", "rule_version", "revised_by", "intake", "result"),
)

_log = logging.getLogger("fcd.manager")


@dataclass(frozen=True)
class LineageService:
    """The lineage service is the functions through which alone the manager calls FCD.120."""

    namespace: str
    """This installation's jobs and data sets have this namespace in OpenLineage."""
    record: Callable[[Session, Sequence[EndedExchange]], None]
    mask_names: Callable[
        [Database, str, Callable[[str, str], str], Sequence[Mapping[str, str]]],
        Sequence[type[SQLModel]],
    ]
    """This function renames a feed's source files and columns, and tells which tables had them."""


@dataclass(frozen=True)
class _ResultSummary:
    """A summary leaves out a stored result's records, which take longest to read."""

    layout: str
    sha256: str
    counts: tuple[int, ...]
    completeness: Levels
    accuracy: Levels
    broken: dict[str, str]
    provenance: tuple[ProvenanceEvent, ...]


_SUMMARY = TypeAdapter(_ResultSummary)


def job(database: Database, store: RecordStore, lineage: LineageService) -> FollowerJob:
    is_due = _DUE.limit(1).scalar_subquery().is_not(None)
    due = sa.select(sa.literal(log.ALL_FEEDS)).where(is_due)
    return FollowerJob(
        Follower.LINEAGE, due, lambda _feed: hand_over(database, store, lineage), can_wait=True
    )


def hand_over(database: Database, store: RecordStore, lineage: LineageService) -> None:
    """Tell of every entry that was accepted by now, as far as each feed's have ended."""
    with database.read() as session:
        feeds = session.scalars(_DUE).all()
        heads = {feed: log.tip_of(session, feed).head for feed in feeds}
    is_behind = bool(heads)
    while is_behind:
        is_behind = log.until_done(partial(_tell_some, database, store, lineage, heads))


def _tell_some(
    database: Database, store: RecordStore, lineage: LineageService, heads: Mapping[str, int]
) -> bool:
    with database.read() as session:
        by_feed = _next_entries(session, heads)
    if ATTEMPTS.has_suspect(Follower.LINEAGE, (row.id for own in by_feed for row in own)):
        by_feed = [min(by_feed, key=lambda own: own[0].id)[:1]]
    if not (rows := sorted((row for own in by_feed for row in own), key=lambda row: row.id)):
        return False
    try:
        with ATTEMPTS.at(Follower.LINEAGE, [row.id for row in rows]):
            with database.read() as session:
                ended = [_completed(store, lineage, session, row) for row in rows]
            # If a power cut undoes this, the cursors go back with it.
            with database.write(durable=False) as session:
                _advance(session, by_feed)
                lineage.record(session, ended)
    except CrashedError as error:  # or every later message would wait behind it for good
        with database.write() as session:
            _advance(session, by_feed)
            feed, text = session.get_one(Feed, rows[0].feed), "a message is missing from lineage"
            raise_alert(session, feed, AlertKind.UNRECORDED, rows[0].id, f"{text}: {error}")
    return True


def _advance(session: Session, by_feed: Sequence[Sequence[sa.Row[Any]]]) -> None:
    for own in by_feed:
        span = Span(own[0].feed, own[0].sequence - 1, own[-1].sequence)
        log.advance(session, Follower.LINEAGE, span)


def _next_entries(session: Session, heads: Mapping[str, int]) -> list[list[sa.Row[Any]]]:
    """Read each feed's next entries. None runs ahead of another's backlog, which may feed it."""
    found, latest = [], []
    for feed, head in sorted(heads.items()):
        rest = Span(feed, log.position(session, feed, Follower.LINEAGE), head)
        rows = log.read(session, log.next_ended(session, rest, _MOST_RECORDS), _FIELDS)
        found.append(rows)
        if len(rows) == log.MOST_ENTRIES:
            latest.append(max(row.id for row in rows))
    until = min(latest, default=None)
    by_then = (list(takewhile(lambda row: not until or row.id <= until, rows)) for rows in found)
    return list(filter(None, by_then))


def _completed(
    store: RecordStore, lineage: LineageService, session: Session, row: sa.Row[Any]
) -> EndedExchange:
    result = _SUMMARY.validate_json(row.result) if row.result else None
    setup = _setup_of(store, lineage.namespace, session, row, result.layout if result else None)
    times = row.accepted_at, row.finished_at
    if result is None:
        (sent,) = Envelope.from_json(session.get_one(StoredMessage, row.id).envelope).messages
        failed = EndedExchange(row.id, setup, *times, True, sent.sha256, (row.records, 0))
        return failed._replace(**_sources(row, sent.provenance))
    return EndedExchange(
        row.id,
        setup,
        *times,
        False,
        result.sha256,
        result.counts[: len(setup.form.counters)],
        _mean(result.completeness),
        _mean(result.accuracy),
        sum(records for _, records in result.accuracy),
        tuple(result.broken),
        **_sources(row, result.provenance),
    )


def _mean(levels: Levels) -> float | None:
    return levels[0][0] if len(levels) == 1 else mean_level(Counter(dict(levels)))


def _sources(row: sa.Row[Any], provenance: Sequence[ProvenanceEvent]) -> dict[str, Any]:
    """Name the last step before this exchange. The earlier ones are that step's lineage."""
    name = row.intake.get("location") or row.intake["input"]
    locations = [name] if "/" in name else []
    origins: list[str] = [*row.intake.get("origins", ())]  # those of a golden feed
    for event in reversed(provenance):
        if event.source is None or event.source == row.id:
            continue
        if event.event_type in ("encode", "clean", "decode", "correct"):
            origins.append(event.source)
            break
        locations.append(event.source)
    return {"locations": tuple(locations), "origins": tuple(origins)}


def _alike(row: sa.Row[Any]) -> tuple[Hashable, ...]:
    return row.feed, row.rule_set, row.rule_version, row.revised_by is None


@cached_by_width(
    lambda setup: len(setup.form.fields),
    key=lambda store, namespace, _, row, digest: (store, namespace, digest, *_alike(row)),
)
def _setup_of(
    store: RecordStore, namespace: str, session: Session, row: sa.Row[Any], digest: str | None
) -> ExchangeSetup:
    """Describe what the entry shares with all that are `_alike` and have this layout."""
    message = session.get_one(StoredMessage, row.id)
    envelope, feed = Envelope.from_json(message.envelope), session.get_one(Feed, message.feed)
    bare = ExchangeSetup(
        namespace,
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
        layout = ResultLayout.load(store.blobs, digest)
        program = store.program_as_sent(envelope.plan, envelope.shape)
    except DamagedError as error:  # or every later message would wait behind it for good
        _log.error("lineage lacks its columns", extra={"feed": feed.name, "cause": str(error)})
        return bare
    form = ColumnMapping.of(program, layout.sides[ResultSide.RECEIVER].columns)
    form = replace(form, counters=layout.counters)
    return replace(bare, withhold=layout.withhold, services=layout.services, form=form)
