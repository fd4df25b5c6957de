"""The terms' tables hold concepts, vocabularies, terms, value maps and the search index."""

from collections.abc import Iterable
from datetime import datetime

from sqlmodel import Index, Session, SQLModel

from fcd_runtime.storage.audit import Subject
from fcd_runtime.storage.columns import Document, LongText, Moment, Name, column

LONGEST_TERM = 255
LONGEST_IDENTIFIER = 290  # of an IRDI
LONGEST_KEY = 40


class Concept(SQLModel, table=True):
    __tablename__ = "concepts"

    identifier: str = column(Name(LONGEST_IDENTIFIER), primary_key=True)
    organization: str = column(Name(100))
    active: bool = True

    def audited_as(self, _session: Session) -> Subject:
        return Subject("concept", self.identifier, self.organization)


class Vocabulary(SQLModel, table=True):
    __tablename__ = "vocabularies"

    name: str = column(Name(100), primary_key=True)
    organization: str = column(Name(100), index=True)
    language: str = column(Name(35), default="en")
    strict: bool = False
    version: int = 0
    retired_at: datetime | None = column(Moment(), default=None)
    """A retired one cannot be chosen or changed. What was stored with it is still translated."""

    def audited_as(self, _session: Session) -> Subject:
        return Subject("vocabulary", self.name, self.organization)

    def name_scope(self) -> dict[str, str]:
        return {}


class Term(SQLModel, table=True):
    __tablename__ = "terms"
    __table_args__ = (Index("ix_terms_coverage", "vocabulary", "identifier", "active"),)

    vocabulary: str = column(Name(100), primary_key=True, foreign_key="vocabularies.name")
    folded: str = column(Name(LONGEST_TERM), primary_key=True)
    """The term is folded by `name_key`."""
    language: str = column(Name(35), primary_key=True)
    term: str = column(Name(LONGEST_TERM))
    identifier: str = column(
        Name(LONGEST_IDENTIFIER), foreign_key="concepts.identifier", index=True
    )
    definition: str | None = column(LongText(), default=None)
    active: bool = True
    preferred: bool = False

    def audited_as(self, session: Session) -> Subject:
        owner = session.get_one(Vocabulary, self.vocabulary).organization
        return Subject("term", f"{self.vocabulary}/{self.term}", owner)


class TermPage(SQLModel, table=True):
    """A page holds a vocabulary's terms from one on, as `search_index` searches them."""

    __tablename__ = "term_pages"

    vocabulary: str = column(Name(100), primary_key=True, foreign_key="vocabularies.name")
    first_term: str = column(Name(LONGEST_TERM), primary_key=True)
    first_language: str = column(Name(35), primary_key=True)
    names: str = column(LongText(), default="\n")
    """Each term has a line, between line breaks."""
    texts: str = column(LongText(), default="")
    """Each term has a line with its identifier and definition."""
    terms: list[list[str]] = column(Document(), default_factory=list)
    """Each line belongs to this folded term and language."""


class TermKey(SQLModel, table=True):
    """A key gives a term a place in the order that `likeness` searches. Keys are never removed."""

    __tablename__ = "term_keys"
    __table_args__ = ({"sqlite_with_rowid": False},)

    organization: str = column(Name(100), primary_key=True)
    sort_key: str = column(Name(LONGEST_KEY), primary_key=True)
    term: str = column(Name(LONGEST_TERM), primary_key=True)


class ValueMapping(SQLModel, table=True):
    __tablename__ = "value_mappings"

    vocabulary: str = column(Name(100), primary_key=True, foreign_key="vocabularies.name")
    identifier: str = column(
        Name(LONGEST_IDENTIFIER), primary_key=True, foreign_key="concepts.identifier"
    )
    value: str = column(Name(LONGEST_TERM), primary_key=True)
    shared_value: str = column(Name(LONGEST_TERM))
    position: int
    """Of several values with one shared value, the first is the one that is delivered."""

    def audited_as(self, session: Session) -> Subject:
        owner = session.get_one(Vocabulary, self.vocabulary).organization
        return Subject("value", f"{self.vocabulary}/{self.identifier}", owner)


class UnknownTerm(SQLModel, table=True):
    __tablename__ = "unknown_terms"

    vocabulary: str = column(Name(100), primary_key=True, foreign_key="vocabularies.name")
    folded: str = column(Name(LONGEST_TERM), primary_key=True)
    term: str = column(Name(LONGEST_TERM))
    kind: str = column(Name(16))
    identifier: str | None = column(Name(LONGEST_IDENTIFIER), default=None)
    times_seen: int = 0
    last_seen: datetime = column(Moment())


def without_nul(texts: Iterable[str]) -> set[str]:
    """Keep the texts that can be looked up. No name holds a NUL, and PostgreSQL refuses one."""
    return {text for text in texts if "\0" not in text}
