"""What the commands share that work on the installation's database."""

import getpass
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Annotated

import typer
from pydantic import BaseModel
from sqlmodel import Session

from fcd.report.wording import visible
from fcd_app.cli.terminal import MAY_STOP, REASON, print_json, printing
from fcd_app.cli.terminal import say as say
from fcd_app.installation import manager_of, open_database, open_for_adding
from fcd_app.settings import load_settings
from fcd_manager.manager import Manager
from fcd_runtime.callers import OPERATOR, Caller

_MOMENT = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]{8,}Z")

Organization = Annotated[
    str | None, typer.Option(help="Naming one creates it. The default is 'default'.")
]
FeedName = Annotated[
    str, typer.Option("--feed", metavar="F", help="The feed's name.", show_default=False)
]
ActingAs = Annotated[
    str | None,
    typer.Option("--as", metavar="USER", help="In this person's name, and with their role."),
]
Why = Annotated[str | None, typer.Option("--reason", help="For the audit log.")]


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
    settings, caller = load_settings(), _operator()
    with open_database(settings) as database:
        if person is not None:
            from fcd_manager.access import people

            with database.read() as session:
                caller = people.caller_of(people.find_person(session, caller, person))
        manager = manager_of(settings, database, takes_records=False)
        yield manager, replace(caller, reason=reason or REASON.get())


def _operator() -> Caller:
    """Named as the machine knows its user."""
    operator = replace(OPERATOR, reason=REASON.get(), may_stop=MAY_STOP.get())
    with suppress(KeyError, OSError):
        return replace(operator, name=getpass.getuser()[:100])
    return operator


def show(view: BaseModel, *lines: str, as_json: bool) -> None:
    if as_json:
        print_json(view.model_dump(mode="json"))
    else:
        say(lines)


@printing()
def show_table(
    views: Iterable[BaseModel], fields: Sequence[str], *, as_json: bool, widest: int = 80
) -> None:
    """With `--json`, every field of each; else these, in columns."""
    rows = [view.model_dump(mode="json") for view in views]
    if as_json:
        print_json(rows)
        return
    titles = [name.removeprefix("is_").replace("_", " ").upper() for name in fields]
    lines = [titles, *([visible(_words(row[name]), widest) for name in fields] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def _words(value: object) -> str:
    match value:
        case None | False:
            return ""
        case True:
            return "yes"
        case float():
            return f"{value:.2f}"
        case str() if _MOMENT.fullmatch(value):
            return value[:19].replace("T", " ")
        case list():
            return ", ".join(map(_words, value))
        case {"term": term, "identifier": identifier}:
            return f"{term} ({identifier})"
        case _:
            return str(value)
