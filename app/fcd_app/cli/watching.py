"""`fcd levels`, `fcd alerts` and `fcd webhook`."""

from functools import partial
from itertools import islice
from typing import Annotated

import typer

from fcd_app import lineage
from fcd_app.cli.state import FeedName, Organization, managing, reading, show, show_table, writing
from fcd_app.cli.terminal import AsJson
from fcd_manager.access.applications import ensure_organization
from fcd_manager.alerts import webhooks
from fcd_manager.alerts.alerts import list_alerts, notice_silence
from fcd_manager.delivery.deliverer import catch_up, feeds_behind
from fcd_manager.history.levels.levels import list_levels
from fcd_runtime.callers import OPERATOR
from fcd_runtime.storage.pages import every

webhook_app = typer.Typer(no_args_is_help=True, add_completion=False)

Limit = Annotated[int, typer.Option(min=0, help="0 for all.")]

_LEVELS = (
    *("first_at", "rule_version", "records", "passed", "completeness", "accuracy"),
    *("added", "changed", "vanished", "is_rejected"),
)


def levels(feed: FeedName, limit: Limit = 30, as_json: AsJson = False) -> None:
    """List a feed's levels and volume over time, the newest first."""
    with managing() as (manager, caller):
        catch_up(manager.logs, feed)
        with manager.database.read() as session:
            found = every(partial(list_levels, session, caller, feed))
            show_table(islice(found, limit or None), _LEVELS, as_json=as_json)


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
        show_table(islice(found, limit or None), ["at", "feed", "kind", "text"], as_json=as_json)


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
