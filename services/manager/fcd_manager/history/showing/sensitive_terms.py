"""A stored record's value is sensitive if its own rules or today's say so."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import polars as pl
from cachetools import LRUCache, cached
from sqlmodel import Session, col, select

from fcd.errors import FcdError
from fcd.scoring.program import Program
from fcd.scoring.sensitive import slips_of
from fcd.tables.table import Shape
from fcd.values.text import name_key
from fcd_dictionary.rule_sets.rule_sets import active_version, rules_document
from fcd_manager.feeds import golden
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed, StoredMessage
from fcd_manager.history.checking.rescoring import Rescorer
from fcd_manager.history.storage.stored_rulings import filled_up
from fcd_manager.results.identity import SURPLUS_TERM, is_digest, is_keyed, key_sources
from fcd_runtime.bus.envelope import Envelope

Terms = frozenset[str]
"""The terms are spelled as `name_key` gives them."""


@dataclass(frozen=True)
class Sensitivity:
    """Sensitivity names the terms to mask. One that is sensitive now is masked in the past too."""

    terms: Terms = frozenset()
    covers_key: bool = False
    _programs: Sequence[Program] = ()

    @classmethod
    def of(
        cls,
        store: RecordStore,
        session: Session,
        feed: Feed,
        plan: str,
        shape: Shape,
        *further: Program,
    ) -> "Sensitivity":
        """Find what is sensitive in these columns, also by the `further` rules for them."""
        own = store.program_as_sent(plan, shape)
        programs = [own, *further]
        if _has_sensitive_terms(session, feed):
            with suppress(FcdError):  # today's rules may not fit these columns
                programs.append(Rescorer(store, session, feed).bound_plan(plan, shape).program)
        terms = frozenset(term for each in programs for term in _sensitive_terms(each, shape))
        terms |= set(map(name_key, golden.sensitive_terms(session, feed)))
        key = own.key if is_keyed(own.plan) else []
        covers_key = any(each.is_sensitive(term) for each in programs for term in key)
        return cls(terms, covers_key or not terms.isdisjoint(key_sources(own)), programs)

    @classmethod
    def of_feed(cls, store: RecordStore, session: Session, feed: Feed) -> "Sensitivity":
        """Find it from the feed's latest message, for keys that stand without their records."""
        own = select(StoredMessage.envelope).filter_by(feed=feed.name, request_id=None)
        latest = session.exec(own.order_by(col(StoredMessage.sequence).desc()).limit(1)).first()
        if latest is None:
            return cls()
        envelope = Envelope.from_json(latest)
        return cls.of(store, session, feed, envelope.plan, envelope.shape)

    def terms_in(self, records: pl.DataFrame) -> list[Terms]:
        """Name each record's sensitive terms, with those that such a value may have slipped to."""
        terms = self.terms | {SURPLUS_TERM} if self.terms else self.terms
        found = [terms] * records.height
        for program in (each for each in self._programs if each.sensitive):
            for name, is_slipped in _slipped_in(program, records).to_dict().items():
                for row in is_slipped.arg_true():
                    found[row] |= {name}
        return found

    def hidden(self, records: pl.DataFrame, terms: Iterable[str]) -> pl.Series:
        """Tell for each record whether `terms_in` names one of these terms."""
        names = set(map(name_key, terms))
        is_always = bool(self.terms) and not names.isdisjoint({*self.terms, SURPLUS_TERM})
        found = pl.repeat(is_always, records.height, eager=True)
        for program in (each for each in self._programs if each.sensitive and not is_always):
            for is_slipped in _slipped_in(program, records, frozenset(names)):
                found |= is_slipped
        return found

    def hides_key(self, key: str, terms: Terms) -> bool:
        """Tell whether to mask a key. A record's digest would give away a guessable value."""
        if self.covers_key or not terms:
            return self.covers_key
        return is_digest(key) or not terms.isdisjoint(key_sources(self._programs[0]))


def _slipped_in(program: Program, records: pl.DataFrame, only: Terms | None = None) -> pl.DataFrame:
    suspects = [each for each in program.shape.columns if each.key in slips_of(program).suspicions]
    columns = [each for each in suspects if only is None or name_key(each.name) in only]

    def build(frame: pl.LazyFrame) -> pl.LazyFrame:
        signs = slips_of(program).to_mask()
        return program.steps.select(frame, {name_key(c.name): signs[c.key] for c in columns})

    if not columns:
        return pl.DataFrame()
    return program.run(
        ("slipped", only), build, filled_up(records, program.shape)[list(program.shape.schema)]
    )


def _sensitive_terms(program: Program, shape: Shape) -> set[str]:
    terms = {name_key(each.name) for each in shape.columns if each.key in program.sensitive}
    for side in program.sides:  # a fix may add a term that was no column
        labels = (side.scope.naming.label(each.text()) for each in side.party.rules.sensitive)
        terms.update(map(name_key, labels))
    return terms


def _has_sensitive_terms(session: Session, feed: Feed) -> bool:
    """Tell whether today's rules declare any, which is far quicker than binding them."""
    owner, name = feed.organization, feed.rule_set
    return bool(name and _declares(session, owner, name, active_version(session, owner, name)))


# A version never changes. The engine tells apart the installations of one process.
@cached(LRUCache(256), lambda session, *version: (session.bind, *version), threading.Lock())
def _declares(session: Session, owner: str, name: str, version: int) -> bool:
    return "sensitive" in rules_document(session, owner, name, version)
