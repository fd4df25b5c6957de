"""Options that several commands share are declared once, alone or as the fields of a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Annotated, Any

import typer


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees the fields of each dataclass parameter, and the command gets the dataclass."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        group = parameter.annotation
        if isinstance(group, type) and is_dataclass(group):
            groups[parameter.name] = group
            parameters += inspect.signature(group).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def grouping(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    by_keyword = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    grouping.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    grouping.__annotations__ = {each.name: each.annotation for each in parameters}
    return grouping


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
SetName = Annotated[str, typer.Argument(metavar="SET", help="The entity set's name.")]
Reveal = Annotated[
    bool, typer.Option("--reveal", help="Show sensitive values. The audit log tells of it.")
]
Why = Annotated[str | None, typer.Option("--reason", help="For the audit log.")]


Limit = Annotated[int, typer.Option(min=0, help="0 for all.")]


def given(**options: Any) -> dict[str, Any]:
    """Leave out the options that the user has not given."""
    return {name: value for name, value in options.items() if value is not None}
