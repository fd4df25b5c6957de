"""Applications, tokens, feeds and rejected items, within a steward's organization."""

from typing import Annotated

from fastapi import APIRouter, Query

from fcd.storage.pages import Page
from fcd.web import Db, Pages, Steward, Viewer
from fcd_manager import applications
from fcd_manager.applications import ApplicationSettings, NewToken
from fcd_manager.delivery import inbox, redelivery
from fcd_manager.feeds import feeds
from fcd_manager.routes.exchange import Manager
from fcd_manager.tables import Application, Delivery, Feed

router = APIRouter(tags=["stewardship"])


class NewApplication(ApplicationSettings):
    name: str


@router.get("/applications")
def list_applications(caller: Viewer, db: Db, paging: Pages) -> Page[Application]:
    with db.read() as session:
        return applications.list_applications(session, caller, paging)


@router.post("/applications", status_code=201)
def add_application(new: NewApplication, caller: Steward, db: Db) -> NewToken:
    with db.write() as session:
        return NewToken(token=applications.add_application(session, caller, new.name, new))


@router.patch("/applications/{name}")
def change_application(
    name: str, settings: ApplicationSettings, caller: Steward, db: Db
) -> Application:
    with db.write() as session:
        return applications.change_application(session, caller, name, settings)


@router.post("/applications/{name}/token")
def rotate_token(
    name: str, caller: Steward, db: Db, grace: Annotated[float, Query(ge=0, le=1e8)] = 0
) -> NewToken:
    """A new token. The earlier ones end after `grace` seconds."""
    with db.write() as session:
        return NewToken(token=applications.rotate_token(session, caller, name, grace))


@router.delete("/applications/{name}/token", status_code=204)
def revoke_tokens(name: str, caller: Steward, db: Db) -> None:
    with db.write() as session:
        applications.revoke_tokens(session, caller, name)


@router.get("/feeds")
def list_feeds(caller: Viewer, db: Db, paging: Pages) -> Page[Feed]:
    with db.read() as session:
        return feeds.list_feeds(session, caller, paging)


@router.post("/feeds", status_code=201)
def add_feed(new: feeds.NewFeed, caller: Steward, db: Db) -> Feed:
    """A feed to or from another organization carries nothing until a steward there agrees."""
    with db.write() as session:
        return feeds.add_feed(session, caller, new)


@router.patch("/feeds/{name}")
def change_feed(name: str, settings: feeds.FeedSettings, caller: Steward, db: Db) -> Feed:
    """This also reopens a retired feed. Another organization must then agree again."""
    with db.write() as session:
        return feeds.change_feed(session, caller, name, settings)


@router.delete("/feeds/{name}")
def retire_feed(name: str, caller: Steward, db: Db) -> Feed:
    with db.write() as session:
        return feeds.retire_feed(session, caller, name)


@router.put("/feeds/{name}/agreement")
def agree(name: str, caller: Steward, db: Db) -> Feed:
    with db.write() as session:
        return feeds.agree(session, caller, name)


@router.get("/rejected")
def list_rejected(caller: Viewer, db: Db, paging: Pages) -> Page[Delivery]:
    """The items that your organization's applications have set aside."""
    with db.read() as session:
        return inbox.list_rejected(session, caller, paging)


@router.post("/rejected/{item_id}/requeue")
def requeue(item_id: str, caller: Steward, manager: Manager) -> Delivery:
    """Deliver it again. If later results have gone out, its records come as they are today."""
    return redelivery.requeue(manager, caller, item_id)
