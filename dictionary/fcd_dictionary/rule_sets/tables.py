"""Two tables hold the rule sets and their versions."""

from datetime import datetime
from typing import Any, ClassVar

import sqlalchemy as sa
from sqlmodel import Field, Session, SQLModel

from fcd_dictionary.lists.tables import LONGEST_AUTHOR
from fcd_runtime.storage.audit import Subject
from fcd_runtime.storage.columns import Document, LongText, Name, column, created

LONGEST_NOTE = 500


class RuleSetHead(SQLModel, table=True):
    """A head names a rule set's active version, and the compatibility that new ones must keep."""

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
    """The text is as it was typed in the console or in a file, with its comments."""
    note: str | None = column(Name(LONGEST_NOTE), default=None)
    is_draft: bool = Field(default=False, sa_column_kwargs={"server_default": sa.false()})
    """A draft has never been active."""

    unaudited: ClassVar = ("text",)

    def audited_as(self, _session: Session) -> Subject:
        return Subject("rule-set-version", self.name, self.organization)
