"""What the commands share that work on the installation's database."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer
from pydantic import BaseModel
from sqlmodel import Session

from fcd.report.wording import visible
from fcd_app.cli.terminal import print_json, printing
from fcd_app.installation import open_database
from fcd_app.settings import load_settings

Organization = Annotated[
    str | None, typer.Option(help="Naming one creates it. The default is 'default'.")
]


@contextmanager
def reading() -> Iterator[Session]:
    with open_database(load_settings()) as database, database.read() as session:
        yield session


@contextmanager
def writing() -> Iterator[Session]:
    with open_database(load_settings()) as database, database.write() as session:
        yield session


@printing()
def show(view: BaseModel, words: str, *, as_json: bool) -> None:
    if as_json:
        print_json(view.model_dump(mode="json"))
    else:
        typer.echo(visible(words, 2000))


@printing()
def show_table(views: Iterable[BaseModel], fields: Sequence[str], *, as_json: bool) -> None:
    """With `--json`, every field of each; else these, in columns."""
    rows = [view.model_dump(mode="json") for view in views]
    if as_json:
        print_json(rows)
        return
    titles = [name.removeprefix("is_").replace("_", " ").upper() for name in fields]
    lines = [titles, *([visible(_words(row[name]), 80) for name in fields] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def _words(value: object) -> str:
    match value:
        case None | False:
            return ""
        case True:
            return "yes"
        case list():
            return ", ".join(map(_words, value))
        case {"term": term, "identifier": identifier}:
            return f"{term} ({identifier})"
        case _:
            return str(value)
