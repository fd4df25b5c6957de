"""Which edges hold at a time. Each takes two looks into an index, however many runs there were."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from sqlmodel import Session, col

from fcd.errors import FcdError
from fcd.values.written_times import moment_of
from fcd_120.lineage.tables import EdgeRow, Sighting
from fcd_runtime.storage.bulk import AmongNames
from fcd_runtime.storage.columns import microseconds

End = Literal["source", "job", "target"]

_NEVER, _EVER = -(2**62), 2**62


@dataclass(frozen=True)
class When:
    at: datetime | None = None
    """As events up to this time tell it. None takes all."""
    since: datetime | None = None
    """Also the edges that held at any time from this one on, and have been replaced."""

    def __post_init__(self) -> None:
        if self.at and self.since and self.since > self.at:
            raise FcdError("'since' is later than 'at'")

    @classmethod
    def of(cls, at: str | None, since: str | None = None) -> "When":
        """From what a user typed. A date is its day's end as `at`, and its start as `since`."""
        start = moment_of(since, is_start=True) if since else None
        return cls(moment_of(at) if at else None, start)

    @cached_property
    def until(self) -> int:
        return microseconds(self.at) if self.at else _EVER

    @cached_property
    def bounds(self) -> dict[str, int]:
        start = microseconds(self.since) if self.since else self.until
        return {"until": self.until, "start": start}


LATEST = When()


class Held(NamedTuple):
    kind: Any
    source: str | None
    job: str | None
    target: str | None
    expression: str | None
    transformations: str | None

    def without(self, end: str) -> "Held":
        return self._replace(source=None) if end == "source" else self._replace(target=None)


def edges_at(session: Session, end: End, nodes: Collection[str], when: When) -> Iterator[Held]:
    """Those with one of the nodes at that end. For `job`, only edges between data sets."""
    return map(Held._make, _by_end(end).rows(session, nodes, when.bounds))


def last_seen() -> sa.ScalarSelect[int]:
    """Of the edge in the enclosing query."""
    until = sa.bindparam("until", type_=sa.BigInteger)
    return _latest(Sighting.shape == EdgeRow.shape, Sighting.began <= until, Sighting.at <= until)


@cache
def _by_end(end: End) -> AmongNames:
    query = _holding().where(col(EdgeRow.kind) == "data") if end == "job" else _holding()
    return AmongNames(getattr(EdgeRow, end), query.where)


def _holding() -> sa.Select[Any]:
    start = sa.bindparam("start", type_=sa.BigInteger)
    in_force = _latest(Sighting.slot == EdgeRow.slot, Sighting.began <= start)
    holds = last_seen() >= sa.func.coalesce(in_force, sa.literal(_NEVER, sa.BigInteger))
    columns = (getattr(EdgeRow, name) for name in Held._fields)
    return sa.select(*columns).where(col(EdgeRow.slot).is_(None) | holds)


def _latest(*conditions: Any) -> sa.ScalarSelect[int]:
    began = col(Sighting.began)
    return sa.select(began).where(*conditions).order_by(began.desc()).limit(1).scalar_subquery()
