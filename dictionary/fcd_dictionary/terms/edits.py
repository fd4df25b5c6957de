"""An edit is a steward's single change to a term or a value map."""

from typing import NamedTuple

from sqlmodel import Session

from fcd.errors import ConflictError, NotFoundError
from fcd.values.text import clean_text, name_key
from fcd_dictionary.terms import terms
from fcd_dictionary.terms.editor import apply_entry, meaning_of
from fcd_dictionary.terms.entries import Entry
from fcd_dictionary.terms.tables import Concept, Term, ValueMapping
from fcd_dictionary.terms.terms import TermView
from fcd_dictionary.terms.vocabularies import lock_vocabulary
from fcd_runtime.callers import Caller


class ValueEdit(NamedTuple):
    vocabulary: str
    identifier: str
    value: str
    shared_value: str
    seen: str | None
    """The steward knows the value to stand for this shared value, if for any."""


def add_term(session: Session, caller: Caller, entry: Entry, prefix: str) -> str:
    """Add a term and return its concept. Without an identifier, both must be new."""
    lock_vocabulary(session, caller, entry.vocabulary)
    known = terms.in_each_language(session, entry.vocabulary, entry.term)
    if known and known[0].identifier != entry.identifier:
        raise ConflictError(meaning_of(known[0]))
    if entry.identifier:
        _refuse_retired(session, entry.identifier)
    return apply_entry(session, caller, entry.model_copy(update={"state": "active"}), prefix)


def one_term(session: Session, caller: Caller, vocabulary: str, text: str, language: str) -> Term:
    for term in terms.find_term(session, caller, vocabulary, text):
        if term.language == language:
            return term
    raise NotFoundError(f"'{text}' is no term in the language '{language}'")


def change_term(session: Session, caller: Caller, text: str, entry: Entry, prefix: str) -> str:
    """Change a term. A new name makes a new term; the old stays, since messages may use it."""
    lock_vocabulary(session, caller, entry.vocabulary)
    term = one_term(session, caller, entry.vocabulary, text, entry.language or "")
    entry = entry.model_copy(update={"identifier": term.identifier})
    if name_key(entry.term) == term.folded:
        return apply_entry(session, caller, entry, prefix)
    return add_term(session, caller, entry, prefix)


def restore_term(session: Session, caller: Caller, vocabulary: str, text: str, prefix: str) -> None:
    for term in terms.find_term(session, caller, vocabulary, text):
        _refuse_retired(session, term.identifier)
        apply_entry(session, caller, _entry_of(term, state="active"), prefix)


def move_term(session: Session, caller: Caller, entry: Entry, prefix: str) -> str:
    """Move a term, restore it if retired, and return its concept: a new one if none is named."""
    vocabulary, text = entry.vocabulary, entry.term
    lock_vocabulary(session, caller, vocabulary)
    known = terms.find_term(session, caller, vocabulary, text)
    if entry.identifier:
        _refuse_retired(session, entry.identifier)
    moved = terms.move_term(session, caller, vocabulary, text, entry.identifier, prefix)
    if not any(term.active for term in known):
        restore_term(session, caller, vocabulary, text, prefix)
    return moved[0].identifier


def map_value(session: Session, caller: Caller, wanted: ValueEdit, prefix: str) -> None:
    lock_vocabulary(session, caller, wanted.vocabulary)
    term = _term_for(session, caller, wanted.vocabulary, wanted.identifier)
    known = session.get(ValueMapping, (term.vocabulary, term.identifier, clean_text(wanted.value)))
    if known and known.shared_value not in (wanted.seen, wanted.shared_value):
        cause = f"in '{term.vocabulary}', '{known.value}' stands for '{known.shared_value}'"
        raise ConflictError(f"{cause}; to change that, use the button in its row")
    entry = _entry_of(term, value=wanted.value, shared_value=wanted.shared_value)
    apply_entry(session, caller, entry, prefix)


def _term_for(session: Session, caller: Caller, vocabulary: str, identifier: str) -> TermView:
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
