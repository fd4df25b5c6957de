"""Terms and value maps are added and changed here, by an import and a single edit alike."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from sqlmodel import Session, SQLModel, func, select

from fcd.errors import NOWHERE, FcdError, InputError, Place
from fcd.values.text import clean_text, name_key
from fcd_dictionary.terms.entries import Changes, Entry, EntryEffect, ImportPreview
from fcd_dictionary.terms.identifiers import new_identifier
from fcd_dictionary.terms.search_index import index_terms
from fcd_dictionary.terms.tables import (
    LONGEST_IDENTIFIER,
    LONGEST_TERM,
    Concept,
    Term,
    ValueMapping,
    Vocabulary,
    without_nul,
)
from fcd_dictionary.terms.vocabularies import (
    checked_language,
    mark_changed,
    new_vocabulary,
    refuse_anothers,
    refuse_retired,
    refuse_twin,
    visible_names,
)
from fcd_runtime.callers import Caller
from fcd_runtime.storage.bulk import among

_NEW: dict[type, str] = {
    Vocabulary: "new vocabulary",
    Concept: "new concept",
    Term: "new term",
    ValueMapping: "new value",
}


Entries = Iterable[tuple[Place, Entry | str]]
"""In place of an entry, a text says why it was unreadable."""


def apply_entries(session: Session, caller: Caller, entries: Entries, prefix: str) -> Changes:
    """Apply all entries, or raise with every bad one."""
    editor = _Editor(session, caller, prefix, locks=True)
    outcome = editor.run(list(entries))
    if outcome.faults:
        faults = [place.describe(cause) for place, cause in outcome.faults]
        raise InputError("\n".join([*faults, "nothing was imported"]))
    editor.store()
    return outcome.changes


def preview_entries(
    session: Session, caller: Caller, entries: Entries, prefix: str
) -> ImportPreview:
    """Tell what applying the entries would do. The session is rolled back."""
    try:
        return _Editor(session, caller, prefix, locks=False).run(list(entries))
    finally:
        session.rollback()


def apply_entry(session: Session, caller: Caller, entry: Entry, prefix: str) -> str:
    return apply_entries(session, caller, [(NOWHERE, entry)], prefix).identifiers[0]


def meaning_of(term: Term) -> str:
    return f"in '{term.vocabulary}', '{term.term}' already means {term.identifier}"


@dataclass
class _VocabularyPart:
    """A part holds, while it is being changed, as much of a vocabulary as the entries touch."""

    vocabulary: Vocabulary
    terms: dict[str, dict[str, Term]] = field(default_factory=lambda: defaultdict(dict))
    """The terms go by their folded text, then by language."""
    synonyms: dict[tuple[str, str], list[Term]] = field(default_factory=lambda: defaultdict(list))
    values: dict[tuple[str, str], ValueMapping] = field(default_factory=dict)
    last_position: int = 0
    stated: dict[object, object] = field(default_factory=dict)
    """The entries so far have said this, and a later one must not contradict it."""

    def load(self, session: Session, folded: Collection[str], concepts: Collection[str]) -> None:
        """Load these terms and concepts, with all their synonyms and values."""
        name = self.vocabulary.name
        named = select(Term.identifier).where(among(session, Term.folded, folded))
        wanted = {*concepts, *session.exec(named.filter_by(vocabulary=name))}
        synonyms = select(Term).where(among(session, Term.identifier, wanted))
        for term in session.exec(synonyms.filter_by(vocabulary=name)):
            self.keep(term)
        mappings = select(ValueMapping).where(among(session, ValueMapping.identifier, wanted))
        for each in session.exec(mappings.filter_by(vocabulary=name)):
            self.values[each.identifier, each.value] = each
        last = select(func.max(ValueMapping.position)).filter_by(vocabulary=name)
        self.last_position = session.exec(last).one() or 0

    def keep(self, term: Term) -> None:
        self.terms[term.folded][term.language] = term
        self.synonyms[term.identifier, term.language].append(term)

    def state(self, subject: object, value: object, what: str) -> None:
        if value is not None and self.stated.setdefault(subject, value) != value:
            raise FcdError(f"an earlier line gives another {what}")


class _Editor:
    def __init__(self, session: Session, caller: Caller, prefix: str, *, locks: bool) -> None:
        self._session, self._caller, self._prefix, self._locks = session, caller, prefix, locks
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        self._parts: dict[str, _VocabularyPart] = {}
        self._concepts: set[str] = set()
        self._new: list[SQLModel] = []
        self._edited: list[SQLModel] = []

    def run(self, entries: Sequence[tuple[Place, Entry | str]]) -> ImportPreview:
        """Apply the entries to the rows in memory only."""
        outcome = ImportPreview(Changes(), [], [])
        self._look_ahead([entry for _, entry in entries if isinstance(entry, Entry)])
        with self._session.no_autoflush:
            for place, entry in entries:
                try:
                    if isinstance(entry, str):
                        raise InputError(entry)
                    identifier, kinds = self._apply(entry)
                    outcome.changes.identifiers.append(identifier)
                    outcome.effects.append(EntryEffect(place, entry, kinds))
                except FcdError as error:
                    if not str(place):
                        raise
                    outcome.faults.append((place, error.cause))
        self._count(outcome.changes)
        return outcome

    def store(self) -> None:
        session, rows = self._session, [*self._new, *self._edited]
        for kinds in ((Vocabulary, Concept), (Term, ValueMapping)):  # as foreign keys demand
            session.add_all(row for row in self._new if isinstance(row, kinds))
            session.flush()
        touched = {row.vocabulary for row in rows if isinstance(row, Term | ValueMapping)}
        mark_changed(session, touched)
        for name in sorted(touched):
            terms = [row for row in rows if isinstance(row, Term) and row.vocabulary == name]
            index_terms(session, self._parts[name].vocabulary, terms)

    def _look_ahead(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self._entries[entry.vocabulary.strip()].append(entry)
        known = among(self._session, Concept.identifier, _identifiers(entries))
        self._concepts.update(self._session.exec(select(Concept.identifier).where(known)))

    def _apply(self, entry: Entry) -> tuple[str, list[str]]:
        first_new = len(self._new)
        owner = self._caller.owner(entry.organization)
        part = self._part(entry, owner)
        text = _checked(entry.term, "the term", LONGEST_TERM)
        language = checked_language(entry.language or part.vocabulary.language)
        identifier = self._concept(entry, part, owner)
        known = part.terms[name_key(text)].get(language)
        term = known or self._new_term(part, text, language, identifier)
        updates = self._update(term, text, entry, part)
        kinds = updates if known else []
        if entry.value is not None or entry.shared_value is not None:
            kinds += self._map_value(entry, part, identifier)
        return identifier, [_NEW[type(row)] for row in self._new[first_new:]] + kinds

    def _new_term(self, part: _VocabularyPart, text: str, language: str, identifier: str) -> Term:
        term = Term(
            vocabulary=part.vocabulary.name,
            folded=name_key(text),
            language=language,
            term=text,
            identifier=identifier,
            preferred=not any(each.preferred for each in part.synonyms[identifier, language]),
        )
        part.keep(term)
        self._new.append(term)
        return term

    def _count(self, changes: Changes) -> None:
        self._edited = [row for row in self._session.dirty if self._session.is_modified(row)]
        new, edited = (Counter(map(type, rows)) for rows in (self._new, self._edited))
        changes.concepts_added, changes.terms_added = new[Concept], new[Term]
        changes.terms_changed = edited[Term]
        changes.values_mapped = new[ValueMapping] + edited[ValueMapping]

    def _part(self, entry: Entry, owner: str) -> _VocabularyPart:
        name, session = entry.vocabulary.strip(), self._session
        if name in self._parts:
            return self._parts[name]
        vocabulary = session.get(Vocabulary, name, with_for_update=self._locks)
        if vocabulary is None:
            refuse_twin(name, [*self._parts, *session.exec(visible_names(self._caller))])
            vocabulary = new_vocabulary(name, owner)
            vocabulary.language = checked_language(entry.language or vocabulary.language)
            self._new.append(vocabulary)
        refuse_anothers(vocabulary, self._caller)
        refuse_retired(vocabulary)
        part = self._parts[name] = _VocabularyPart(vocabulary)
        entries = self._entries[name]
        part.load(session, without_nul(name_key(e.term) for e in entries), _identifiers(entries))
        return part

    def _concept(self, entry: Entry, part: _VocabularyPart, owner: str) -> str:
        """Find the entry's concept. In one vocabulary a term has one meaning in all languages."""
        given = entry.identifier and _checked(
            entry.identifier, "the identifier", LONGEST_IDENTIFIER
        )
        for term in part.terms[name_key(entry.term)].values():
            if given and given != term.identifier:
                raise FcdError(meaning_of(term))
            return term.identifier
        identifier = given or new_identifier(self._prefix)
        if identifier not in self._concepts:
            self._new.append(Concept(identifier=identifier, organization=owner))
            self._concepts.add(identifier)
        return identifier

    def _update(self, term: Term, text: str, entry: Entry, part: _VocabularyPart) -> list[str]:
        before = _facts(term)
        for name in ("definition", "state", "preferred"):
            part.state((term.folded, term.language, name), getattr(entry, name), f"'{name}'")
        if entry.preferred:
            part.state((term.identifier, term.language), term.folded, "preferred term")
            for synonym in part.synonyms[term.identifier, term.language]:
                synonym.preferred = False
        term.term = text
        if entry.definition is not None:
            term.definition = clean_text(entry.definition) or None
        term.active = entry.state == "active" if entry.state else term.active
        term.preferred = term.preferred if entry.preferred is None else entry.preferred
        return [name for name, fact in _facts(term).items() if fact != before[name]]

    def _map_value(self, entry: Entry, part: _VocabularyPart, identifier: str) -> list[str]:
        value = _checked(entry.value or "", "'value'", LONGEST_TERM)
        shared = _checked(entry.shared_value or "", "'shared_value'", LONGEST_TERM)
        part.state(("value", identifier, value), shared, f"shared value for '{value}'")
        if (identifier, value) not in part.values:
            part.last_position += 1
            mapping = ValueMapping(
                vocabulary=part.vocabulary.name,
                identifier=identifier,
                value=value,
                shared_value=shared,
                position=part.last_position,
            )
            part.values[identifier, value] = mapping
            self._new.append(mapping)
        mapping = part.values[identifier, value]
        before, mapping.shared_value = mapping.shared_value, shared
        return [] if before == shared else ["shared value"]


def _facts(term: Term) -> dict[str, object]:
    return {
        "spelling": term.term,
        "definition": term.definition,
        "state": term.active,
        "preference": term.preferred,
    }


def _identifiers(entries: Iterable[Entry]) -> set[str]:
    return without_nul(clean_text(entry.identifier) for entry in entries if entry.identifier)


def _checked(text: str, what: str, longest: int) -> str:
    text = clean_text(text)
    if not text:
        raise FcdError(f"{what} is empty")
    if len(name_key(text)) > longest or "\0" in text:
        raise FcdError(f"{what} is longer than {longest} characters, or holds a NUL")
    return text
