"""Spares a command the import of pydantic, a fifth of a small check's time.

Typer loads it to convert any value, even one that is absent or is to stay text.
"""

from collections.abc import Callable
from typing import Any, get_type_hints

import typer
from typer.core import TyperCommand, TyperGroup

from fcd_app.cli.help_wording import reword_help

_TEXT = (str, str | None, list[str] | None)


class _PassingPlainValues:
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        types = get_type_hints(options["callback"])
        for parameter in options["params"]:
            if parameter.callback is None:
                is_text = types.get(parameter.name) in _TEXT
                parameter.process_value = _passing(parameter, is_text=is_text)

    def get_help_option(self, ctx: Any) -> Any:
        option = super().get_help_option(ctx)  # type: ignore[misc]
        if option is not None:
            option.default = False  # a flag that is already a bool is not converted
        return option


class PlainCommand(_PassingPlainValues, TyperCommand):
    pass


class PlainGroup(_PassingPlainValues, TyperGroup):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        reword_help(self)


def _passing(parameter: Any, *, is_text: bool) -> Callable[[typer.Context, Any], Any]:
    convert = parameter.process_value

    def process_value(context: typer.Context, value: Any) -> Any:
        if value is None:
            return convert(context, value) if parameter.required else None
        return value if is_text else convert(context, value)

    return process_value
