"""On these pages people sign in and out and change their passwords, and admins manage them."""

from fastapi import APIRouter, Response

from fcd.errors import InputError, UnauthenticatedError
from fcd_console import cookies
from fcd_console.addresses import local_or_home, url
from fcd_console.page_requests import Admin, Anyone, PageRequest, Viewer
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
        name, password = request.required("name"), _new_password(request)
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
        password = _new_password(request)
        with request.about("old"):
            try:
                people.verified(request.db, name, request.typed("old"))
            except UnauthenticatedError as error:
                raise InputError("this is not your present password") from error
        request.write(people.change_person, name, people.PersonSettings(password=password))
        notice = "Your password is changed, and your other sign-ins have ended."
        return _signed_in(request, name, password, url("account"), notice)
    return account(request)


def _new_password(request: PageRequest) -> str:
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


@router.get("/people")
def list_people(request: Admin) -> Response:
    page = request.read(people.list_people, request.paging)
    return request.page("people/list.html", page=page)


@router.get("/people/_new")
def new_person(request: Admin) -> Response:
    return request.page("people/form.html", person=None)


@router.post("/people/_new")
def add_person(request: Admin) -> Response:
    with request.attempt():
        given = {"name": request.required("name"), "role": request.required("role")}
        new = people.NewPerson.model_validate(given | {"password": _new_password(request)})
        with request.about("name"):
            request.write(people.add_person, new)
        return request.redirect(url("people"), f"{new.name} can now sign in.")
    return new_person(request)


@router.get("/people/{name}/settings")
def show_person(name: str, request: Admin) -> Response:
    person = people.PersonView.of(request.read(people.find_person, name))
    return request.page("people/form.html", person=person)


@router.post("/people/{name}/settings")
def change_person(name: str, request: Admin) -> Response:
    with request.attempt():
        is_typed = request.typed("password") or request.typed("again")
        given = {
            "role": request.required("role"),
            "is_active": request.is_ticked("is_active"),
            "password": _new_password(request) if is_typed else None,
        }
        settings = people.PersonSettings.model_validate(given)
        request.write(people.change_person, name, settings)
        return request.redirect(url("people"), f"The changes to {name} are saved.")
    return show_person(name, request)
