"""A person has a role and a password, and gets a token by signing in."""

import secrets
import threading
import time
import unicodedata
from datetime import datetime, timedelta
from functools import cache, lru_cache
from typing import Annotated, Literal

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from pydantic import BaseModel, ConfigDict, Field
from sqlmodel import Session, col, delete, select

from fcd.errors import (
    BusyError,
    ConflictError,
    FcdError,
    NotFoundError,
    UnauthenticatedError,
    suggest,
)
from fcd.names import checked_title
from fcd_manager.access.applications import ensure_organization
from fcd_manager.access.tables import Person, SignIn
from fcd_runtime.callers import Caller, Right, token_hash
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database, changed
from fcd_runtime.storage.pages import Page, Paging

TOKEN_PREFIX = "fcd_person_"

_SIGNED_IN_FOR = timedelta(hours=12)
_SHORTEST_PASSWORD = 12
_FREE_ATTEMPTS, _LONGEST_WAIT_SECONDS = 5, 300
_HASHER = PasswordHasher()
_HASHING = threading.Semaphore(2)
"""Each hash takes 64 MiB."""

RoleName = Literal["viewer", "steward", "admin"]
Password = Annotated[str, Field(max_length=1000)]


class PersonSettings(BaseModel):
    """These settings change a person. What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    role: RoleName | None = None
    is_active: bool | None = None
    password: Password | None = None


class NewPerson(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    role: RoleName = "viewer"
    password: Password


class PersonView(BaseModel):
    name: str
    organization: str
    role: str
    is_active: bool

    @classmethod
    def of(cls, person: Person) -> "PersonView":
        return cls.model_validate(person, from_attributes=True)


class SignedIn(BaseModel):
    token: str
    ends_at: datetime
    person: PersonView


def add_person(
    session: Session, caller: Caller, new: NewPerson, organization: str | None = None
) -> PersonView:
    if session.get(Person, checked_title(new.name, "a person")):
        raise ConflictError(f"the name '{new.name}' is taken; choose another")
    owner = ensure_organization(session, caller.owner(organization))
    person = Person(
        name=new.name, organization=owner, role=new.role, password_hash=_hash(new.password)
    )
    session.add(person)
    return PersonView.of(person)


def change_person(
    session: Session, caller: Caller, name: str, settings: PersonSettings
) -> PersonView:
    """Change a person at once. A new password, or leaving, ends the person's sign-ins."""
    person = find_person(session, caller, name)
    is_oneself = (caller.kind, caller.name) == ("person", name)
    if is_oneself and (settings.is_active is False or settings.role not in (None, person.role)):
        raise ConflictError("another admin must change your own role, so that one always remains")
    person.sqlmodel_update(settings.model_dump(exclude={"password"}, exclude_none=True))
    if settings.password is not None:
        person.password_hash = _hash(settings.password)
    if settings.password is not None or not person.is_active:
        changed(session, delete(SignIn).filter_by(person=name))
    return PersonView.of(person)


def find_person(session: Session, caller: Caller, name: str) -> Person:
    person = session.get(Person, name)
    if person is None or not caller.may_see(person.organization):
        known = [each.name for each in list_people(session, caller, Paging(limit=1000)).items]
        raise NotFoundError(f"there is no person '{name}'{suggest(name, known)}")
    return person


def list_people(session: Session, caller: Caller, paging: Paging) -> Page[PersonView]:
    query = select(Person)
    if caller.organization:
        query = query.filter_by(organization=caller.organization)
    return paging.of(session, query, [Person.name], PersonView.of)


def has_admin(session: Session) -> bool:
    """Tell whether any organization has an active admin."""
    admins = select(Person.name).filter_by(role="admin", is_active=True)
    return session.exec(admins.limit(1)).first() is not None


def caller_of(person: Person) -> Caller:
    if not person.is_active:
        raise UnauthenticatedError(f"'{person.name}' is no longer active")
    return Caller(person.name, person.organization, Right[person.role.upper()], "person")


def authenticate(session: Session, token: str) -> Caller:
    live = select(Person).join(SignIn).where(SignIn.sha256 == token_hash(token))
    person = session.exec(live.where(SignIn.ends_at > now())).first()
    if person is None:
        raise UnauthenticatedError("the token is unknown or has ended; sign in again")
    return caller_of(person)


def sign_in(database: Database, name: str, password: str) -> SignedIn:
    person = verified(database, name, password)
    token, ends_at = TOKEN_PREFIX + secrets.token_hex(32), now() + _SIGNED_IN_FOR
    with database.write() as session:
        changed(session, delete(SignIn).where(col(SignIn.ends_at) < now()))
        session.add(SignIn(sha256=token_hash(token), person=person.name, ends_at=ends_at))
    return SignedIn(token=token, ends_at=ends_at, person=PersonView.of(person))


def sign_out(session: Session, token: str) -> None:
    changed(session, delete(SignIn).filter_by(sha256=token_hash(token)))


def verified(database: Database, name: str, password: str) -> Person:
    """Check a password. An unknown name takes as long as a wrong one, and gets the same words."""
    with database.read() as session:
        person = session.get(Person, name)
    attempts = _attempts_at(database.name, name)
    with _HASHING:
        attempts.count_one()
        try:
            _HASHER.verify(person.password_hash if person else _decoy(), _normal(password))
        except VerificationError:
            person = None
    if person is None or not person.is_active:
        raise UnauthenticatedError("the name or the password is wrong")
    attempts.failed = 0
    return person


class _PasswordAttempts:
    """Wrong passwords are counted by name. After a few, each further try waits twice as long."""

    failed, last = 0, 0.0

    def count_one(self) -> None:
        wait = min(2.0 ** min(self.failed - _FREE_ATTEMPTS, 20), _LONGEST_WAIT_SECONDS)
        left = self.last + wait - time.monotonic()
        if self.failed >= _FREE_ATTEMPTS and left > 0:
            raise BusyError("too many wrong passwords; wait a moment", retry_after=int(left) + 1)
        self.failed, self.last = self.failed + 1, time.monotonic()


@lru_cache(100_000)
def _attempts_at(_database: str, _name: str) -> _PasswordAttempts:
    return _PasswordAttempts()


@cache
def _decoy() -> str:
    return _HASHER.hash(secrets.token_hex())


def checked_password(password: str) -> str:
    if len(password) < _SHORTEST_PASSWORD:
        raise FcdError(f"a password has at least {_SHORTEST_PASSWORD} characters")
    return password


def _hash(password: str) -> str:
    normal = _normal(checked_password(password))
    with _HASHING:
        return _HASHER.hash(normal)


def _normal(password: str) -> str:
    """Normalize a password, since keyboards differ in how they spell an accent."""
    return unicodedata.normalize("NFKC", password)
