"""`fcd alerts` lists the alerts, and `fcd webhook` says where they are sent."""

from functools import partial
from typing import Annotated

import typer

from fcd_app import lineage
from fcd_app.cli.installation import managing, reading, writing
from fcd_app.cli.options import Limit, Organization
from fcd_app.cli.terminal import AsJson, show, show_table
from fcd_manager.access.applications import ensure_organization
from fcd_manager.alerts import webhooks
from fcd_manager.alerts.alerts import list_alerts, notice_silence
from fcd_manager.delivery.deliverer import catch_up, feeds_behind
from fcd_runtime.callers import OPERATOR
from fcd_runtime.storage.pages import every

webhook_app = typer.Typer(no_args_is_help=True)


def alerts(
    feed: Annotated[str | None, typer.Option(help="Only this feed's.")] = None,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """List the alerts, the newest first."""
    with managing() as (manager, caller), manager.database.read() as session:
        for name in feeds_behind(manager.database):
            catch_up(manager.logs, name)
        lineage.catch_up(manager, lineage.SECONDS_OF_A_COMMAND)
        notice_silence(manager.database)
        found = every(partial(list_alerts, session, caller, feed))
        show_table(found, ["at", "feed", "kind", "text"], as_json=as_json, limit=limit)


@webhook_app.command("set")
def set_webhook(
    name: str, url: str, organization: Organization = None, as_json: AsJson = False
) -> None:
    """Send an organization's alerts to an address. Prints the signing secret, this once."""
    with writing(create=True) as session:
        owner = ensure_organization(session, OPERATOR.owner(organization))
        new = webhooks.set_webhook(session, OPERATOR, owner, name, url)
    show(new, new.secret, as_json=as_json)


@webhook_app.command()
def remove(name: str, organization: Organization = None) -> None:
    """Send no more alerts there."""
    with writing() as session:
        webhooks.remove_webhook(session, OPERATOR, OPERATOR.owner(organization), name)


@webhook_app.command("list")
def list_webhooks(as_json: AsJson = False) -> None:
    """List the webhooks."""
    with reading() as session:
        found = every(partial(webhooks.list_webhooks, session, OPERATOR))
        show_table(found, ["organization", "name", "url", "last_error"], as_json=as_json)
