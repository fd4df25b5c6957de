"""Two vocabularies are compared: which concepts both name, and which only one does."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from fcd_dictionary.terms.tables import Concept, Term
from fcd_dictionary.terms.terms import TermView, best_first
from fcd_dictionary.terms.vocabularies import find_vocabulary
from fcd_runtime.callers import Caller
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.pages import Page, Paging


class Shown(StrEnum):
    """A comparison shows all concepts, or only those that one side or either side lacks."""

    ALL = "all"
    GAPS = "gaps"
    ONLY_LEFT = "only-left"
    ONLY_RIGHT = "only-right"


class Pair(BaseModel):
    """A pair is an active concept with its active terms on each side, the preferred ones first."""

    identifier: str
    left: list[TermView] = []
    right: list[TermView] = []


class Coverage(BaseModel):
    only_left: int
    only_right: int

    def worth_reading(self, shown: Shown) -> Shown | None:
        """Leave out a side without gaps, since looking there would read both vocabularies whole."""
        if shown is Shown.ALL:
            return shown
        counts = {Shown.ONLY_LEFT: self.only_left, Shown.ONLY_RIGHT: self.only_right}
        sides = [side for side, count in counts.items() if count and shown in (side, Shown.GAPS)]
        return shown if len(sides) > 1 else next(iter(sides), None)


def side_by_side(
    session: Session, caller: Caller, left: str, right: str, shown: Shown, paging: Paging
) -> Page[Pair]:
    for name in (left, right):
        find_vocabulary(session, caller, name)

    def concepts_after(start: Sequence[Any] | None) -> list[tuple[str]]:
        after = start[0] if start else ""
        only_left = _lacking(session, left, right, after)
        only_right = _lacking(session, right, left, after)
        parts: dict[Shown, list[Any]] = {
            Shown.ALL: [_in_use(name, after).distinct() for name in (left, right)],
            Shown.GAPS: [only_left, only_right],
            Shown.ONLY_LEFT: [only_left],
            Shown.ONLY_RIGHT: [only_right],
        }
        # Each part is in order and cut short, so that the database can merge two indexes.
        firsts = [part.order_by("identifier").limit(paging.limit + 1) for part in parts[shown]]
        together = sa.union_all(*(each.subquery().select() for each in firsts)).subquery()
        found = session.exec(select(together.c.identifier).distinct().order_by("identifier"))
        return [(identifier,) for identifier in found]

    page = paging.of_walk([str], concepts_after)
    pairs = {identifier: Pair(identifier=identifier) for (identifier,) in page.items}
    terms = session.exec(select(Term).where(among(session, Term.identifier, pairs)))
    for term in best_first(session, terms.all()):
        if term.active and term.vocabulary == left:
            pairs[term.identifier].left.append(TermView.of(term))
        if term.active and term.vocabulary == right:
            pairs[term.identifier].right.append(TermView.of(term))
    return Page(items=list(pairs.values()), next=page.next)


def count_gaps(session: Session, caller: Caller, left: str, right: str) -> Coverage:
    for name in (left, right):
        find_vocabulary(session, caller, name)

    def count(lacking: Any) -> int:
        # Without the order, and a limit that keeps it, SQLite would not merge but build a table.
        ordered = lacking.order_by("identifier").limit(2**62).subquery()
        return session.exec(select(sa.func.count()).select_from(ordered)).one()

    return Coverage(
        only_left=count(_lacking(session, left, right)),
        only_right=count(_lacking(session, right, left)),
    )


def _lacking(session: Session, vocabulary: str, other: str, after: str = "") -> Any:
    """Select the concepts that the other lacks, in the form that each database answers faster."""
    if session.get_bind().dialect.name == "sqlite":
        return sa.except_(_in_use(vocabulary, after), _named_in(other, after))
    theirs = aliased(Term)
    named = select(theirs.identifier).where(theirs.vocabulary == other, col(theirs.active))
    is_named = named.where(theirs.identifier == Term.identifier).exists()
    return _in_use(vocabulary, after).where(~is_named).distinct()


def _in_use(vocabulary: str, after: str) -> sa.Select[str]:
    retired = select(Concept.identifier).where(~col(Concept.active))
    return _named_in(vocabulary, after).where(col(Term.identifier).not_in(retired))


def _named_in(vocabulary: str, after: str) -> sa.Select[str]:
    identifier: sa.Label[str] = col(Term.identifier).label("identifier")
    named: sa.Select[str] = sa.select(identifier).filter_by(vocabulary=vocabulary)
    return named.where(col(Term.active), col(Term.identifier) > after)
