"""Signing in and out, one's own password, and making the first admin."""

from fastapi import APIRouter, Response

from fcd.errors import InputError, UnauthenticatedError
from fcd_console import cookies
from fcd_console.addresses import local_or_home, url
from fcd_console.host import ItsHost
from fcd_console.visit import Anyone, Viewer, Visit
from fcd_manager.access import people
from fcd_runtime.callers import FCD_ITSELF

router = APIRouter()


@router.get("/sign-in")
def sign_in_form(visit: Anyone) -> Response:
    with visit.db.read() as session:
        has_admin = people.has_admin(session)
    return visit.page("account/sign_in.html", has_admin=has_admin)


@router.post("/sign-in")
def sign_in(visit: Anyone) -> Response:
    with visit.attempt():
        wanted = local_or_home(visit.query.get("next"))
        return _signed_in(visit, visit.required("name"), visit.typed("password"), wanted)
    return sign_in_form(visit)


@router.post("/sign-out")
def sign_out(visit: Viewer) -> Response:
    with visit.db.write() as session:
        people.sign_out(session, visit.request.cookies[cookies.SIGN_IN])
    response = visit.redirect(url("sign-in"), "You are signed out.")
    cookies.drop_cookie(response, cookies.SIGN_IN)
    return response


@router.get("/set-up")
def set_up_form(visit: Anyone, host: ItsHost, code: str = "") -> Response:
    host.invitation.verify(visit.db, code)
    return visit.page("account/set_up.html")


@router.post("/set-up")
def set_up(visit: Anyone, host: ItsHost, code: str = "") -> Response:
    with visit.attempt():
        name, password = visit.required("name"), new_password(visit)
        admin = people.NewPerson(name=name, role="admin", password=password)
        database = visit.db.used_by(FCD_ITSELF)
        with host.invitation.using(database, code), database.write() as session:
            people.add_person(session, FCD_ITSELF, admin, visit.text("organization"))
        return _signed_in(visit, name, password, url(), f"Welcome, {name}. You are the admin.")
    return set_up_form(visit, host, code)


@router.get("/account")
def account(visit: Viewer) -> Response:
    return visit.page("account/password.html")


@router.post("/account")
def change_password(visit: Viewer) -> Response:
    name = visit.caller.name
    with visit.attempt():
        password = new_password(visit)
        with visit.about("old"):
            try:
                people.verified(visit.db, name, visit.typed("old"))
            except UnauthenticatedError as error:
                raise InputError("this is not your present password") from error
        with visit.db.write() as session:
            settings = people.PersonSettings(password=password)
            people.change_person(session, visit.caller, name, settings)
        notice = "Your password is changed, and your other sign-ins have ended."
        return _signed_in(visit, name, password, url("account"), notice)
    return account(visit)


def new_password(visit: Visit) -> str:
    with visit.about("password"):
        if visit.typed("again") and not visit.typed("password"):
            raise InputError("type the new password in both fields")
        password = people.checked_password(visit.typed("password"))
    with visit.about("again"):
        if password != visit.typed("again"):
            raise InputError("the two passwords differ")
    return password


def _signed_in(visit: Visit, name: str, password: str, address: str, notice: str = "") -> Response:
    token = people.sign_in(visit.db, name, password).token
    response = visit.redirect(address, notice)
    cookies.set_cookie(visit.request, response, cookies.SIGN_IN, token)
    return response
