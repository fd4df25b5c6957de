"""`fcd flows`."""

import typer

from fcd_app.cli.flows import discovery, files, lists, questions

app = typer.Typer(no_args_is_help=True, add_completion=False)
for part in (files, questions, lists, discovery):
    app.add_typer(part.app)
