"""These routes list alerts, and keep webhooks."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from fcd_manager.alerts import alerts, webhooks
from fcd_manager.alerts.addresses import Networks
from fcd_manager.alerts.tables import Alert, Webhook
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import Admin, Db, Pages, Viewer, provided

router = APIRouter(tags=["administration"])
history_router = APIRouter(tags=["history"])

_AllowedNetworks = Annotated[Networks, provided("webhook_networks")]


class Address(BaseModel):
    url: Annotated[str, Field(max_length=2000)]


@router.get("/webhooks")
def list_webhooks(caller: Admin, db: Db, paging: Pages) -> Page[Webhook]:
    with db.read() as session:
        return webhooks.list_webhooks(session, caller, paging)


@router.put("/webhooks/{name}")
def set_webhook(
    name: str, address: Address, caller: Admin, db: Db, allowed: _AllowedNetworks
) -> webhooks.NewSecret:
    """Set a webhook, which gets the alerts of every feed to or from your organization."""
    with db.write() as session:
        return webhooks.set_webhook(session, caller, caller.owner(), name, address.url, allowed)


@router.delete("/webhooks/{name}", status_code=204)
def remove_webhook(name: str, caller: Admin, db: Db) -> None:
    with db.write() as session:
        webhooks.remove_webhook(session, caller, caller.owner(), name)


@history_router.get("/alerts")
def list_alerts(caller: Viewer, db: Db, paging: Pages, feed: str | None = None) -> Page[Alert]:
    """List the alerts, the newest first."""
    with db.read() as session:
        return alerts.list_alerts(session, caller, feed, paging)
