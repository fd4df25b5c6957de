"""How the commands name a node and a time."""

from dataclasses import replace
from typing import Annotated

import typer
from sqlmodel import Session, select

from fcd.access import DEFAULT_ORGANIZATION, OPERATOR, Caller
from fcd.errors import NotFoundError, suggest
from fcd_manager.tables import Organization

NAME_WIDTH = 500
"""In a table: a name that is cut short could not be given to the next command."""

NodeName = Annotated[str, typer.Argument(metavar="NAME", help="A data set or a job.")]
Namespace = Annotated[
    str | None, typer.Option(metavar="NS", help="Needed if several have the name.")
]
Column = Annotated[str | None, typer.Option(metavar="C", help="This column of the data set.")]
IsJob = Annotated[bool, typer.Option("--job", help="The job, if a data set has its name too.")]
At = Annotated[
    str | None, typer.Option(metavar="DATE", help="As of this time, or this day's end in UTC.")
]
Within = Annotated[str | None, typer.Option("--organization", help="Look only in this one.")]


def within(session: Session, organization: str | None, caller: Caller = OPERATOR) -> Caller:
    if organization is None:
        return caller
    known = [*session.exec(select(Organization.name)), DEFAULT_ORGANIZATION]
    if organization not in known:
        cause = f"there is no organization '{organization}'"
        raise NotFoundError(cause + suggest(organization, known))
    return replace(caller, organization=caller.owner(organization))
