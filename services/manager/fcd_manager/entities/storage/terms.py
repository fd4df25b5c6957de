"""The terms of a set's feeds meet through their concepts, or else by name."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import polars as pl
from sqlmodel import Session

from fcd.errors import NotFoundError, suggest
from fcd.lexicon import Lexicon, term_in, value_map
from fcd.scoring.plan import Plan
from fcd.tables.table import Column
from fcd.values.text import cleaned, name_key
from fcd_dictionary.terms.lexicons import VocabularyChoice, with_lexicons
from fcd_manager.results.identity import text_of


@dataclass(frozen=True)
class SetTerm:
    name: str
    concept: str | None = None
    is_repeated: bool = False
    """A record with several values has them as a JSON array."""


@dataclass
class Reading:
    """A reading tells how one feed's records were taken into a set."""

    under: str = ""
    """This is a digest of the rules and vocabularies. When it changes, all are read again."""
    sources: dict[str, list[str]] = field(default_factory=dict)
    """Each of the set's columns is made from these terms of the sender's."""
    key: list[str] = field(default_factory=list)
    """These columns of the set hold the key."""
    sensitive: list[str] = field(default_factory=list)
    """These terms of the sender's were sensitive in some record."""
    has_sensitive_key: bool = False
    shares_keys: bool = False
    """A value map gives several records one key, so any may cover another."""


@dataclass(frozen=True)
class Translation:
    """A translation leads from the terms of a feed or an application to those of a set."""

    source: Lexicon | None
    target: Lexicon | None

    @classmethod
    def of(
        cls, session: Session, names: Collection[str], source: str | None, target: str | None
    ) -> "Translation":
        """Look up these terms, or concepts' identifiers, in the two vocabularies."""
        if not (source or target):
            return cls(None, None)
        sender, receiver = (VocabularyChoice(each) if each else None for each in (source, target))
        plan = with_lexicons(session, Plan.of([]), names, sender, receiver)
        return cls(plan.sender, plan.receiver)

    def concept_of(self, name: str) -> str | None:
        found = (each.concept_of(name) for each in (self.source, self.target) if each)
        return next(filter(None, found), None)

    def texts(self, values: pl.Series, concept: str | None) -> pl.Series:
        """Give each cell as one text, with the set's values. A blank is null."""
        changes = value_map(self.source, self.target, concept)
        column = Column(values.name, 0, repeated=values.dtype == pl.List(pl.String))
        frame = values.alias(column.key).to_frame()
        if changes:
            text = pl.element() if column.repeated else pl.first()
            mapped = pl.coalesce(cleaned(text).replace_strict(changes, default=None), text)
            frame = frame.select(pl.first().list.eval(mapped) if column.repeated else mapped)
        return frame.select(text_of(column)).to_series()


class SetTerms:
    """A set's terms have the positions of its records' columns. New ones are added at the end."""

    def __init__(self, stored: Iterable[Mapping[str, Any]]) -> None:
        self.terms = [SetTerm(**each) for each in stored]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(term.name for term in self.terms)

    def to_documents(self) -> list[dict[str, Any]]:
        return list(map(asdict, self.terms))

    def position_of(self, name: str) -> int:
        keys = list(map(name_key, self.names))
        if name_key(name) not in keys:
            raise NotFoundError(f"the set has no term '{name}'{suggest(name, self.names)}")
        return keys.index(name_key(name))

    def find(
        self, name: str, concept: str | None, translation: Translation, taken: Collection[int] = ()
    ) -> int | None:
        """Find the term that a column means. Two concepts never meet, whatever their names."""
        free = [(at, term) for at, term in enumerate(self.terms) if at not in taken]
        found = [at for at, term in free if concept and term.concept == concept]
        for key in map(name_key, (term_in(translation.target, concept, name), name)):
            found += [
                at for at, t in free if name_key(t.name) == key and not (t.concept and concept)
            ]
        return found[0] if found else None

    def take(self, column: SetTerm, translation: Translation, taken: Collection[int]) -> int:
        """Find the term that a column means, or add one."""
        if (at := self.find(column.name, column.concept, translation, taken)) is not None:
            term = self.terms[at]
            is_repeated = term.is_repeated or column.is_repeated
            self.terms[at] = SetTerm(term.name, term.concept or column.concept, is_repeated)
            return at
        name = wanted = term_in(translation.target, column.concept, column.name).strip()
        known, count = set(map(name_key, self.names)), 1
        while name_key(name) in known:
            name = f"{wanted} ({(count := count + 1)})"
        self.terms.append(replace(column, name=name))
        return len(self.terms) - 1
