"""The command line changes how Typer parses values and words its help.

Typer loads pydantic to convert any value, even one that is absent or is to stay text, which is a
fifth of a small check's time. And its help names Python's types, where users need what to type.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, get_type_hints

import typer
from typer.core import TyperCommand, TyperGroup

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


_PLACEHOLDERS = {"int": "N", "float": "NUMBER", "path": "PATH"}


def reword_help(command: Any) -> None:
    """Change the parameters of the command, and of all commands below it."""
    get_params = command.get_params  # unlike `params`, it gives `--help` too
    command.get_params = lambda ctx: [_reworded(each) for each in get_params(ctx)]
    for below in getattr(command, "commands", {}).values():
        reword_help(below)


def _reworded(parameter: Any) -> Any:
    parameter.display_type_rich = partial(_value_of, parameter)
    parameter._get_number_range_help_str = partial(_range_of, parameter)
    if parameter.param_type_name == "argument":
        name = (parameter.metavar or parameter.name.upper()).strip("[].")
        if parameter.nargs != 1:
            name += "..."
        parameter.metavar = name
        parameter._usage_display_name = lambda: name if parameter.required else f"[{name}]"
    return parameter


def _value_of(parameter: Any, ctx: Any) -> str | None:
    """Name a parameter's value for the help. A flag has none, and an argument's name says it."""
    is_argument, kind = parameter.param_type_name == "argument", parameter.display_type(ctx)[1:-1]
    if parameter.type_descriptor.is_choice and (is_argument or not parameter.metavar):
        return str(kind)
    if is_argument or parameter.is_flag:
        return None
    return str(parameter.metavar or _PLACEHOLDERS.get(kind.split()[0], "TEXT"))


def _range_of(parameter: Any) -> str | None:
    least, most = parameter.min, parameter.max
    if least is None:
        return None if most is None else f"up to {most}"
    return f"from {least}" if most is None else f"{least} to {most}"
