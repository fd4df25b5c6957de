"""Commands open the installation in the name of the operator or of a person."""

import getpass
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeVar

from sqlmodel import Session, select

from fcd.errors import NotFoundError, suggest
from fcd_app.cli.terminal import MAY_STOP, REASON
from fcd_app.installation import manager_of, open_database, open_for_adding
from fcd_app.settings import load_settings
from fcd_manager.access.tables import Organization
from fcd_manager.manager import Manager
from fcd_runtime.callers import DEFAULT_ORGANIZATION, OPERATOR, Caller, Right

Done = TypeVar("Done")


@contextmanager
def reading() -> Iterator[Session]:
    with open_database(load_settings()) as database, database.read() as session:
        yield session


@contextmanager
def writing(*, create: bool = False) -> Iterator[Session]:
    """Open a transaction. `create` is for what can be the first thing in an installation."""
    with (
        (open_for_adding if create else open_database)(load_settings()) as database,
        database.used_by(_operator()).write() as session,
    ):
        yield session


@contextmanager
def managing(
    person: str | None = None, reason: str | None = None
) -> Iterator[tuple[Manager, Caller]]:
    """Give the manager's parts, and the caller: the person, or else the operator."""
    settings, caller = load_settings(), _operator()
    with open_database(settings) as database:
        if person is not None:
            from fcd_manager.access import people

            with database.read() as session:
                caller = people.caller_of(people.find_person(session, caller, person))
        manager = manager_of(settings, database, takes_records=False)
        yield manager, replace(caller, reason=reason or REASON.get())


@contextmanager
def writing_as(person: str | None, reason: str | None) -> Iterator[tuple[Session, Caller]]:
    with (
        managing(person, reason) as (manager, caller),
        manager.database.used_by(caller).write() as session,
    ):
        yield session, caller


def as_steward(
    person: str | None, reason: str | None, change: Callable[..., Done], *arguments: Any
) -> Done:
    """Make a change that takes a session and a caller, and that needs a steward."""
    with writing_as(person, reason) as (session, caller):
        caller.require(Right.STEWARD)
        return change(session, caller, *arguments)


def _operator() -> Caller:
    """Name the operator as the machine knows its user."""
    operator = replace(OPERATOR, reason=REASON.get(), may_stop=MAY_STOP.get())
    with suppress(KeyError, OSError):
        return replace(operator, name=getpass.getuser()[:100])
    return operator


def caller_within(session: Session, organization: str | None, caller: Caller = OPERATOR) -> Caller:
    """Confine the caller to an organization. It must exist, since looking creates none."""
    if organization is None:
        return caller
    known = [*session.exec(select(Organization.name)), DEFAULT_ORGANIZATION]
    if organization not in known:
        cause = f"there is no organization '{organization}'"
        raise NotFoundError(cause + suggest(organization, known))
    return replace(caller, organization=caller.owner(organization))
