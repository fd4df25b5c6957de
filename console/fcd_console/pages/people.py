"""People and their roles, for admins."""

from fastapi import APIRouter, Response

from fcd_console.addresses import url
from fcd_console.pages.account import new_password
from fcd_console.visit import Admin
from fcd_manager.access import people

router = APIRouter(prefix="/people")


@router.get("")
def list_people(visit: Admin) -> Response:
    with visit.db.read() as session:
        page = people.list_people(session, visit.caller, visit.paging)
    return visit.page("people/list.html", page=page)


@router.get("/_new")
def new_person(visit: Admin) -> Response:
    return visit.page("people/form.html", person=None)


@router.post("/_new")
def add_person(visit: Admin) -> Response:
    with visit.attempt():
        given = {"name": visit.required("name"), "role": visit.required("role")}
        new = people.NewPerson.model_validate(given | {"password": new_password(visit)})
        with visit.about("name"), visit.db.write() as session:
            people.add_person(session, visit.caller, new)
        return visit.redirect(url("people"), f"{new.name} can now sign in.")
    return new_person(visit)


@router.get("/{name}/settings")
def show_person(name: str, visit: Admin) -> Response:
    with visit.db.read() as session:
        person = people.PersonView.of(people.find_person(session, visit.caller, name))
    return visit.page("people/form.html", person=person)


@router.post("/{name}/settings")
def change_person(name: str, visit: Admin) -> Response:
    with visit.attempt():
        is_typed = visit.typed("password") or visit.typed("again")
        given = {
            "role": visit.required("role"),
            "is_active": visit.is_ticked("is_active"),
            "password": new_password(visit) if is_typed else None,
        }
        settings = people.PersonSettings.model_validate(given)
        with visit.db.write() as session:
            people.change_person(session, visit.caller, name, settings)
        return visit.redirect(url("people"), f"The changes to {name} are saved.")
    return show_person(name, visit)
