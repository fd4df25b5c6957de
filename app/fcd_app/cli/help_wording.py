"""Makes the help say what to type, where Typer would name Python's types."""

from functools import partial
from typing import Any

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
    """A flag takes no value, and an argument's name says what it is."""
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
