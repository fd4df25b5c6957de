"""A set is read as a whole here: what stewards have said of it, its state and its feeds."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl
from sqlmodel import Session, col, select, update
from sqlmodel.sql.expression import SelectOfScalar

from fcd.errors import NotFoundError, Place, suggest
from fcd.rules.document import Node
from fcd.rules.match import MatchSettings, parse_match
from fcd.values.text import name_key
from fcd_manager.entities.storage import records
from fcd_manager.entities.storage.index import INDEXED_BY, FormIndex
from fcd_manager.entities.storage.terms import Reading, SetTerms
from fcd_manager.entities.tables import EntitySet, Member, SetState
from fcd_runtime.callers import Caller
from fcd_runtime.storage.database import changed


@dataclass(frozen=True)
class StoredSet:
    """A stored set reads from one session, and knows of no caller."""

    session: Session
    given: EntitySet
    state: SetState

    @classmethod
    def named(cls, session: Session, name: str) -> "StoredSet":
        if (given := session.get(EntitySet, name)) is None:
            raise NotFoundError(f"there is no entity set '{name}'")
        return cls(session, given, session.get_one(SetState, name))

    @property
    def name(self) -> str:
        return self.given.name

    @cached_property
    def feeds(self) -> list[str]:
        """Name the feeds whose records are in the set. Others' are gone at once for readers."""
        own = select(Member.feed).filter_by(entity_set=self.name, is_agreed=True)
        return list(self.session.exec(own.order_by(col(Member.feed))))

    @cached_property
    def terms(self) -> SetTerms:
        return SetTerms(self.state.terms)

    @cached_property
    def readings(self) -> dict[str, Reading]:
        return {feed: Reading(**self.state.readings.get(feed, {})) for feed in self.feeds}

    @property
    def brought(self) -> dict[str, str]:
        """Give the columns that today's feeds have brought, with their terms.

        A feed that has left keeps its columns, but even a name may have been another's to tell.
        """
        own = {column for reading in self.readings.values() for column in reading.sources}
        return {f"c{at}": name for at, name in enumerate(self.terms.names) if f"c{at}" in own}

    @cached_property
    def settings(self) -> MatchSettings:
        """Give the settings of the last full match, or else the given ones."""
        return settings_of(self.state.settings or self.given.match)

    @property
    def is_indexed(self) -> bool:
        return self.state.settings is not None and self.state.indexed_by == INDEXED_BY

    def index(self) -> FormIndex:
        return FormIndex(self.session, self.name, self.settings, self.state.page_bits)

    def terms_for(self, settings: MatchSettings) -> tuple[str, ...]:
        """Name the set's terms, and after them those that only the settings name so far."""
        known = set(map(name_key, self.terms.names))
        further = {name_key(n): n for n in names_in(settings) if name_key(n) not in known}
        return *self.terms.names, *further.values()

    def held(self, column: str, values: Collection[int]) -> pl.DataFrame:
        """Read the records that have one of these numbers or entities, the oldest first."""
        found = records.with_any(self.session, self.name, column, values)
        return found.filter(records.IS_HELD, pl.col("feed").is_in(self.feeds)).sort("number")


def find_set(session: Session, caller: Caller, name: str) -> StoredSet:
    """Find a set of the caller's organization. No other sees its entities."""
    found = session.get(EntitySet, name)
    if found is None or not caller.may_see(found.organization):
        known = [each.name for each in session.exec(visible_sets(caller))]
        raise NotFoundError(f"there is no entity set '{name}'{suggest(name, known)}")
    return StoredSet.named(session, name)


def visible_sets(caller: Caller) -> SelectOfScalar[EntitySet]:
    own = caller.organization
    return select(EntitySet).filter_by(organization=own) if own else select(EntitySet)


def settings_of(document: Any) -> MatchSettings:
    return parse_match(Node.of(document, Place("the set's settings"), "'match'"))


def names_in(settings: MatchSettings) -> Iterator[str]:
    named: Sequence[Any] = (*settings.terms, *settings.golden.choices)
    yield from (name for each in named for name in each.names)
    yield from filter(None, (*settings.ignore, settings.golden.recency_term))


def note(session: Session, name: str, **values: Any) -> None:
    """Set these columns of the set's state, which stays locked until the transaction ends."""
    changed(session, update(SetState).filter_by(entity_set=name).values(**values))


def ask_for_full_match(session: Session, name: str) -> None:
    note(session, name, edition=SetState.edition + 1)
