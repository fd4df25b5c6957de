"""Applications and their tokens."""

from fastapi import APIRouter, Response

from fcd.errors import FcdError
from fcd.values.written_times import duration_of
from fcd_console import choices
from fcd_console.addresses import url
from fcd_console.visit import Steward, Viewer, Visit
from fcd_manager.access import applications
from fcd_manager.access.applications import ApplicationSettings

router = APIRouter(prefix="/applications")


@router.get("")
def list_applications(visit: Viewer) -> Response:
    with visit.db.read() as session:
        page = applications.list_applications(session, visit.caller, visit.paging)
        tokens = applications.live_tokens(session, [each.name for each in page.items])
    return visit.page("applications/list.html", page=page, tokens=tokens)


@router.get("/_new")
def new_application(visit: Steward) -> Response:
    return _form(visit, None)


@router.post("/_new")
def add_application(visit: Steward) -> Response:
    with visit.attempt():
        name = visit.required("name")
        with visit.db.write() as session:
            token = applications.add_application(session, visit.caller, name, _settings(visit))
        return _token_page(visit, name, token)
    return new_application(visit)


@router.get("/{name}")
def show_application(name: str, visit: Viewer) -> Response:
    return _form(visit, name)


@router.post("/{name}")
def change_application(name: str, visit: Steward) -> Response:
    with visit.attempt():
        with visit.db.write() as session:
            applications.change_application(session, visit.caller, name, _settings(visit))
        return visit.redirect(url("applications"), f"The application {name} is saved.")
    return show_application(name, visit)


@router.post("/{name}/token")
def rotate_token(name: str, visit: Steward) -> Response:
    try:
        grace = duration_of(text).total_seconds() if (text := visit.text("grace")) else 0
    except ValueError as error:
        raise FcdError(f"the earlier tokens' time {error}") from error
    with visit.db.write() as session:
        token = applications.rotate_token(session, visit.caller, name, grace)
    return _token_page(visit, name, token)


@router.post("/{name}/revocation")
def revoke_tokens(name: str, visit: Steward) -> Response:
    with visit.db.write() as session:
        applications.revoke_tokens(session, visit.caller, name)
    return visit.redirect(url("applications", name), f"The tokens of {name} are revoked.")


def _form(visit: Visit, name: str | None) -> Response:
    with visit.db.read() as session:
        found = applications.find_application(session, visit.caller, name) if name else None
        tokens = applications.live_tokens(session, [name])[name] if name else []
        vocabularies = choices.vocabulary_names(session, visit.caller)
    return visit.page(
        "applications/form.html", application=found, tokens=tokens, vocabularies=vocabularies
    )


def _token_page(visit: Visit, name: str, token: str) -> Response:
    """No redirect: the token must pass through no address or cookie."""
    return visit.page("applications/token.html", name=name, token=token)


def _settings(visit: Visit) -> ApplicationSettings:
    return ApplicationSettings(
        vocabulary=visit.text("vocabulary"),
        language=visit.text("language"),
        is_steward=visit.is_ticked("is_steward"),
        uses_kafka=visit.is_ticked("uses_kafka"),
    )
