"""The command line. Commands import what they need when they run, so that each starts fast."""

import gc
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import Annotated

import typer

from fcd import __version__
from fcd.errors import FcdError
from fcd_app.cli import check
from fcd_app.cli.terminal import Exit, complain
from fcd_app.cli.tuning import tune_process

app = typer.Typer(
    help="FCD, a quality firewall for master data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(check.check)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"fcd {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool,
        typer.Option("--version", help="Print the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    pass


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    try:
        app(list(arguments), prog_name="fcd")
    except SystemExit as stop:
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
    status = run(sys.argv[1:])
    gc.freeze()  # so that the interpreter does not walk every object on its way out
    sys.exit(status)
