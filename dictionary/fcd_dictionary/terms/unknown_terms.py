"""Terms that could not be translated wait in the stewards' queue, with concepts that may fit."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from functools import cache, partial
from typing import NamedTuple

from pydantic import BaseModel
from sqlmodel import Session, col, delete, func, select, update
from sqlmodel.sql.expression import SelectOfScalar

from fcd.errors import NotFoundError
from fcd.lexicon import Gap
from fcd.values.text import name_key
from fcd_dictionary.terms.likeness import similarity
from fcd_dictionary.terms.search import LikelyConcept, suggest_concepts
from fcd_dictionary.terms.tables import LONGEST_TERM, Term, UnknownTerm, without_nul
from fcd_dictionary.terms.vocabularies import find_vocabulary, visible_names
from fcd_runtime.callers import Caller
from fcd_runtime.storage.audit import AuditChange, Subject, note
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import changed, insert_if_absent
from fcd_runtime.storage.pages import Page, Paging

_SUGGESTIONS = 3


class SentTogether(NamedTuple):
    """These columns came in one message, and these vocabularies give them concepts."""

    names: tuple[str, ...]
    vocabularies: tuple[str, ...]


FindSent = Callable[[Session, str], Collection[SentTogether]]
"""Such a function finds the recent messages that use a vocabulary."""


class SuggestionFilter:
    """Terms of one message mean different things, so none is offered another's concept."""

    def __init__(self, session: Session, recent: FindSent) -> None:
        self._session = session
        self._recent = cache(partial(recent, session))
        self._meanings = cache(self._find_meanings)

    def taken(self, vocabulary: str, term: str) -> set[str]:
        """Find the concepts that the other columns of the term's messages have."""
        return {
            concept
            for sent in self._holding(vocabulary, term)
            for name, concept in self._meanings(sent).items()
            if name != name_key(term)
        }

    def offered(
        self, vocabulary: str, term: str, likely: Sequence[LikelyConcept]
    ) -> list[LikelyConcept]:
        """Leave out the concepts that are taken, or that another unknown column is more like."""
        taken = self.taken(vocabulary, term) if likely else set()
        free = [each for each in likely if each.identifier not in taken]
        return [each for each in free if self._is_nearest(vocabulary, term, each.identifier)]

    def _is_nearest(self, vocabulary: str, term: str, concept: str) -> bool:
        """Tell whether no other unknown column is more like the concept. Among equals the first
        wins.
        """
        known = self._session.exec(select(Term.term).filter_by(identifier=concept)).all()

        def likeness(name: str) -> float:
            return max(similarity(name, each) for each in known)

        for sent in self._holding(vocabulary, term):
            meanings, own = self._meanings(sent), name_key(term)
            rivals = [n for n in sent.names if name_key(n) == own or name_key(n) not in meanings]
            if name_key(max(rivals, key=likeness)) != own:
                return False
        return True

    def _holding(self, vocabulary: str, term: str) -> list[SentTogether]:
        own = name_key(term)
        return [sent for sent in self._recent(vocabulary) if own in map(name_key, sent.names)]

    def _find_meanings(self, sent: SentTogether) -> dict[str, str]:
        """Find each name's concept: as in encoding, in the first vocabulary that knows the name."""
        names = without_nul(map(name_key, sent.names))
        named = select(Term.folded, Term.identifier).where(
            col(Term.active), among(self._session, Term.folded, names)
        )
        return {
            name: concept
            for vocabulary in reversed(sent.vocabularies)
            for name, concept in self._session.exec(named.filter_by(vocabulary=vocabulary))
        }


class UnknownTermView(BaseModel):
    vocabulary: str
    term: str
    kind: str
    """The kind is `unknown`, `inactive`, or `nameless` if a known concept has no term here."""
    identifier: str | None
    times_seen: int
    last_seen_at: datetime
    suggestions: list[LikelyConcept]


def note_gaps(session: Session, gaps: Iterable[Gap]) -> None:
    # One order for all, so that two transactions cannot wait for each other.
    sightings = Counter(gaps)
    for gap in sorted(sightings, key=lambda gap: (gap.vocabulary, name_key(gap.term))):
        key = {"vocabulary": gap.vocabulary, "folded": _folded(gap.term)}
        facts = {"kind": gap.kind.value, "identifier": gap.concept, "last_seen": now()}
        seen = update(UnknownTerm).filter_by(**key)
        times_seen = UnknownTerm.times_seen + sightings[gap]
        if not changed(session, seen.values(**facts, times_seen=times_seen)):
            first = {"term": _storable(gap.term), "times_seen": sightings[gap]}
            insert_if_absent(session, UnknownTerm.model_validate({**key, **facts, **first}))


def list_unknown(
    session: Session,
    caller: Caller,
    paging: Paging,
    recent: FindSent,
    vocabulary: str | None = None,
) -> Page[UnknownTermView]:
    query = _queue(caller)
    if vocabulary is not None:
        name = find_vocabulary(session, caller, vocabulary).name
        query = query.where(UnknownTerm.vocabulary == name)
    page = paging.of(session, query, [UnknownTerm.vocabulary, UnknownTerm.folded], lambda gap: gap)
    unknown = {gap.term for gap in page.items if gap.identifier is None}
    found = suggest_concepts(session, caller, unknown, 2 * _SUGGESTIONS)
    offers = SuggestionFilter(session, recent)

    def suggestions(gap: UnknownTerm) -> list[LikelyConcept]:
        return offers.offered(gap.vocabulary, gap.term, found[gap.term])[:_SUGGESTIONS]

    views = [
        UnknownTermView(
            **gap.model_dump(),
            last_seen_at=gap.last_seen,
            suggestions=[] if gap.identifier else suggestions(gap),
        )
        for gap in page.items
    ]
    return Page(items=views, next=page.next)


def count_unknown(session: Session, caller: Caller) -> int:
    return session.exec(select(func.count()).select_from(_queue(caller).subquery())).one()


def dismiss(session: Session, caller: Caller, vocabulary: str, term: str) -> None:
    """Take a term off the queue. It returns if it is sent again."""
    owner = find_vocabulary(session, caller, vocabulary).organization
    queued = delete(UnknownTerm).filter_by(vocabulary=vocabulary, folded=_folded(term))
    if not changed(session, queued):
        raise NotFoundError(f"'{term}' is not in the queue of '{vocabulary}'")
    # It may be a record's value, and of an entry only the details can be erased.
    subject = Subject("unknown-term", f"{vocabulary}/unknown terms", owner)
    note(session, AuditChange(subject, "dismissed", before={"term": term}))


def forget(session: Session, terms: Iterable[str]) -> None:
    """Take an erased record's values off the queues of all vocabularies."""
    theirs = among(session, UnknownTerm.folded, set(map(_folded, terms)))
    changed(session, delete(UnknownTerm).where(theirs))


def _storable(term: str) -> str:
    """Cut a column's name, which may be longer than any term can be."""
    return term.replace("\0", "\\0")[:LONGEST_TERM]


def _folded(term: str) -> str:
    """Fold a name so that it is the same as it was sent and as the queue shows it."""
    return name_key(_storable(term))[:LONGEST_TERM]


def _queue(caller: Caller) -> SelectOfScalar[UnknownTerm]:
    return select(UnknownTerm).where(col(UnknownTerm.vocabulary).in_(visible_names(caller)))
