"""A feed's levels summed up by the day or the hour, for charts."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, fields
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlmodel import Session, col, func, select

from fcd.errors import DamagedError
from fcd.rules.model import Severity
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed, StoredMessage
from fcd_manager.history.tables import Level
from fcd_runtime.bus.envelope import Envelope

_LEVELS_FOR_CHECKS = 100


@dataclass(frozen=True)
class Sums:
    messages: int = 0
    records: int = 0
    passed: int = 0
    completeness_sum: float = 0
    accuracy_sum: float = 0
    with_accuracy: int = 0

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def completeness(self) -> float | None:
        return self.completeness_sum / self.records if self.records else None

    @property
    def accuracy(self) -> float | None:
        return self.accuracy_sum / self.with_accuracy if self.with_accuracy else None


class RuleChange(NamedTuple):
    """The first message that met other rules than the one before it."""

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
) -> dict[datetime, Sums]:
    """By the start of each day or hour, in UTC, that had a message."""
    times: list[Any] = [func.date(Level.first_at)]
    times += [sa.extract("hour", col(Level.first_at))] if by_hour else []
    sums = (func.sum(getattr(Level, each.name)) for each in fields(Sums))
    query = sa.select(*times, *sums).where(*_since(feed, since)).group_by(*times)
    found = {}
    for row in session.connection().execute(query):
        day = datetime.fromisoformat(str(row[0])).replace(tzinfo=UTC)
        start = day + timedelta(hours=int(row[1]) if by_hour else 0)
        messages, records, passed, completeness, accuracy, with_accuracy = row[len(times) :]
        counts = int(messages), int(records), int(passed)
        found[start] = Sums(*counts, completeness, accuracy, int(with_accuracy))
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
    """In the newest levels that were measured under the present rules."""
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
