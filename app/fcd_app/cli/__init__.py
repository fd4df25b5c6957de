"""The command line. Commands import what they need when they run, so that each starts fast."""

import signal
import sys
import traceback
from typing import Annotated

import typer

from fcd import __version__
from fcd.errors import FcdError
from fcd_app.cli import check
from fcd_app.cli.terminal import Exit, complain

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


def main() -> None:
    # A request to end cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        app(prog_name="fcd")
    except FcdError as error:
        complain("error", str(error))
        sys.exit(Exit.UNUSABLE)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except SystemExit:
        raise
    except BaseException:  # a panic in Polars is no Exception
        # Python's own status would be 1, which here means "some records were quarantined".
        traceback.print_exc()
        complain("error", "this is a fault in FCD; please report it with the lines above")
        sys.exit(Exit.FAULT)
