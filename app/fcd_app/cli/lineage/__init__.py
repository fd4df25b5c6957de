"""`fcd lineage`."""

import typer

from fcd_app.cli.lineage import concepts, exchanges, graph, log, stitches, views

app = typer.Typer(no_args_is_help=True)
for part in (graph, log, concepts, exchanges, views):
    app.add_typer(part.app)
app.add_typer(stitches.app, name="stitch")
