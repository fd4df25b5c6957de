"""The dictionary's tables."""

from datetime import datetime
from typing import Any, ClassVar

import sqlalchemy as sa
from sqlmodel import Field, Index, Session, SQLModel

from fcd_runtime.storage.audit import Subject
from fcd_runtime.storage.columns import Document, LongText, Moment, Name, column, created

LONGEST_TERM = 255
LONGEST_IDENTIFIER = 290  # of an IRDI
LONGEST_KEY = 40
LONGEST_NOTE = 500
LONGEST_AUTHOR = 64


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
    """Nothing more may choose or change it. What was stored with it is still translated."""

    def audited_as(self, _session: Session) -> Subject:
        return Subject("vocabulary", self.name, self.organization)

    def name_scope(self) -> dict[str, str]:
        return {}


class Term(SQLModel, table=True):
    __tablename__ = "terms"
    __table_args__ = (Index("ix_terms_coverage", "vocabulary", "identifier", "active"),)

    vocabulary: str = column(Name(100), primary_key=True, foreign_key="vocabularies.name")
    folded: str = column(Name(LONGEST_TERM), primary_key=True)
    """The term as `name_key` gives it."""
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
    """The terms of a vocabulary from one on, as `term_pages` searches them."""

    __tablename__ = "term_pages"

    vocabulary: str = column(Name(100), primary_key=True, foreign_key="vocabularies.name")
    first_term: str = column(Name(LONGEST_TERM), primary_key=True)
    first_language: str = column(Name(35), primary_key=True)
    names: str = column(LongText(), default="\n")
    """A line for each term, between line breaks."""
    texts: str = column(LongText(), default="")
    """A line for each term: its identifier and definition."""
    terms: list[list[str]] = column(Document(), default_factory=list)
    """The folded term and the language of each line."""


class TermKey(SQLModel, table=True):
    """A place of a term in the order that `likeness` searches. Keys are never removed."""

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


class RuleSetHead(SQLModel, table=True):
    __tablename__ = "rule_sets"

    organization: str = column(Name(100), primary_key=True)
    name: str = column(Name(64), primary_key=True)
    active_version: int
    compatibility: str = column(Name(16))

    def audited_as(self, _session: Session) -> Subject:
        return Subject("rule-set", self.name, self.organization)

    def name_scope(self) -> dict[str, str]:
        return {"organization": self.organization}


class RuleSetVersion(SQLModel, table=True):
    __tablename__ = "rule_set_versions"

    organization: str = column(Name(100), primary_key=True)
    name: str = column(Name(64), primary_key=True)
    version: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    document: dict[str, Any] = column(Document())
    author: str = column(Name(LONGEST_AUTHOR))
    created_at: datetime = created()
    text: str | None = column(LongText(), default=None)
    """As it was typed in the console, with its comments."""
    note: str | None = column(Name(LONGEST_NOTE), default=None)
    is_draft: bool = Field(default=False, sa_column_kwargs={"server_default": sa.false()})
    """It has never been active."""

    unaudited: ClassVar = ("text",)

    def audited_as(self, _session: Session) -> Subject:
        return Subject("rule-set-version", self.name, self.organization)


class ListVersion(SQLModel, table=True):
    __tablename__ = "reference_list_versions"

    organization: str = column(Name(100), primary_key=True)
    name: str = column(Name(64), primary_key=True)
    version: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    is_latest: bool = True
    column_names: list[str] = column(Document())
    kept_columns: dict[str, list[str]] | None = column(Document(), default=None)
    """`list_columns` notes here the columns of the rules that were bound before these came."""
    row_count: int
    content: list[list[str | None]] = column(Document())
    author: str = column(Name(LONGEST_AUTHOR))
    created_at: datetime = created()

    unaudited: ClassVar = ("content",)

    def audited_as(self, _session: Session) -> Subject:
        return Subject("list-version", self.name, self.organization)

    def name_scope(self) -> dict[str, str] | None:
        return {"organization": self.organization} if self.version == 1 else None
