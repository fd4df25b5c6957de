"""`fcd lineage`."""

import typer

from fcd_app.cli.lineage import exchanges, graph, views

app = typer.Typer(no_args_is_help=True)
for part in (graph, exchanges, views):
    app.add_typer(part.app)
