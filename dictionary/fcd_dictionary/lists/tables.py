"""One table holds the versions of all reference lists."""

from datetime import datetime
from typing import ClassVar

from sqlmodel import Field, Session, SQLModel

from fcd_runtime.storage.audit import Subject
from fcd_runtime.storage.columns import Document, Name, column, created

LONGEST_AUTHOR = 64


class ListVersion(SQLModel, table=True):
    __tablename__ = "reference_list_versions"

    organization: str = column(Name(100), primary_key=True)
    name: str = column(Name(64), primary_key=True)
    version: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    is_latest: bool = True
    column_names: list[str] = column(Document())
    kept_columns: dict[str, list[str]] | None = column(Document(), default=None)
    """`columns.py` notes here the columns of the rules that were bound before these came."""
    row_count: int
    content: list[list[str | None]] = column(Document())
    author: str = column(Name(LONGEST_AUTHOR))
    created_at: datetime = created()

    unaudited: ClassVar = ("content",)

    def audited_as(self, _session: Session) -> Subject:
        return Subject("list-version", self.name, self.organization)

    def name_scope(self) -> dict[str, str] | None:
        return {"organization": self.organization} if self.version == 1 else None
