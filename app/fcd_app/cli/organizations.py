"""The `--organization` of commands that only look, and so create none."""

from dataclasses import replace

from sqlmodel import Session, select

from fcd.errors import NotFoundError, suggest
from fcd_manager.access.tables import Organization
from fcd_runtime.callers import DEFAULT_ORGANIZATION, OPERATOR, Caller


def within(session: Session, organization: str | None, caller: Caller = OPERATOR) -> Caller:
    if organization is None:
        return caller
    known = [*session.exec(select(Organization.name)), DEFAULT_ORGANIZATION]
    if organization not in known:
        cause = f"there is no organization '{organization}'"
        raise NotFoundError(cause + suggest(organization, known))
    return replace(caller, organization=caller.owner(organization))
