"""Terms are found by a part of their text, and concepts by how like a name their terms are."""

from collections.abc import Collection, Sequence
from typing import Any

from pydantic import BaseModel
from sqlmodel import Session, col, select

from fcd.values.text import name_key
from fcd_dictionary.terms.likeness import terms_like
from fcd_dictionary.terms.search_index import Hit, hits
from fcd_dictionary.terms.tables import Concept, Term
from fcd_dictionary.terms.terms import TermView
from fcd_dictionary.terms.vocabularies import find_vocabulary, in_use
from fcd_runtime.callers import Caller
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.pages import Page, Paging

_TERMS_CONSIDERED = 20


class LikelyConcept(BaseModel):
    identifier: str
    vocabulary: str
    term: str
    similarity: int
    definition: str | None


def search_terms(
    session: Session, caller: Caller, text: str, vocabulary: str | None, paging: Paging
) -> Page[TermView]:
    """Find the terms that hold the text: as their name, at its start, in it, and then elsewhere."""
    if vocabulary is None:
        names = [each.name for each in session.exec(in_use(caller))]
    else:
        names = [find_vocabulary(session, caller, vocabulary).name]
    if not text.strip():
        query = select(Term).where(col(Term.vocabulary).in_(names))
        return paging.of(session, query, [Term.vocabulary, Term.folded, Term.language], TermView.of)

    def hits_after(start: Sequence[Any] | None) -> Any:
        return hits(session, names, text, Hit(*start) if start else None)

    page = paging.of_walk([int, str, str, str], hits_after)
    keys = [hit[1:] for hit in page.items]
    named = _named(session, {key[0] for key in keys}, {key[1] for key in keys})
    terms = {(term.vocabulary, term.folded, term.language): term for term in session.exec(named)}
    return Page(items=[TermView.of(terms[key]) for key in keys], next=page.next)


def suggest_concepts(
    session: Session, caller: Caller, names: Collection[str], most: int
) -> dict[str, list[LikelyConcept]]:
    """Find, for each name, the active concepts whose terms are most like it."""
    vocabularies = session.exec(in_use(caller)).all()
    organizations = {each.organization for each in vocabularies}
    alike = {name: terms_like(session, organizations, name)[:_TERMS_CONSIDERED] for name in names}
    folded = {name_key(term) for terms in alike.values() for term, _ in terms}
    named = _named(session, [each.name for each in vocabularies], folded)
    fields = Term.term, Term.vocabulary, Term.identifier, Term.definition, Term.active
    rows = named.join(Concept).with_only_columns(*map(col, fields)).where(col(Concept.active))
    meanings: dict[str, list[Any]] = {}
    for row in sorted(session.connection().execute(rows), key=lambda row: row[:3]):
        if row.active:
            meanings.setdefault(row.term, []).append(row)

    def best_for(name: str) -> list[LikelyConcept]:
        best: dict[str, LikelyConcept] = {}
        for term, similarity in alike[name]:
            for row in meanings.get(term, ()):
                if row.identifier not in best and len(best) < most:
                    best[row.identifier] = LikelyConcept(**row._asdict(), similarity=similarity)
        return list(best.values())

    return {name: best_for(name) for name in names}


def _named(session: Session, vocabularies: Collection[str], folded: Collection[str]) -> Any:
    return select(Term).where(
        col(Term.vocabulary).in_(vocabularies), among(session, Term.folded, folded)
    )
