"""The command line loads only what the given command needs, so that it starts fast.

The modules are named like the features that they call. They lie here and not in those features'
folders, because a command opens the installation, and most join several features or services.
"""

import gc
import io
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from fcd import __version__
from fcd.errors import FcdError
from fcd_app.cli.parsing import PlainCommand, PlainGroup
from fcd_app.cli.terminal import MAY_STOP, REASON, Exit, complain, discard
from fcd_app.cli.tuning import tune_process

# By name: the module and what it exports, and for a group of commands, its help.
_COMMANDS: dict[str, tuple[str, ...]] = {
    "check": ("check.check",),
    "clean": ("clean.clean",),
    "match": ("match.match",),
    "profile": ("profile.profile",),
    "serve": ("serve.serve",),
    **{name: (f"exchange.{name}",) for name in ("publish", "request", "decline", "receive")},
    "dictionary": ("dictionary.app", "Concepts, vocabularies, terms and value maps."),
    "rules": ("rules.app", "Registered rule sets, data contracts, and the schema of rule files."),
    "lists": ("rules.lists_app", "Registered reference lists."),
    "app": ("access.app", "Applications and their tokens."),
    "feed": ("feeds.app", "Standing routes between applications."),
    "message": ("feeds.message_app", "Messages that are under way."),
    "case": ("quarantine.app", "The quarantine: fix, waive and discard."),
    "entity": ("entities.app", "Sets of entities: duplicates, golden records and their keys."),
    **{name: (f"reports.{name}",) for name in ("find", "explain", "trial")},
    "lineage": ("lineage.app", "Data sets, jobs and columns: what comes from where."),
    "flows": ("flows.app", "Which concepts flow between which systems."),
    "levels": ("reports.levels",),
    "alerts": ("alerts.alerts",),
    "webhook": ("alerts.webhook_app", "Where alerts are sent."),
    "user": ("access.user_app", "People and their roles."),
    "audit": ("access.audit_app", "The log of every change."),
    **{name: (f"retention.{name}",) for name in ("erase", "expire", "backup", "restore")},
    "dead-letters": ("dead_letters.app", "What got stuck: failed, rejected or refused."),
    "asyncapi": ("serve.asyncapi",),
    "plugins": ("plugins.plugins",),
}


def command_line(first_word: str | None) -> typer.Typer:
    """Build the command line with only the command that the word names, since all load slowly."""
    app = typer.Typer(
        cls=PlainGroup,
        help="FCD, a quality firewall for master data.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    for name in [first_word] if first_word in _COMMANDS else _COMMANDS:
        place, *group_help = _COMMANDS[name]
        module, export = place.split(".")
        command = getattr(import_module(f"fcd_app.cli.{module}"), export)
        if group_help:
            app.add_typer(command, name=name, help=group_help[0])
        else:
            app.command(name, cls=PlainCommand if name == "check" else None)(command)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"fcd {__version__}")
        raise typer.Exit


def _options(
    _version: Annotated[
        bool,
        typer.Option("--version", help="Print the version.", callback=_show_version, is_eager=True),
    ] = False,
    reason: Annotated[
        str | None, typer.Option(help="Why the command makes its change, for the audit log.")
    ] = None,
    stop_feed: Annotated[
        list[str] | None,
        typer.Option(metavar="F", help="Make the change even if this feed then refuses messages."),
    ] = None,
) -> None:
    REASON.set(reason)
    MAY_STOP.set(frozenset(stop_feed or ()))


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    try:
        status = _run(arguments)
    except BrokenPipeError:  # even the complaint had no reader
        status = Exit.CLOSED_PIPE
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except BrokenPipeError:
            discard(stream)
            status = Exit.CLOSED_PIPE
        except OSError:
            pass  # Python reports it on its way out
    return status


def _run(arguments: Sequence[str]) -> int:
    try:
        command_line(next(iter(arguments), None))(list(arguments), prog_name="fcd")
    except SystemExit as stop:
        # Typer and Rich answer a closed pipe with 1, which here means "quarantined".
        if isinstance(stop.__context__, BrokenPipeError):
            return Exit.CLOSED_PIPE
        return int(stop.code or 0)
    except FcdError as error:
        complain("error", str(error))
        return Exit.UNUSABLE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BaseException:  # a panic in Polars is no Exception
        # Python's own status would be 1, which here means "some records were quarantined".
        traceback.print_exc()
        complain("error", "this is a fault in FCD; please report it with the lines above")
        return Exit.FAULT
    return Exit.PASSED


def main() -> None:
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # the terminal may lack a character of a value
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    gc.freeze()  # so that the interpreter does not walk every object on its way out
    sys.exit(status)
