"""These routes keep people, applications and their tokens, and verify the audit log."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from fcd.errors import ForbiddenError
from fcd_manager.access import applications, audit_log, people
from fcd_manager.access.applications import ApplicationSettings, NewToken
from fcd_manager.access.people import NewPerson, Password, PersonSettings, PersonView
from fcd_manager.access.tables import Application
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import Admin, Db, Pages, Steward, Viewer, token_of

router = APIRouter(tags=["administration"])
applications_router = APIRouter(tags=["stewardship"])


class Credentials(BaseModel):
    name: Annotated[str, Field(max_length=100)]
    password: Password


class PasswordChange(BaseModel):
    old: Password
    new: Password


@router.post("/sign-in")
def sign_in(given: Credentials, db: Db) -> people.SignedIn:
    """Give a person a token, which lasts twelve hours."""
    return people.sign_in(db, given.name, given.password)


@router.post("/sign-out", status_code=204)
def sign_out(request: Request, _caller: Viewer, db: Db) -> None:
    with db.write() as session:
        people.sign_out(session, token_of(request))


@router.put("/password", status_code=204)
def change_own_password(change: PasswordChange, caller: Viewer, db: Db) -> None:
    """Change your own password, which ends your sign-ins."""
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
    """Change a person. People are made inactive, never removed, since the audit log names them."""
    with db.write() as session:
        return people.change_person(session, caller, name, settings)


@router.get("/audit/verification")
def verify_audit_log(_caller: Admin, db: Db, head: str | None = None) -> audit_log.Verification:
    """Verify the whole chain, which all organizations share. `head` is from an earlier check."""
    return audit_log.verify(db, head)


class NewApplication(ApplicationSettings):
    name: str


@applications_router.get("/applications")
def list_applications(caller: Viewer, db: Db, paging: Pages) -> Page[Application]:
    with db.read() as session:
        return applications.list_applications(session, caller, paging)


@applications_router.post("/applications", status_code=201)
def add_application(new: NewApplication, caller: Steward, db: Db) -> NewToken:
    with db.write() as session:
        return NewToken(token=applications.add_application(session, caller, new.name, new))


@applications_router.patch("/applications/{name}")
def change_application(
    name: str, settings: ApplicationSettings, caller: Steward, db: Db
) -> Application:
    with db.write() as session:
        return applications.change_application(session, caller, name, settings)


@applications_router.post("/applications/{name}/token")
def rotate_token(
    name: str, caller: Steward, db: Db, grace: Annotated[float, Query(ge=0, le=1e8)] = 0
) -> NewToken:
    """Give a new token. The earlier ones end after `grace` seconds."""
    with db.write() as session:
        return NewToken(token=applications.rotate_token(session, caller, name, grace))


@applications_router.delete("/applications/{name}/token", status_code=204)
def revoke_tokens(name: str, caller: Steward, db: Db) -> None:
    with db.write() as session:
        applications.revoke_tokens(session, caller, name)
