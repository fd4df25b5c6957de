"""The stewards' queue of terms that could not be translated."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from pydantic import BaseModel
from rapidfuzz import fuzz, process
from sqlmodel import Session, col, delete, select, update

from fcd.access import Caller
from fcd.errors import NotFoundError
from fcd.lexicon import Gap
from fcd.storage.columns import now
from fcd.storage.database import changed, insert_if_absent
from fcd.storage.pages import Page, Paging
from fcd.values.text import name_key
from fcd_dictionary.tables import LONGEST_TERM, Term, UnknownTerm, Vocabulary
from fcd_dictionary.terms import visible_terms
from fcd_dictionary.vocabularies import find_vocabulary

_SUGGESTIONS = 3
_LEAST_SIMILARITY = 70


class Suggestion(BaseModel):
    identifier: str
    vocabulary: str
    term: str
    similarity: int


class UnknownTermView(BaseModel):
    vocabulary: str
    term: str
    kind: str
    """`unknown`, `inactive`, or `nameless`: the concept is known, but has no term here."""
    identifier: str | None
    times_seen: int
    last_seen: datetime
    suggestions: list[Suggestion]


def note_gaps(session: Session, gaps: Iterable[Gap]) -> None:
    # One order for all, so that two transactions cannot wait for each other.
    sightings = Counter(gaps)
    for gap in sorted(sightings, key=lambda gap: (gap.vocabulary, name_key(gap.term))):
        key = {"vocabulary": gap.vocabulary, "folded": name_key(gap.term)[: LONGEST_TERM // 2]}
        facts = {"kind": gap.kind.value, "identifier": gap.concept, "last_seen": now()}
        seen = update(UnknownTerm).filter_by(**key)
        times_seen = UnknownTerm.times_seen + sightings[gap]
        if not changed(session, seen.values(**facts, times_seen=times_seen)):
            first = {"term": gap.term[: LONGEST_TERM // 2], "times_seen": sightings[gap]}
            insert_if_absent(session, UnknownTerm.model_validate({**key, **facts, **first}))


def list_unknown(session: Session, caller: Caller, paging: Paging) -> Page[UnknownTermView]:
    query = select(UnknownTerm)
    if caller.organization:
        query = query.join(Vocabulary).where(Vocabulary.organization == caller.organization)
    known = session.exec(visible_terms(caller).where(col(Term.active))).all()
    words = [_words(term.term) for term in known]

    def view(gap: UnknownTerm) -> UnknownTermView:
        alike = process.extract(
            _words(gap.term), words, scorer=fuzz.WRatio, score_cutoff=_LEAST_SIMILARITY, limit=20
        )
        best: dict[str, Suggestion] = {}
        for _, similarity, index in () if gap.identifier else alike:
            suggestion = Suggestion(**known[index].model_dump(), similarity=round(similarity))
            best.setdefault(suggestion.identifier, suggestion)
        return UnknownTermView(**gap.model_dump(), suggestions=list(best.values())[:_SUGGESTIONS])

    return paging.of(session, query, [UnknownTerm.vocabulary, UnknownTerm.folded], view)


def dismiss(session: Session, caller: Caller, vocabulary: str, term: str) -> None:
    """Take a term off the queue. It returns if it is sent again."""
    find_vocabulary(session, caller, vocabulary)
    queued = delete(UnknownTerm).filter_by(vocabulary=vocabulary, folded=name_key(term))
    if not changed(session, queued):
        raise NotFoundError(f"'{term}' is not in the queue of '{vocabulary}'")


def _words(term: str) -> str:
    """`VendorName` and `vendor_name` are the same words."""
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", term)).casefold().strip()
