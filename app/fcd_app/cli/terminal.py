"""Commands print their results to stdout, and progress, warnings and errors to stderr."""

import json
import os
import re
import signal
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from enum import IntEnum
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from fcd.errors import OutputError
from fcd.progress import Progress, silent

if TYPE_CHECKING:
    from pydantic import BaseModel

    from fcd.report.model import Report

_SECONDS_BEFORE_A_BAR = 0.5
_LONGEST_LINE = 2000
_MOMENT = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]{8,}Z")

REASON: ContextVar[str | None] = ContextVar("reason", default=None)
"""This holds what `fcd --reason` has given."""

MAY_STOP: ContextVar[frozenset[str]] = ContextVar("may_stop", default=frozenset())
"""This holds the feeds that `fcd --stop-feed` has named."""

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


class Exit(IntEnum):
    PASSED = 0
    QUARANTINED = 1
    UNUSABLE = 2
    DATASET_HELD = 3
    NOTHING_YET = 4
    FAULT = 70
    CLOSED_PIPE = 141
    """A shell gives this status to a program that SIGPIPE has ended."""


def complain(kind: str, text: str) -> None:
    """Print an error or a warning. Control characters in it cannot steer the terminal."""
    colour = "red" if kind == "error" else "yellow"
    for line in text.split("\n"):
        harmless = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
        typer.echo(f"{typer.style(kind, fg=colour, bold=True)}: {harmless}", err=True)


def print_json(result: object) -> None:
    print_text(json.dumps(result, indent=2, ensure_ascii=False, default=str) + "\n")


def say(lines: Iterable[str]) -> None:
    """Print results in words. As in `complain`, users' text cannot steer the terminal."""
    from fcd.report.wording import visible

    with printing():
        for line in lines:
            typer.echo(visible(line, _LONGEST_LINE))


def print_text(text: str) -> None:
    """Print a file's content, in UTF-8 whatever the locale, as JSON and YAML require."""
    with printing():
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))


@contextmanager
def printing() -> Iterator[None]:
    """Turn a failure to write the block's results into an error that the user can mend."""
    if sys.stdout is None:
        raise OutputError("cannot write to standard output: it is closed")
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        raise  # a reader such as `head` has seen enough, and the command ends quietly
    except OSError as error:
        discard(sys.stdout)
        raise OutputError(f"cannot write to standard output: {error.strerror}") from error


def discard(stream: TextIO) -> None:
    """Silence a stream that has failed, which Python would flush again on its way out."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


@contextmanager
def stoppable() -> Iterator[None]:
    """Ctrl-C or a request to end unwinds the block once, so that its clean-up runs to the end.

    Enter it after Polars is imported: Polars' own handler would interrupt a second time.
    """
    numbers = (signal.SIGINT, signal.SIGTERM)

    def stop(number: int, _frame: object) -> None:
        for each in numbers:
            signal.signal(each, signal.SIG_IGN)
        sys.exit(128 + number)

    earlier = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show a bar on a terminal, once the work has lasted long enough to need one."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    bar = Bar(console=Console(stderr=True), transient=True)
    task, started = bar.add_task(""), time.monotonic()
    with ExitStack() as shown:

        def show(name: str, share: float | None) -> None:
            if not bar.live.is_started and time.monotonic() - started > _SECONDS_BEFORE_A_BAR:
                shown.enter_context(bar)
            if name != bar.tasks[0].description or (share or 0) < bar.tasks[0].completed:
                bar.reset(task, description=name, total=1, start=share is not None)
            bar.update(task, completed=share or 0)

        yield show


def exit_for(report: "Report") -> Exit:
    if report["dataset"]:
        return Exit.DATASET_HELD
    return Exit.QUARANTINED if report["quarantined"] else Exit.PASSED


def show(view: "BaseModel | Mapping[str, Any]", *lines: str, as_json: bool) -> None:
    if as_json:
        print_json(view if isinstance(view, Mapping) else view.model_dump(mode="json"))
    else:
        say(lines)


@printing()
def show_table(
    views: Iterable["BaseModel"],
    fields: Sequence[str],
    *,
    as_json: bool,
    widest: int = 80,
    limit: int = 0,
) -> None:
    """Print the fields in columns, or with `--json` every field. A limit of 0 lists all."""
    from fcd.report.wording import visible

    rows = [view.model_dump(mode="json") for view in islice(views, limit or None)]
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
