"""The options that choose among exchanges, one for each field of a `Question`."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from fcd_120.exchanges.choice import Question
from fcd_app.cli.lineage.options import Namespace


def _text(metavar: str, help: str) -> Any:
    return Annotated[str | None, typer.Option(metavar=metavar, help=help)]


_OPTIONS = {
    "message": _text("ID", "FCD's id of a message."),
    "feed": _text("F", "What went by this feed."),
    "sender": _text("APP", "What this application sent."),
    "dataset": _text("NAME", "What came from this data set."),
    "namespace": Namespace,
    "rules": _text("NAME", "What this rule set or fingerprint judged."),
    "version": Annotated[int | None, typer.Option(min=1, max=2**31 - 1, help="Of that rule set.")],
    "since": _text("DATE", "Accepted from then on."),
    "until": _text("DATE", "Accepted by then."),
}


def with_question(command: Callable[..., None]) -> Callable[..., None]:
    """Puts these options in the place of the command's first parameter, which gets their values."""

    @wraps(command)
    def asking(**given: Any) -> None:
        question = Question(**{name: given.pop(name) for name in _OPTIONS})
        command(question, **given)

    _, *own = inspect.signature(command).parameters.values()
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    shared = [
        inspect.Parameter(name, kind, default=None, annotation=option)
        for name, option in _OPTIONS.items()
    ]
    # Typer reads both.
    asking.__signature__ = inspect.Signature([*shared, *own])  # type: ignore[attr-defined]
    asking.__annotations__ = {each.name: each.annotation for each in (*shared, *own)}
    return asking
