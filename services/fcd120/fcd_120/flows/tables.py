"""These tables hold concept lineage."""

from typing import Any

from sqlmodel import Session, SQLModel

from fcd_runtime.storage.audit import Subject
from fcd_runtime.storage.columns import Document, LongText, Name, column

LONGEST_NAME = 200
FORMAT_VERSION = 1


class NetworkHead(SQLModel, table=True):
    """A network's head is the row that writers lock, so no flow names what another is removing."""

    __tablename__ = "flow_networks"

    organization: str = column(Name(100), primary_key=True)
    revision: str = column(Name(32))
    """Each change sets a random value, and no counter, which a restored backup could repeat."""
    format_version: int = FORMAT_VERSION
    """The documents in this network's rows have this format."""


class TaxonomyRow(SQLModel, table=True):
    __tablename__ = "flow_taxonomies"

    organization: str = column(Name(100), primary_key=True)
    name: str = column(Name(100), primary_key=True)
    position: int

    def audited_as(self, _session: Session) -> Subject:
        return Subject("taxonomy", self.name, self.organization)


class ElementRow(SQLModel, table=True):
    __tablename__ = "flow_elements"

    organization: str = column(Name(100), primary_key=True)
    taxonomy: str = column(Name(100), primary_key=True)
    name: str = column(Name(LONGEST_NAME), primary_key=True)
    parent: str | None = column(Name(LONGEST_NAME), default=None)
    identifiers: list[str] = column(Document(), default_factory=list)

    def audited_as(self, _session: Session) -> Subject:
        return Subject("element", f"{self.taxonomy}/{self.name}", self.organization)

    def name_scope(self) -> dict[str, str]:
        return {"organization": self.organization, "taxonomy": self.taxonomy}


class SystemRow(SQLModel, table=True):
    __tablename__ = "flow_systems"

    organization: str = column(Name(100), primary_key=True)
    name: str = column(Name(LONGEST_NAME), primary_key=True)
    type: str = column(Name(32))
    description: str = column(LongText(), default="")
    aliases: list[str] = column(Document(), default_factory=list)

    def audited_as(self, _session: Session) -> Subject:
        return Subject("system", self.name, self.organization)

    def name_scope(self) -> dict[str, str]:
        return {"organization": self.organization}


class FlowRow(SQLModel, table=True):
    __tablename__ = "flows"

    organization: str = column(Name(100), primary_key=True)
    producer: str = column(Name(LONGEST_NAME), primary_key=True)
    consumer: str = column(Name(LONGEST_NAME), primary_key=True)
    boundary_groups: list[dict[str, Any]] = column(Document())
    """Each group has the fields of `model.Group`."""

    def audited_as(self, _session: Session) -> Subject:
        return Subject("flow", f"{self.producer} > {self.consumer}", self.organization)
