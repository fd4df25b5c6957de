"""`fcd audit`."""

from functools import partial
from itertools import islice
from typing import Annotated

import typer

from fcd_app.cli.state import managing, show, show_table
from fcd_app.cli.terminal import AsJson
from fcd_app.installation import open_database
from fcd_app.settings import load_settings
from fcd_manager.access import audit_log
from fcd_manager.reports import audit_entries
from fcd_runtime.storage.pages import every

app = typer.Typer(no_args_is_help=True, add_completion=False)


@app.command("list")
def list_entries(
    subject: Annotated[
        str | None, typer.Option(help="A record's key, or a name such as a feed's.")
    ] = None,
    actor: Annotated[str | None, typer.Option(help="A person or an application.")] = None,
    action: Annotated[str | None, typer.Option(help="Such as record.fixed, or record.")] = None,
    limit: Annotated[int, typer.Option(min=0, help="0 for all.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List the changes, the newest first. With --json, each has what was before and after."""
    with managing() as (manager, caller):
        page_of = partial(audit_entries.list_entries, subject=subject, actor=actor, action=action)
        entries = every(partial(page_of, manager.database, manager.store, caller))
        fields = ["number", "at", "actor", "action", "subject", "key", "reason"]
        show_table(islice(entries, limit or None), fields, as_json=as_json)


@app.command()
def verify(
    head: Annotated[
        str | None, typer.Option(help="Of an earlier verification; it must still be in the chain.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check that no entry has been altered or removed. Exits 1 if one has."""
    with open_database(load_settings()) as database:
        found = audit_log.verify(database, head)
    lines = found.faults or [f"intact: {found.entries:,} entries, head {found.head}"]
    lines = (
        lines if found.entries or found.faults else [f"the audit log of {database.name} is empty"]
    )
    show(found, *lines, as_json=as_json)
    raise typer.Exit(int(not found.is_intact))
