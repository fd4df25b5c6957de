"""`fcd lineage` gathers the commands of this folder, and first brings the graph up to date."""

import math

import typer

from fcd_app import lineage
from fcd_app.cli.installation import managing
from fcd_app.cli.lineage import concepts, exchanges, graph, log, sql, stitches
from fcd_app.installation import is_installed
from fcd_app.settings import load_settings

_NEEDING_NO_EXCHANGE = ("import", "sql", "drill")
_NEEDING_EVERY_EXCHANGE = ("export", "rebuild")

app = typer.Typer(no_args_is_help=True)
for part in (graph, log, concepts, exchanges, sql):
    app.add_typer(part.app)
app.add_typer(stitches.app, name="stitch")


@app.callback()
def _see_what_has_ended(context: typer.Context) -> None:
    command = context.invoked_subcommand
    if command not in _NEEDING_NO_EXCHANGE and is_installed(load_settings()):
        needs_all = command in _NEEDING_EVERY_EXCHANGE
        with managing() as (manager, _caller):
            lineage.catch_up(manager, math.inf if needs_all else lineage.SECONDS_OF_A_COMMAND)
