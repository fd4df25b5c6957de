"""These tables hold organizations, applications and people."""

from datetime import datetime
from typing import ClassVar

from sqlmodel import Session, SQLModel

from fcd_runtime.storage.audit import Subject
from fcd_runtime.storage.columns import Moment, Name, column, created


class Installation(SQLModel, table=True):
    """The installation has one row, which the migration makes."""

    __tablename__ = "installation"

    id: str = column(Name(32), primary_key=True)
    secret: str = column(Name(64))
    """The hashes that stand for records are keyed with this secret."""


class Organization(SQLModel, table=True):
    __tablename__ = "organizations"

    name: str = column(Name(100), primary_key=True)


class Application(SQLModel, table=True):
    __tablename__ = "applications"

    name: str = column(Name(64), primary_key=True)
    organization: str = column(Name(100), foreign_key="organizations.name", index=True)
    vocabulary: str | None = column(Name(100), default=None, foreign_key="vocabularies.name")
    language: str | None = column(Name(35), default=None)
    is_steward: bool = False
    uses_kafka: bool = True
    """In the mesh, the application has an inbound and an outbound topic."""

    def audited_as(self, _session: Session) -> Subject:
        return Subject("application", self.name, self.organization)

    def name_scope(self) -> dict[str, str]:
        return {}


class Token(SQLModel, table=True):
    __tablename__ = "tokens"

    sha256: str = column(Name(64), primary_key=True)
    application: str = column(Name(64), foreign_key="applications.name", index=True)
    created_at: datetime = created()
    ends_at: datetime | None = column(Moment(), default=None)

    unaudited: ClassVar = ("sha256",)

    def audited_as(self, session: Session) -> Subject:
        owner = session.get_one(Application, self.application).organization
        return Subject("token", self.application, owner)


class Person(SQLModel, table=True):
    __tablename__ = "people"

    name: str = column(Name(100), primary_key=True)
    organization: str = column(Name(100), foreign_key="organizations.name", index=True)
    role: str = column(Name(16))
    is_active: bool = True
    password_hash: str = column(Name(255))

    unaudited: ClassVar = ("password_hash",)

    def audited_as(self, _session: Session) -> Subject:
        return Subject("person", self.name, self.organization)

    def name_scope(self) -> dict[str, str]:
        return {}


class SignIn(SQLModel, table=True):
    __tablename__ = "sign_ins"

    sha256: str = column(Name(64), primary_key=True)
    person: str = column(Name(100), foreign_key="people.name", index=True)
    ends_at: datetime = column(Moment())
