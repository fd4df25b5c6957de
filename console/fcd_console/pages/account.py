"""Signing in and out, one's own password, and making the first admin."""

from fastapi import APIRouter, Response

from fcd.errors import InputError, UnauthenticatedError
from fcd_console import cookies
from fcd_console.addresses import local_or_home, url
from fcd_console.page_requests import Anyone, PageRequest, Viewer
from fcd_manager.access import people
from fcd_runtime.callers import FCD_ITSELF

router = APIRouter()


@router.get("/sign-in")
def sign_in_form(request: Anyone) -> Response:
    with request.db.read() as session:
        has_admin = people.has_admin(session)
    return request.page("account/sign_in.html", has_admin=has_admin)


@router.post("/sign-in")
def sign_in(request: Anyone) -> Response:
    with request.attempt():
        wanted = local_or_home(request.query.get("next"))
        return _signed_in(request, request.required("name"), request.typed("password"), wanted)
    return sign_in_form(request)


@router.post("/sign-out")
def sign_out(request: Viewer) -> Response:
    with request.db.write() as session:
        people.sign_out(session, request.http.cookies[cookies.SIGN_IN])
    response = request.redirect(url("sign-in"), "You are signed out.")
    cookies.drop_cookie(response, cookies.SIGN_IN)
    return response


@router.get("/set-up")
def set_up_form(request: Anyone, code: str = "") -> Response:
    request.host.invitation.verify(request.db, code)
    return request.page("account/set_up.html")


@router.post("/set-up")
def set_up(request: Anyone, code: str = "") -> Response:
    with request.attempt():
        name, password = request.required("name"), new_password(request)
        admin = people.NewPerson(name=name, role="admin", password=password)
        database = request.db.used_by(FCD_ITSELF)
        with request.host.invitation.using(database, code), database.write() as session:
            people.add_person(session, FCD_ITSELF, admin, request.text("organization"))
        return _signed_in(request, name, password, url(), f"Welcome, {name}. You are the admin.")
    return set_up_form(request, code)


@router.get("/account")
def account(request: Viewer) -> Response:
    return request.page("account/password.html")


@router.post("/account")
def change_password(request: Viewer) -> Response:
    name = request.caller.name
    with request.attempt():
        password = new_password(request)
        with request.about("old"):
            try:
                people.verified(request.db, name, request.typed("old"))
            except UnauthenticatedError as error:
                raise InputError("this is not your present password") from error
        with request.db.write() as session:
            settings = people.PersonSettings(password=password)
            people.change_person(session, request.caller, name, settings)
        notice = "Your password is changed, and your other sign-ins have ended."
        return _signed_in(request, name, password, url("account"), notice)
    return account(request)


def new_password(request: PageRequest) -> str:
    with request.about("password"):
        if request.typed("again") and not request.typed("password"):
            raise InputError("type the new password in both fields")
        password = people.checked_password(request.typed("password"))
    with request.about("again"):
        if password != request.typed("again"):
            raise InputError("the two passwords differ")
    return password


def _signed_in(
    request: PageRequest, name: str, password: str, address: str, notice: str = ""
) -> Response:
    token = people.sign_in(request.db, name, password).token
    response = request.redirect(address, notice)
    cookies.set_cookie(request.http, response, cookies.SIGN_IN, token)
    return response
