"""People and their roles, for admins."""

from fastapi import APIRouter, Response

from fcd_console.addresses import url
from fcd_console.page_requests import Admin
from fcd_console.pages.account import new_password
from fcd_manager.access import people

router = APIRouter(prefix="/people")


@router.get("")
def list_people(request: Admin) -> Response:
    with request.db.read() as session:
        page = people.list_people(session, request.caller, request.paging)
    return request.page("people/list.html", page=page)


@router.get("/_new")
def new_person(request: Admin) -> Response:
    return request.page("people/form.html", person=None)


@router.post("/_new")
def add_person(request: Admin) -> Response:
    with request.attempt():
        given = {"name": request.required("name"), "role": request.required("role")}
        new = people.NewPerson.model_validate(given | {"password": new_password(request)})
        with request.about("name"), request.db.write() as session:
            people.add_person(session, request.caller, new)
        return request.redirect(url("people"), f"{new.name} can now sign in.")
    return new_person(request)


@router.get("/{name}/settings")
def show_person(name: str, request: Admin) -> Response:
    with request.db.read() as session:
        person = people.PersonView.of(people.find_person(session, request.caller, name))
    return request.page("people/form.html", person=person)


@router.post("/{name}/settings")
def change_person(name: str, request: Admin) -> Response:
    with request.attempt():
        is_typed = request.typed("password") or request.typed("again")
        given = {
            "role": request.required("role"),
            "is_active": request.is_ticked("is_active"),
            "password": new_password(request) if is_typed else None,
        }
        settings = people.PersonSettings.model_validate(given)
        with request.db.write() as session:
            people.change_person(session, request.caller, name, settings)
        return request.redirect(url("people"), f"The changes to {name} are saved.")
    return show_person(name, request)
