"""A feed's levels and volume are stored for each message, watched, and summed up over time."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel
from sqlmodel import Session, col, func, select

from fcd.errors import DamagedError, count_of
from fcd.rules.model import Severity
from fcd.tables.table import PASSED
from fcd.values.departures import UsualRange
from fcd_manager.alerts.alerts import AlertKind, raise_alert
from fcd_manager.feeds.feeds import find_feed
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed, MessageState, StoredMessage
from fcd_manager.history.storage.log_entries import EndedMessage, layout_of
from fcd_manager.history.tables import Level, LevelSums
from fcd_manager.results.stored_results import ResultLayout, ResultSide
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.callers import Caller
from fcd_runtime.storage.pages import Page, Paging

_FEW_RECORDS = 20
"""A message with fewer says little by itself, and is summed up with the others of its hour."""
_HISTORY, _LEVELS_FOR_CHECKS = 30, 100
_LEAST_POINTS, _LEAST_SHARE_OF_SNAPSHOT, _LEAST_SHARE_OF_DELTA = 5, 0.2, 0.5


class Turnover(NamedTuple):
    """Turnover is how many of a feed's records came, changed and went."""

    added: int = 0
    changed: int = 0
    vanished: int = 0


class LevelView(BaseModel):
    message_id: str
    first_at: datetime
    last_at: datetime
    is_rejected: bool
    rule_set: str | None
    rule_version: int | None
    messages: int
    records: int
    passed: int
    completeness: float | None
    accuracy: float | None
    failed: dict[str, int]
    """Each check has here the number of records that failed it."""
    added: int
    changed: int
    vanished: int


def list_levels(session: Session, caller: Caller, feed: str, paging: Paging) -> Page[LevelView]:
    """List a feed's levels, the newest first."""
    view = partial(LevelView.model_validate, from_attributes=True)
    query = select(Level).filter_by(feed=find_feed(session, caller, feed).name)
    return paging.of(session, query, [Level.message_id], view, descending=True)


def last_snapshot(session: Session, feed: str, until: datetime | None = None) -> Level | None:
    taken = select(Level).filter_by(feed=feed, is_snapshot=True, is_rejected=False)
    taken = taken.where(Level.first_at <= until) if until else taken
    return session.exec(taken.order_by(col(Level.message_id).desc()).limit(1)).first()


def add_levels(
    store: RecordStore,
    session: Session,
    feed: Feed,
    run: Sequence[EndedMessage],
    turnover: Turnover,
) -> None:
    """Add a run of messages that share their rules, and raise an alert for what is unusual."""
    first = run[0]
    if first.state == MessageState.FAILED:
        raise_alert(session, feed, AlertKind.REJECTED, first.id, "a message failed in FCD")
        return
    if broken := first.result.broken:
        text = f"a data set was rejected: {'; '.join(broken.values())}"
        raise_alert(session, feed, AlertKind.REJECTED, first.id, text)
    newest = select(Level).filter_by(feed=feed.name).order_by(col(Level.message_id).desc())
    levels = list(reversed(session.exec(newest.limit(_HISTORY)).all()))
    sizes = UsualRange.of([each.records / each.messages for each in levels if not each.is_rejected])
    start = len(levels)
    sums: dict[int, list[EndedMessage]] = {}
    for message in run:
        if not (levels and _joins(message, levels[-1], sums.get(len(levels) - 1, []))):
            levels.append(_new_level(feed, message))
        sums.setdefault(len(levels) - 1, []).append(message)
        _watch_volume(session, feed, message, sizes)
    for index, messages in sums.items():
        _add_to(levels[index], layout_of(store, first), messages)
        _watch_levels(session, feed, levels[index], levels[:index])
    for name, count in turnover._asdict().items():
        setattr(levels[-1], name, getattr(levels[-1], name) + count)
    session.add_all(levels[start:])


def _joins(message: EndedMessage, level: Level, joined: Sequence[EndedMessage]) -> bool:
    is_apart = message.is_snapshot or level.is_snapshot or message.records >= _FEW_RECORDS
    records = level.records / level.messages if level.messages else joined[0].records
    kind = (message.rule_set, message.rule_version, not message.has_verdicts)
    return (
        not is_apart
        and records < _FEW_RECORDS
        and kind == (level.rule_set, level.rule_version, level.is_rejected)
        and message.accepted_at - level.first_at < timedelta(hours=1)
    )


def _new_level(feed: Feed, message: EndedMessage) -> Level:
    return Level(
        feed=feed.name,
        message_id=message.id,
        first_at=message.accepted_at,
        last_at=message.accepted_at,
        is_snapshot=message.is_snapshot,
        is_rejected=not message.has_verdicts,
        rule_set=message.rule_set,
        rule_version=message.rule_version,
    )


def _add_to(level: Level, layout: ResultLayout, messages: Sequence[EndedMessage]) -> None:
    results = [message.result for message in messages]
    sums = map(sum, zip(*(result.counts for result in results), strict=True))
    counts = dict(zip(layout.counters, sums, strict=True))
    checks = [check.id for check in layout.sides[ResultSide.SENDER].outline.checks]
    failed = Counter({each: counts[f"applied {each}"] - counts[f"right {each}"] for each in checks})
    accuracy = [pair for result in results for pair in result.accuracy]
    level.last_at = max(level.last_at, messages[-1].accepted_at)
    level.messages += len(messages)
    level.records += counts["records"]
    level.passed += counts[PASSED]
    level.completeness_sum += sum(x * n for result in results for x, n in result.completeness)
    level.accuracy_sum += sum(figure * records for figure, records in accuracy)
    level.with_accuracy += sum(records for _, records in accuracy)
    level.failed = dict(Counter(level.failed) + failed)


def _watch_volume(
    session: Session, feed: Feed, message: EndedMessage, usual: UsualRange | None
) -> None:
    if usual is None or not message.has_verdicts:
        return
    least = max(usual.middle * _LEAST_SHARE_OF_DELTA, _FEW_RECORDS)
    if message.is_snapshot:
        least = max(usual.middle * _LEAST_SHARE_OF_SNAPSHOT, 2)
    if usual.is_left_by(message.records, least):
        text = f"{count_of(message.records, 'record')} came; about {usual.middle:,.0f} are usual"
        raise_alert(session, feed, AlertKind.VOLUME, message.id, text)


def _watch_levels(session: Session, feed: Feed, level: Level, earlier: Sequence[Level]) -> None:
    def counts(each: Level) -> bool:
        return not each.is_rejected and (each.is_snapshot or each.records >= _FEW_RECORDS)

    departures = []
    for name in ("completeness", "accuracy") if counts(level) else ():
        history = [getattr(each, name) for each in earlier[-_HISTORY:] if counts(each)]
        usual = UsualRange.of([each for each in history if each is not None])
        figure = getattr(level, name)
        # In a short list, one record is many points.
        least = max(_LEAST_POINTS, 100 / max(level.records, 1))
        if usual and figure is not None and usual.is_left_by(figure, least):
            departures.append(f"{name} is {figure:.1f}; about {usual.middle:.1f} is usual")
    if departures:
        raise_alert(session, feed, AlertKind.LEVEL, level.message_id, ". ".join(departures))


class RuleChange(NamedTuple):
    """A rule change is a time at which a message met other rules than the one before it."""

    at: datetime
    rule_set: str | None
    version: int | None


class FailingCheck(NamedTuple):
    feed: str
    check: str
    failed: int
    records: int
    only_warns: bool


def sums_over_time(
    session: Session, feed: Feed, since: datetime, *, by_hour: bool
) -> dict[datetime, LevelSums]:
    """Sum up the levels by the start of each day or hour, in UTC, that had a message."""
    times: list[Any] = [func.date(Level.first_at)]
    times += [sa.extract("hour", col(Level.first_at))] if by_hour else []
    sums = (func.sum(getattr(Level, name)).label(name) for name in LevelSums.model_fields)
    query = sa.select(*times, *sums).where(*_since(feed, since)).group_by(*times)
    found = {}
    for row in session.connection().execute(query):
        day = datetime.fromisoformat(str(row[0])).replace(tzinfo=UTC)
        start = day + timedelta(hours=int(row[1]) if by_hour else 0)
        found[start] = LevelSums.model_validate(row, from_attributes=True)
    return dict(sorted(found.items()))


def rule_changes(session: Session, feed: Feed, since: datetime) -> list[RuleChange]:
    rules = sa.select(col(Level.first_at), col(Level.rule_set), col(Level.rule_version))
    before = rules.where(col(Level.feed) == feed.name, col(Level.first_at) < since)
    last = session.execute(before.order_by(col(Level.first_at).desc()).limit(1)).first()
    changes: list[RuleChange] = []
    # Each query skips to the next change, so a busy feed's levels are never all fetched.
    while True:
        following = rules.where(*_since(feed, max(since, last.first_at) if last else since))
        if last:
            differs = sa.or_(
                col(Level.rule_set).is_distinct_from(last.rule_set),
                col(Level.rule_version).is_distinct_from(last.rule_version),
            )
            following = following.where(col(Level.first_at) > last.first_at, differs)
        found = session.execute(following.order_by(col(Level.first_at)).limit(1)).first()
        if found is None:
            return changes
        changes += [RuleChange(*found)] if last else []
        last = found


def failing_checks(
    store: RecordStore, session: Session, feed: Feed, since: datetime
) -> list[FailingCheck]:
    """Count the failures in the newest levels that were measured under the present rules."""
    newest = select(Level).where(*_since(feed, since)).order_by(col(Level.first_at).desc())
    levels = session.exec(newest.limit(_LEVELS_FOR_CHECKS)).all()
    rules = [(level.rule_set, level.rule_version) for level in levels]
    present = [level for level, each in zip(levels, rules, strict=True) if each == rules[0]]
    failed = sum((Counter(level.failed) for level in present), Counter[str]())
    records = sum(level.records for level in present)
    warnings = _warnings_among(store, session, present)
    return [
        FailingCheck(feed.name, check, count, records, check in warnings)
        for check, count in failed.items()
    ]


def _warnings_among(store: RecordStore, session: Session, levels: Sequence[Level]) -> set[str]:
    """Find the failed checks that only warn, in the rules of the messages that failed them."""
    severities: dict[str, str | None] = {}
    for level in levels:
        if level.failed.keys() <= severities.keys():
            continue
        stored = select(StoredMessage.envelope).filter_by(id=level.message_id)
        if text := session.exec(stored).first():
            with suppress(DamagedError):
                envelope = Envelope.from_json(text)
                checks = store.program_as_sent(envelope.plan, envelope.shape).checks
                severities = {check.id: check.severity for check in checks} | severities
        severities = dict.fromkeys(level.failed) | severities
    return {check for check, severity in severities.items() if severity == Severity.WARN}


def _since(feed: Feed, since: datetime) -> tuple[sa.ColumnElement[bool], ...]:
    return col(Level.feed) == feed.name, col(Level.first_at) >= since
