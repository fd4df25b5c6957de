"""Every key and value of a set passes through here on its way to a reader.

A term is masked in all the set's records if it is sensitive in any of its feeds, or an equal value
of another feed would give it away.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import polars as pl

from fcd.matching.evidence import Evidence
from fcd.scoring.sensitive import MASK
from fcd.values.text import name_key
from fcd_manager.entities.showing.views import (
    EntityDecisionView,
    EvidenceView,
    KeyView,
    RecordView,
    Values,
)
from fcd_manager.entities.storage.golden import golden_values
from fcd_manager.entities.storage.stored_sets import StoredSet, find_set
from fcd_manager.entities.tables import EntityDecision
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.showing.sensitive_terms import Sensitivity
from fcd_manager.results.identity import is_digest
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage import audit
from fcd_runtime.storage.columns import moment_at
from fcd_runtime.storage.database import Database

Row = dict[str, Any]


class SetMasking:
    """A masking shows one set to one caller. `shown_to` makes and audits it."""

    def __init__(self, store: RecordStore, stored: StoredSet, *, reveals: bool) -> None:
        self._store, self.stored, self.reveals = store, stored, reveals
        self.disclosed: set[int] = set()
        """Something sensitive was shown of these records."""

    @cached_property
    def _brought(self) -> dict[str, str]:
        return self.stored.brought

    @cached_property
    def _todays(self) -> dict[str, Sensitivity]:
        session = self.stored.session
        feeds = (session.get_one(Feed, name) for name in self.stored.feeds)
        return {feed.name: Sensitivity.of_feed(self._store, session, feed) for feed in feeds}

    @cached_property
    def sensitive(self) -> set[str]:
        """Name the columns whose values are sensitive in every record."""
        found = set()
        for feed, reading in self.stored.readings.items():
            terms = {*reading.sensitive, *self._todays[feed].terms}
            found |= {column for column, own in reading.sources.items() if terms.intersection(own)}
        return found

    def has_sensitive_key(self, feed: str) -> bool:
        reading = self.stored.readings[feed]
        is_covered = reading.has_sensitive_key or self._todays[feed].covers_key
        return is_covered or not self.sensitive.isdisjoint(reading.key)

    def key(self, row: Row) -> KeyView:
        slipped = (row["slipped"] or "").split()
        is_sensitive = self.has_sensitive_key(row["feed"]) or bool(
            (self.sensitive and is_digest(row["key"]))
            or set(slipped).intersection(self.stored.readings[row["feed"]].key)
        )
        return KeyView.model_validate(
            row | {"key": self._shown(row["key"], row["number"], is_sensitive)}
        )

    def record(self, row: Row) -> RecordView:
        content = json.loads(row["content"])
        values = {
            name: self._value(content.get(column), column, row)
            for column, name in self._brought.items()
        }
        return RecordView(**vars(self.key(row)), at=moment_at(row["at"]), values=values)

    def records(self, rows: pl.DataFrame) -> list[RecordView]:
        """Show one entity's records. What has slipped in one is masked in all, as they agree."""
        slipped = " ".join(rows["slipped"].drop_nulls())
        return [self.record(row | {"slipped": slipped}) for row in rows.to_dicts()]

    def evidence(self, evidence: list[Evidence], *rows: Row) -> list[EvidenceView]:
        """Leave out how a slipped value compares with the other record's, which may be seen."""
        columns = (each for row in rows for each in (row["slipped"] or "").split())
        names = self.stored.terms.names
        hidden = set() if self.reveals else {name_key(names[int(each[1:])]) for each in columns}
        return [EvidenceView.of(e) for e in evidence if hidden.isdisjoint(map(name_key, e.terms))]

    def golden(self, rows: pl.DataFrame) -> dict[int, Values]:
        """Give whole entities' golden values. What has slipped in one record is masked here too."""
        facts: dict[int, Row] = {}
        for entity, number, slipped in rows["entity", "number", "slipped"].rows():
            own = facts.setdefault(entity, {"number": number, "slipped": ""})
            own["slipped"] += f" {slipped}" if slipped else ""
        names = [(int(column[1:]), name) for column, name in self._brought.items()]
        return {
            entity: {name: self._value(values[at], f"c{at}", facts[entity]) for at, name in names}
            for entity, values in golden_values(self.stored, rows).items()
        }

    def decision(self, decision: EntityDecision) -> EntityDecisionView:
        term = value = None
        if decision.term is not None:
            term = self.stored.terms.names[decision.term]
            # Without its record, nothing tells whether the value may still be shown.
            for row in self.stored.held("number", [decision.record]).to_dicts():
                value = self._value(decision.value, f"c{decision.term}", row)
        is_applied = decision.turn <= self.stored.state.matched_turn
        own = {"term": term, "value": value, "is_applied": is_applied}
        return EntityDecisionView.model_validate(decision.model_dump() | own)

    def _value(self, value: str | None, column: str, row: Row) -> str | None:
        is_sensitive = column in self.sensitive or column in (row["slipped"] or "").split()
        return value and self._shown(value, row["number"], is_sensitive)

    def _shown(self, text: str, number: int, is_sensitive: bool) -> str:
        if is_sensitive and self.reveals:
            self.disclosed.add(number)
        return MASK if is_sensitive and not self.reveals else text


@contextmanager
def shown_to(
    database: Database, store: RecordStore, caller: Caller, name: str, *, reveal: bool = False
) -> Iterator[SetMasking]:
    """Read one state of a set for the caller, and audit what is revealed to a steward."""
    with database.snapshot() as session:
        stored = find_set(session, caller, name)
        masking = SetMasking(store, stored, reveals=reveal and caller.right >= Right.STEWARD)
        yield masking
    if masking.disclosed:
        with database.used_by(caller).write() as session:
            told = {"records": sorted(masking.disclosed)}
            audit.note(
                session, audit.AuditChange(stored.given.audited_as(session), "revealed", after=told)
            )
