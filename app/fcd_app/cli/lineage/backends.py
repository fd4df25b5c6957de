"""`fcd lineage backend` shows and steers the sending of events to other backends."""

from functools import partial
from typing import Annotated

import typer

from fcd.errors import FcdError, count_of
from fcd_120.exchanges.backends import backlog
from fcd_120.exchanges.backends.configuration import HOW_TO_CONFIGURE
from fcd_app.cli.installation import reading, writing
from fcd_app.cli.terminal import AsJson, say, show_table, stoppable
from fcd_app.installation import open_database
from fcd_app.lineage import senders_of
from fcd_app.settings import load_settings
from fcd_runtime.storage.pages import every

app = typer.Typer(no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="As `list` shows it.")]


@app.command("list")
def list_backends(as_json: AsJson = False) -> None:
    """List the backends that FCD has sent to, and what each still lacks."""
    with reading() as session:
        found = backlog.list_backends(session, forwards=load_settings().lineage_forward)
    show_table(found, list(backlog.BackendView.model_fields), as_json=as_json)


@app.command()
def send(as_json: AsJson = False) -> None:
    """Send all that waits now. A running server does so by itself. Exits 1 if a backend failed."""
    settings = load_settings()
    with stoppable(), open_database(settings) as database:
        if not (senders := senders_of(settings, database)):
            raise FcdError(HOW_TO_CONFIGURE)
        for sender in senders.values():
            while sender.send(at_once=True):
                pass
        with database.read() as session:
            found = backlog.list_backends(session, forwards=settings.lineage_forward)
    show_table(found, list(backlog.BackendView.model_fields), as_json=as_json)
    raise typer.Exit(any(each.last_error for each in found if each.name in senders))


@app.command()
def refused(as_json: AsJson = False) -> None:
    """List the events that are set aside, with the cause. --json gives the events too."""
    with reading() as session:
        found = every(partial(backlog.list_set_aside, session))
        show_table(found, ["backend", "at", "attempts", "due_at", "error"], as_json=as_json)


@app.command()
def retry(name: Name) -> None:
    """Have a backend's refused events sent again."""
    with writing() as session:
        count = backlog.retry_set_aside(session, name)
    say([f"{count_of(count, 'event')} will be sent again"])


@app.command()
def clear(name: Name) -> None:
    """Give up a backend's refused events."""
    with writing() as session:
        count = backlog.clear_set_aside(session, name)
    say([f"gave up {count_of(count, 'event')}"])


@app.command()
def forget(name: Name) -> None:
    """Forget what a backend has. If it is still configured, it gets everything again."""
    with writing() as session:
        backlog.forget_backend(session, name)
