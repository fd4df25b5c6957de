"""Adds and changes terms and value maps. An import and a single edit take this same way."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, ConfigDict
from sqlmodel import Session, SQLModel, select

from fcd.access import Caller
from fcd.errors import FcdError, InputError, Place
from fcd.values.text import clean_text, name_key
from fcd_dictionary.identifiers import new_identifier
from fcd_dictionary.tables import (
    LONGEST_IDENTIFIER,
    LONGEST_TERM,
    Concept,
    Term,
    UnknownTerm,
    ValueMapping,
    Vocabulary,
)
from fcd_dictionary.vocabularies import (
    checked_language,
    mark_changed,
    new_vocabulary,
    refuse_anothers,
    visible,
)


class Entry(BaseModel):
    """One term of one vocabulary. What is left out stays as it is, or takes its default."""

    model_config = ConfigDict(extra="forbid")

    identifier: str | None = None
    vocabulary: str
    term: str
    language: str | None = None
    definition: str | None = None
    organization: str | None = None
    state: Literal["active", "inactive"] | None = None
    preferred: bool | None = None
    value: str | None = None
    shared_value: str | None = None


class Changes(BaseModel):
    concepts_added: int = 0
    terms_added: int = 0
    terms_changed: int = 0
    values_mapped: int = 0
    warnings: list[str] = []
    identifiers: list[str] = []
    """The concept of each entry, in their order."""


@dataclass
class _Draft:
    """A vocabulary while it is being changed."""

    vocabulary: Vocabulary
    terms: dict[str, dict[str, Term]] = field(default_factory=lambda: defaultdict(dict))
    """By folded term, then language."""
    synonyms: dict[tuple[str, str], list[Term]] = field(default_factory=lambda: defaultdict(list))
    values: dict[tuple[str, str], ValueMapping] = field(default_factory=dict)
    last_position: int = 0
    stated: dict[object, object] = field(default_factory=dict)
    """What the entries so far have said, to notice one that contradicts them."""

    def keep(self, term: Term) -> None:
        self.terms[term.folded][term.language] = term
        self.synonyms[term.identifier, term.language].append(term)

    def state(self, subject: object, value: object, what: str) -> None:
        if value is not None and self.stated.setdefault(subject, value) != value:
            raise FcdError(f"an earlier line gives another {what}")


def apply_entries(
    session: Session, caller: Caller, entries: Iterable[tuple[Place, Entry | str]], prefix: str
) -> Changes:
    """Apply all entries, or raise with every bad one. A text says why one was unreadable."""
    editor, faults = _Editor(session, caller, prefix), []
    with session.no_autoflush:
        for place, entry in entries:
            try:
                if isinstance(entry, str):
                    raise InputError(entry)
                editor.apply(entry)
            except FcdError as error:
                if not str(place):
                    raise
                faults.append(place.describe(error.cause))
    if faults:
        raise InputError("\n".join([*faults, "nothing was imported"]))
    return editor.finish()


class _Editor:
    def __init__(self, session: Session, caller: Caller, prefix: str) -> None:
        self._session, self._caller, self._prefix = session, caller, prefix
        self._drafts: dict[str, _Draft] = {}
        self._concepts: dict[str, Concept] = {}
        self._new: list[SQLModel] = []
        self._changes = Changes()

    def apply(self, entry: Entry) -> None:
        owner = self._caller.owner(entry.organization)
        draft = self._draft(entry, owner)
        text = _checked(entry.term, "the term", LONGEST_TERM)
        language = checked_language(entry.language or draft.vocabulary.language)
        identifier = self._concept(entry, draft, owner)
        term = draft.terms[name_key(text)].get(language)
        if term is None:
            term = Term(
                vocabulary=draft.vocabulary.name,
                folded=name_key(text),
                language=language,
                term=text,
                identifier=identifier,
            )
            term.preferred = not any(t.preferred for t in draft.synonyms[identifier, language])
            draft.keep(term)
            self._new.append(term)
        self._update(term, text, entry, draft)
        if entry.value is not None or entry.shared_value is not None:
            self._map_value(entry, draft, identifier)
        self._changes.identifiers.append(identifier)

    def finish(self) -> Changes:
        session, changes = self._session, self._changes
        edited = [row for row in session.dirty if session.is_modified(row)]
        changes.concepts_added = sum(isinstance(row, Concept) for row in self._new)
        changes.terms_added = sum(isinstance(row, Term) for row in self._new)
        changes.terms_changed = sum(isinstance(row, Term) for row in edited)
        changes.values_mapped = sum(isinstance(row, ValueMapping) for row in [*self._new, *edited])
        for kinds in ((Vocabulary, Concept), (Term, ValueMapping)):  # as foreign keys demand
            session.add_all(row for row in self._new if isinstance(row, kinds))
            session.flush()
        touched = {
            r.vocabulary for r in [*self._new, *edited] if isinstance(r, Term | ValueMapping)
        }
        mark_changed(session, touched)
        for name in touched:
            self._clear_queue(self._drafts[name])
        return changes

    def _draft(self, entry: Entry, owner: str) -> _Draft:
        name, session = entry.vocabulary.strip(), self._session
        if name in self._drafts:
            return self._drafts[name]
        vocabulary = session.get(Vocabulary, name, with_for_update=True)
        if vocabulary is None:
            known = [*self._drafts, *(each.name for each in session.exec(visible(self._caller)))]
            if twin := next((each for each in known if _loosely(each) == _loosely(name)), None):
                raise FcdError(
                    f"'{name}' would be a second vocabulary beside '{twin}'; spell it so"
                )
            vocabulary = new_vocabulary(name, owner)
            vocabulary.language = checked_language(entry.language or vocabulary.language)
            self._new.append(vocabulary)
        refuse_anothers(vocabulary, self._caller)
        draft = self._drafts[name] = _Draft(vocabulary)
        for term in session.exec(select(Term).where(Term.vocabulary == name)):
            draft.keep(term)
        for each in session.exec(select(ValueMapping).where(ValueMapping.vocabulary == name)):
            draft.values[each.identifier, each.value] = each
            draft.last_position = max(draft.last_position, each.position)
        return draft

    def _concept(self, entry: Entry, draft: _Draft, owner: str) -> str:
        """In one vocabulary a term has one meaning, whatever its language."""
        given = entry.identifier and _checked(
            entry.identifier, "the identifier", LONGEST_IDENTIFIER
        )
        for term in draft.terms[name_key(entry.term)].values():
            if given and given != term.identifier:
                raise FcdError(
                    f"in '{term.vocabulary}', '{term.term}' already means {term.identifier}"
                )
            return term.identifier
        identifier = given or new_identifier(self._prefix)
        if identifier not in self._concepts:
            concept = self._session.get(Concept, identifier) if given else None
            if concept is None:
                concept = Concept(identifier=identifier, organization=owner)
                self._new.append(concept)
            self._concepts[identifier] = concept
        return identifier

    def _update(self, term: Term, text: str, entry: Entry, draft: _Draft) -> None:
        for name in ("definition", "state", "preferred"):
            draft.state((term.folded, term.language, name), getattr(entry, name), f"'{name}'")
        if entry.preferred:
            draft.state((term.identifier, term.language), term.folded, "preferred term")
            for synonym in draft.synonyms[term.identifier, term.language]:
                synonym.preferred = False
        term.term = text
        term.definition = entry.definition or term.definition
        term.active = entry.state == "active" if entry.state else term.active
        term.preferred = term.preferred if entry.preferred is None else entry.preferred

    def _map_value(self, entry: Entry, draft: _Draft, identifier: str) -> None:
        value = _checked(entry.value or "", "'value'", LONGEST_TERM)
        shared = _checked(entry.shared_value or "", "'shared_value'", LONGEST_TERM)
        draft.state(("value", identifier, value), shared, f"shared value for '{value}'")
        if (identifier, value) not in draft.values:
            draft.last_position += 1
            mapping = ValueMapping(
                vocabulary=draft.vocabulary.name,
                identifier=identifier,
                value=value,
                shared_value=shared,
                position=draft.last_position,
            )
            draft.values[identifier, value] = mapping
            self._new.append(mapping)
        draft.values[identifier, value].shared_value = shared

    def _clear_queue(self, draft: _Draft) -> None:
        active = [term for terms in draft.synonyms.values() for term in terms if term.active]
        folded, concepts = {t.folded for t in active}, {t.identifier for t in active}
        queued = select(UnknownTerm).where(UnknownTerm.vocabulary == draft.vocabulary.name)
        for gap in self._session.exec(queued).all():
            if gap.identifier in concepts if gap.identifier else gap.folded in folded:
                self._session.delete(gap)


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _checked(text: str, what: str, longest: int) -> str:
    text = clean_text(text)
    if not text:
        raise FcdError(f"{what} is empty")
    if len(name_key(text)) > longest or "\0" in text:
        raise FcdError(f"{what} is longer than {longest} characters, or holds a NUL")
    return text
