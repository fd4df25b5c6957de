"""`fcd message`."""

from typing import Annotated

import typer

from fcd_app.cli.state import ActingAs, managing
from fcd_manager.delivery import deadlines

app = typer.Typer(no_args_is_help=True, add_completion=False)


@app.command()
def cancel(
    message_id: Annotated[str, typer.Argument(metavar="ID")], acting_as: ActingAs = None
) -> None:
    """End a message that is under way as failed, so that its feed goes on without it."""
    with managing(acting_as) as (manager, caller):
        deadlines.cancel(manager.logs, caller, message_id)
