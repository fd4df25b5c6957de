"""Each vocabulary belongs to one organization, and every change gives it a new version."""

import re
from collections.abc import Collection, Iterable

from pydantic import BaseModel, ConfigDict
from sqlalchemy import bindparam
from sqlmodel import Session, col, delete, func, select, update
from sqlmodel.sql.expression import SelectOfScalar

from fcd.errors import ConflictError, FcdError, NotFoundError, suggest
from fcd.names import checked_title, folded_name
from fcd_dictionary.terms.tables import Concept, Term, UnknownTerm, Vocabulary
from fcd_runtime.callers import Caller
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import changed
from fcd_runtime.storage.pages import Page, Paging

_VERSIONS = select(Vocabulary.name, Vocabulary.version).where(
    col(Vocabulary.name).in_(bindparam("names", expanding=True))
)


class VocabularySettings(BaseModel):
    """These settings change a vocabulary. What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    language: str | None = None
    strict: bool | None = None


def visible(caller: Caller) -> SelectOfScalar[Vocabulary]:
    query = select(Vocabulary)
    if caller.organization:
        query = query.where(Vocabulary.organization == caller.organization)
    return query


def visible_names(caller: Caller) -> SelectOfScalar[str]:
    names, condition = select(Vocabulary.name), visible(caller).whereclause
    return names if condition is None else names.where(condition)


def in_use(caller: Caller) -> SelectOfScalar[Vocabulary]:
    return visible(caller).where(col(Vocabulary.retired_at).is_(None))


def find_vocabulary(session: Session, caller: Caller, name: str) -> Vocabulary:
    found = show_vocabulary(session, caller, name)
    refuse_retired(found)
    return found


def lock_vocabulary(session: Session, caller: Caller, name: str) -> None:
    """Make others' changes to its terms wait for the end of this transaction."""
    session.refresh(find_vocabulary(session, caller, name), with_for_update=True)


def show_vocabulary(session: Session, caller: Caller, name: str) -> Vocabulary:
    """Find a vocabulary, even a retired one."""
    found = session.get(Vocabulary, name)
    if found is None or not caller.may_see(found.organization):
        known = [each.name for each in session.exec(visible(caller))]
        raise NotFoundError(f"there is no vocabulary '{name}'{suggest(name, known)}")
    return found


def list_vocabularies(
    session: Session, caller: Caller, paging: Paging, *, with_retired: bool = False
) -> Page[Vocabulary]:
    query = visible(caller) if with_retired else in_use(caller)
    return paging.of(session, query, [Vocabulary.name], lambda row: row)


def count_terms(session: Session, names: Collection[str]) -> dict[str, int]:
    own = select(Term.vocabulary, func.count()).where(col(Term.vocabulary).in_(names))
    return dict.fromkeys(names, 0) | dict(iter(session.exec(own.group_by(Term.vocabulary))))


def add_vocabulary(
    session: Session, caller: Caller, name: str, settings: VocabularySettings
) -> Vocabulary:
    if session.get(Vocabulary, name):
        raise ConflictError(f"the name '{name}' is taken; choose another")
    refuse_twin(name, session.exec(visible_names(caller)))
    return set_vocabulary(session, caller, name, settings)


def set_retired(session: Session, caller: Caller, name: str, *, is_retired: bool) -> None:
    """Retire or restore it. The caller sees to it that no application, feed or rule set has it."""
    show_vocabulary(session, caller, name).retired_at = now() if is_retired else None
    if is_retired:
        changed(session, delete(UnknownTerm).filter_by(vocabulary=name))


def set_vocabulary(
    session: Session,
    caller: Caller,
    name: str,
    settings: VocabularySettings,
    organization: str | None = None,
) -> Vocabulary:
    """Create the vocabulary, or change it."""
    vocabulary = session.get(Vocabulary, name) or new_vocabulary(name, caller.owner(organization))
    refuse_anothers(vocabulary, caller)
    before = vocabulary.model_dump() if vocabulary.version else None
    if settings.language is not None:
        vocabulary.language = checked_language(settings.language)
    if settings.strict is not None:
        vocabulary.strict = settings.strict
    session.add(vocabulary)
    if vocabulary.model_dump() != before:
        mark_changed(session, [name])
        session.refresh(vocabulary)
    return vocabulary


def new_vocabulary(name: str, organization: str) -> Vocabulary:
    return Vocabulary(name=checked_title(name, "a vocabulary"), organization=organization)


def refuse_anothers(vocabulary: Vocabulary, caller: Caller) -> None:
    if not caller.may_see(vocabulary.organization):
        raise ConflictError(f"the name '{vocabulary.name}' is taken; choose another")


def refuse_retired(vocabulary: Vocabulary) -> None:
    if vocabulary.retired_at:
        cause = f"the vocabulary '{vocabulary.name}' is retired"
        raise ConflictError(f"{cause}; a steward can restore it in the console")


def refuse_twin(name: str, known: Iterable[str]) -> None:
    if twin := next((each for each in known if folded_name(each) == folded_name(name)), None):
        raise FcdError(f"'{name}' would be a second vocabulary beside '{twin}'; spell it so")


def versions_of(session: Session, names: Collection[str]) -> frozenset[tuple[str, int]]:
    rows = session.connection().execute(_VERSIONS, {"names": list(names)}) if names else ()
    return frozenset((name, version) for name, version in rows)


def mark_changed(session: Session, names: Iterable[str]) -> None:
    """Give the vocabularies new versions, and take what they now translate off the queue."""
    session.flush()
    chosen = list(names)
    named = update(Vocabulary).where(col(Vocabulary.name).in_(chosen))
    changed(session, named.values(version=Vocabulary.version + 1))
    queued = delete(UnknownTerm).where(col(UnknownTerm.vocabulary).in_(chosen))
    by_name = Term.folded == UnknownTerm.folded, col(UnknownTerm.identifier).is_(None)
    for is_it in (by_name, (Term.identifier == UnknownTerm.identifier,)):
        terms = select(Term.folded).where(Term.vocabulary == UnknownTerm.vocabulary, *is_it)
        translated = terms.join(Concept).where(col(Term.active))
        changed(session, queued.where(translated.where(col(Concept.active)).exists()))


def checked_language(language: str) -> str:
    if not re.fullmatch(r"[^\W\d_][\w-]{1,34}", language):
        raise FcdError(f"'{language}' is no language; write it like en or pt-BR")
    return language.lower()
