"""People, their sign-ins, webhooks and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from fcd.errors import ForbiddenError
from fcd.storage.pages import Page
from fcd.web import Admin, Db, Pages, Viewer, token_of
from fcd_manager import audit_log, people
from fcd_manager.people import NewPerson, Password, PersonSettings, PersonView
from fcd_manager.routes.exchange import Manager
from fcd_manager.watching import webhooks
from fcd_manager.watching.tables import Webhook

router = APIRouter(tags=["administration"])


class Credentials(BaseModel):
    name: Annotated[str, Field(max_length=100)]
    password: Password


class PasswordChange(BaseModel):
    old: Password
    new: Password


class Address(BaseModel):
    url: Annotated[str, Field(max_length=2000)]


@router.post("/sign-in")
def sign_in(given: Credentials, db: Db) -> people.SignedIn:
    """A person's token, for twelve hours."""
    return people.sign_in(db, given.name, given.password)


@router.post("/sign-out", status_code=204)
def sign_out(request: Request, _caller: Viewer, db: Db) -> None:
    with db.write() as session:
        people.sign_out(session, token_of(request))


@router.put("/password", status_code=204)
def change_own_password(change: PasswordChange, caller: Viewer, db: Db) -> None:
    """This ends your sign-ins."""
    if caller.kind != "person":
        raise ForbiddenError("an application has no password")
    people.verified(db, caller.name, change.old)
    with db.write() as session:
        people.change_person(session, caller, caller.name, PersonSettings(password=change.new))


@router.get("/people")
def list_people(caller: Admin, db: Db, paging: Pages) -> Page[PersonView]:
    with db.read() as session:
        return people.list_people(session, caller, paging)


@router.post("/people", status_code=201)
def add_person(new: NewPerson, caller: Admin, db: Db) -> PersonView:
    with db.write() as session:
        return people.add_person(session, caller, new)


@router.patch("/people/{name}")
def change_person(name: str, settings: PersonSettings, caller: Admin, db: Db) -> PersonView:
    """People are made inactive and never removed, since the audit log names them."""
    with db.write() as session:
        return people.change_person(session, caller, name, settings)


@router.get("/webhooks")
def list_webhooks(caller: Admin, db: Db, paging: Pages) -> Page[Webhook]:
    with db.read() as session:
        return webhooks.list_webhooks(session, caller, paging)


@router.put("/webhooks/{name}")
def set_webhook(
    name: str, address: Address, caller: Admin, db: Db, manager: Manager
) -> webhooks.NewSecret:
    """It gets the alerts of every feed to or from your organization."""
    allowed = manager.webhook_networks
    with db.write() as session:
        return webhooks.set_webhook(session, caller, caller.owner(), name, address.url, allowed)


@router.delete("/webhooks/{name}", status_code=204)
def remove_webhook(name: str, caller: Admin, db: Db) -> None:
    with db.write() as session:
        webhooks.remove_webhook(session, caller, caller.owner(), name)


@router.get("/audit")
def list_audit_entries(
    caller: Viewer,
    manager: Manager,
    paging: Pages,
    subject: str | None = None,
    actor: str | None = None,
    action: str | None = None,
) -> Page[audit_log.EntryView]:
    """The newest first. `action` is such as `feed.changed`, or only `feed`."""
    return audit_log.list_entries(
        manager, caller, paging, subject=subject, actor=actor, action=action
    )


@router.get("/audit/verification")
def verify_audit_log(_caller: Admin, db: Db, head: str | None = None) -> audit_log.Verification:
    """The whole chain, which all organizations share. `head` is that of an earlier verification."""
    return audit_log.verify(db, head)
