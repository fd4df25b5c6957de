"""The lineage commands name a node and a time with these options."""

from typing import Annotated

import typer

NAME_WIDTH = 500
"""A table shows names whole, since one that is cut short could not be given to the next command."""

NodeName = Annotated[str, typer.Argument(metavar="NAME", help="A data set or a job.")]
Namespace = Annotated[
    str | None, typer.Option(metavar="NS", help="Needed if several have the name.")
]
Column = Annotated[str | None, typer.Option(metavar="C", help="This column of the data set.")]
IsJob = Annotated[bool, typer.Option("--job", help="The job, if a data set has its name too.")]
Limit = Annotated[int, typer.Option(min=0, metavar="N", help="List no more; 0 for all.")]
At = Annotated[
    str | None, typer.Option(metavar="DATE", help="As of this time, or this day's end in UTC.")
]
Within = Annotated[str | None, typer.Option("--organization", help="Look only in this one.")]
