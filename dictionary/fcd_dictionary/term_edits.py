"""Single changes as a steward makes them. None goes over a change that he has not seen."""

import hashlib

from sqlmodel import Session

from fcd.access import Caller
from fcd.errors import NOWHERE, ConflictError, NotFoundError
from fcd.values.text import name_key
from fcd_dictionary import terms
from fcd_dictionary.entries import apply_entries
from fcd_dictionary.entry import Entry
from fcd_dictionary.tables import Concept, Term
from fcd_dictionary.terms import TermView
from fcd_dictionary.vocabularies import OvertakenError, find_vocabulary, lock_vocabulary


def add_term(session: Session, caller: Caller, entry: Entry, prefix: str) -> str:
    """Returns its concept. Without an identifier that is a new one, so the term must be new."""
    lock_vocabulary(session, caller, entry.vocabulary)
    known = terms.in_each_language(session, entry.vocabulary, entry.term)
    if known and known[0].identifier != entry.identifier:
        term = known[0]
        raise ConflictError(
            f"in '{term.vocabulary}', '{term.term}' already means {term.identifier}"
        )
    if entry.identifier:
        _refuse_retired(session, entry.identifier)
    return _apply(session, caller, entry.model_copy(update={"state": "active"}), prefix)


def one_term(session: Session, caller: Caller, vocabulary: str, text: str, language: str) -> Term:
    for term in terms.find_term(session, caller, vocabulary, text):
        if term.language == language:
            return term
    raise NotFoundError(f"'{text}' is no term in the language '{language}'")


def mark_of(term: Term) -> str:
    """Differs once the term is changed."""
    return hashlib.sha256(TermView.of(term).model_dump_json().encode()).hexdigest()[:16]


def change_term(
    session: Session, caller: Caller, text: str, entry: Entry, prefix: str, *, seen: str
) -> str:
    """Under another name it is a new term. The old one stays, since messages may still use it."""
    lock_vocabulary(session, caller, entry.vocabulary)
    term = one_term(session, caller, entry.vocabulary, text, entry.language or "")
    if mark_of(term) != seen:
        raise OvertakenError(f"someone else has changed '{term.term}' since you opened it")
    entry = entry.model_copy(update={"identifier": term.identifier})
    if name_key(entry.term) == term.folded:
        return _apply(session, caller, entry, prefix)
    return add_term(session, caller, entry, prefix)


def restore_term(session: Session, caller: Caller, vocabulary: str, text: str, prefix: str) -> None:
    for term in terms.find_term(session, caller, vocabulary, text):
        _refuse_retired(session, term.identifier)
        _apply(session, caller, _entry_of(term, state="active"), prefix)


def move_term(
    session: Session, caller: Caller, vocabulary: str, text: str, identifier: str, *, seen: str
) -> None:
    """`seen` is the concept that the steward knows it to have."""
    lock_vocabulary(session, caller, vocabulary)
    meant = terms.find_term(session, caller, vocabulary, text)[0].identifier
    if meant != seen:
        raise OvertakenError(f"someone else has just given '{text}' the concept {meant}")
    _refuse_retired(session, identifier)
    terms.move_term(session, caller, vocabulary, text, identifier)


def map_value(
    session: Session,
    caller: Caller,
    vocabulary: str,
    identifier: str,
    pair: tuple[str, str],
    prefix: str,
) -> None:
    """The pair is the vocabulary's own value, and the shared one."""
    term = _term_for(session, caller, vocabulary, identifier)
    _apply(session, caller, _entry_of(term, value=pair[0], shared_value=pair[1]), prefix)


def _term_for(session: Session, caller: Caller, vocabulary: str, identifier: str) -> TermView:
    find_vocabulary(session, caller, vocabulary)
    for term in terms.show_concept(session, caller, identifier).terms:
        if term.vocabulary == vocabulary:
            return term
    raise NotFoundError(f"'{vocabulary}' has no term for this concept; add one first")


def _refuse_retired(session: Session, identifier: str) -> None:
    concept = session.get(Concept, identifier)
    if concept and not concept.active:
        raise ConflictError(f"the concept {identifier} is retired; restore it, or choose another")


def _entry_of(term: Term | TermView, **changes: str) -> Entry:
    return Entry.model_validate(
        term.model_dump(include={"vocabulary", "term", "language"}) | changes
    )


def _apply(session: Session, caller: Caller, entry: Entry, prefix: str) -> str:
    return apply_entries(session, caller, [(NOWHERE, entry)], prefix).identifiers[0]
