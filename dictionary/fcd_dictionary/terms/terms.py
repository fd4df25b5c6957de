"""Terms and concepts are shown, moved and retired here."""

from collections.abc import Collection

from pydantic import BaseModel
from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from fcd.errors import ForbiddenError, NotFoundError
from fcd.values.text import name_key
from fcd_dictionary.terms.identifiers import new_identifier
from fcd_dictionary.terms.search_index import index_terms
from fcd_dictionary.terms.tables import Concept, Term, ValueMapping, Vocabulary
from fcd_dictionary.terms.vocabularies import find_vocabulary, mark_changed, visible_names
from fcd_runtime.callers import Caller
from fcd_runtime.storage.bulk import among


class TermView(BaseModel):
    identifier: str
    vocabulary: str
    term: str
    language: str
    state: str
    preferred: bool
    definition: str | None

    @classmethod
    def of(cls, term: Term) -> "TermView":
        return cls(**term.model_dump(), state=state_of(term))


class ConceptView(BaseModel):
    identifier: str
    organization: str
    state: str
    terms: list[TermView]
    values: dict[str, dict[str, str]]
    """For each vocabulary, its own values are mapped to the shared ones."""


def title_of(concept: ConceptView) -> str:
    """Name a concept by its best term, in English if there is one."""

    def rank(term: TermView) -> tuple[bool, ...]:
        return (
            term.state != "active",
            term.language != "en",
            not term.preferred,
            not term.definition,
        )

    return min(concept.terms, key=rank).term if concept.terms else concept.identifier


def state_of(row: Term | Concept) -> str:
    return "active" if row.active else "inactive"


def _visible_terms(caller: Caller) -> SelectOfScalar[Term]:
    return select(Term).where(col(Term.vocabulary).in_(visible_names(caller)))


def show_concept(session: Session, caller: Caller, identifier: str) -> ConceptView:
    """Show a concept to its owner, or to those who have a term for it."""
    concept = session.get(Concept, identifier)
    named = _visible_terms(caller).where(Term.identifier == identifier)
    terms = session.exec(named.order_by(Term.vocabulary, Term.language, Term.folded)).all()
    if concept is None or not (terms or caller.may_see(concept.organization)):
        raise NotFoundError(f"there is no concept '{identifier}'")
    values: dict[str, dict[str, str]] = {}
    mappings = select(ValueMapping).where(
        ValueMapping.identifier == identifier,
        col(ValueMapping.vocabulary).in_(visible_names(caller)),
    )
    for each in session.exec(mappings.order_by(col(ValueMapping.position))):
        values.setdefault(each.vocabulary, {})[each.value] = each.shared_value
    return ConceptView(
        identifier=identifier,
        organization=concept.organization,
        state=state_of(concept),
        terms=list(map(TermView.of, terms)),
        values=values,
    )


def set_concept_state(
    session: Session, caller: Caller, identifier: str, *, active: bool
) -> ConceptView:
    """Retire or restore a concept. No term of a retired one is translated, in any vocabulary."""
    if not caller.may_see(show_concept(session, caller, identifier).organization):
        raise ForbiddenError(f"only its own organization retires or restores {identifier}")
    session.get_one(Concept, identifier).active = active
    users = session.exec(select(Term.vocabulary).where(Term.identifier == identifier)).all()
    mark_changed(session, users)
    return show_concept(session, caller, identifier)


def find_term(session: Session, caller: Caller, vocabulary: str, text: str) -> list[Term]:
    """Find the term in each of its languages."""
    find_vocabulary(session, caller, vocabulary)
    terms = in_each_language(session, vocabulary, text)
    if not terms:
        raise NotFoundError(f"the vocabulary '{vocabulary}' has no term '{text}'")
    return terms


def retire_term(session: Session, caller: Caller, vocabulary: str, text: str) -> list[TermView]:
    terms = find_term(session, caller, vocabulary, text)
    for term in terms:
        term.active = False
    mark_changed(session, [vocabulary])
    return list(map(TermView.of, terms))


def move_term(
    session: Session,
    caller: Caller,
    vocabulary: str,
    text: str,
    identifier: str | None,
    prefix: str,
) -> list[TermView]:
    """Make a term a synonym in another concept, or without one, give it a new one of its own."""
    terms = find_term(session, caller, vocabulary, text)
    is_new = identifier is None
    if identifier is None:
        identifier, owner = new_identifier(prefix), session.get_one(Vocabulary, vocabulary)
        session.add(Concept(identifier=identifier, organization=owner.organization))
        session.flush()
    elif session.get(Concept, identifier) is None:
        raise NotFoundError(f"there is no concept '{identifier}'")
    for term in terms:
        term.identifier, term.preferred = identifier, is_new
    mark_changed(session, [vocabulary])
    index_terms(session, session.get_one(Vocabulary, vocabulary), terms)
    return list(map(TermView.of, terms))


def in_each_language(session: Session, vocabulary: str, text: str) -> list[Term]:
    return list(session.exec(select(Term).filter_by(vocabulary=vocabulary, folded=name_key(text))))


def names_of(
    session: Session, caller: Caller, identifiers: Collection[str]
) -> dict[str, dict[str, str]]:
    """Find, for each concept, its best term in each vocabulary that has one."""
    names: dict[str, dict[str, str]] = {identifier: {} for identifier in identifiers}
    terms = session.exec(_visible_terms(caller).where(among(session, Term.identifier, identifiers)))
    for term in best_first(session, terms.all()):
        names[term.identifier].setdefault(term.vocabulary, term.term)
    return names


def best_first(session: Session, terms: Collection[Term]) -> list[Term]:
    """Sort the terms so that a concept's first in a vocabulary is the one that a receiver gets."""
    names = {term.vocabulary for term in terms}
    languages = {name: session.get_one(Vocabulary, name).language for name in names}

    def rank(term: Term) -> tuple[bool, bool, bool, str, str]:
        is_foreign = term.language != languages[term.vocabulary]
        return not term.active, is_foreign, not term.preferred, term.language, term.folded

    return sorted(terms, key=rank)


def retired_among(session: Session, identifiers: Collection[str]) -> set[str]:
    chosen = select(Concept.identifier).where(among(session, Concept.identifier, identifiers))
    return set(session.exec(chosen.where(~col(Concept.active))))
