"""How the commands name a node and a time."""

from dataclasses import replace
from typing import Annotated

import typer

from fcd.access import OPERATOR, Caller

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


def within(organization: str | None, caller: Caller = OPERATOR) -> Caller:
    return replace(caller, organization=caller.owner(organization)) if organization else caller
