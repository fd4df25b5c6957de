"""The applications' pages show and change applications and their tokens."""

from fastapi import APIRouter, Response

from fcd.errors import FcdError
from fcd.values.written_times import duration_of
from fcd_console import forms
from fcd_console.addresses import url
from fcd_console.page_requests import PageRequest, Steward, Viewer
from fcd_manager.access import applications
from fcd_manager.access.applications import ApplicationSettings

router = APIRouter(prefix="/applications")


@router.get("")
def list_applications(request: Viewer) -> Response:
    with request.db.read() as session:
        page = applications.list_applications(session, request.caller, request.paging)
        tokens = applications.live_tokens(session, [each.name for each in page.items])
    return request.page("applications/list.html", page=page, tokens=tokens)


@router.get("/_new")
def new_application(request: Steward) -> Response:
    return _form(request, None)


@router.post("/_new")
def add_application(request: Steward) -> Response:
    with request.attempt():
        name = request.required("name")
        token = request.write(applications.add_application, name, _settings(request))
        return _token_page(request, name, token)
    return new_application(request)


@router.get("/{name}")
def show_application(name: str, request: Viewer) -> Response:
    return _form(request, name)


@router.post("/{name}")
def change_application(name: str, request: Steward) -> Response:
    with request.attempt():
        request.write(applications.change_application, name, _settings(request))
        return request.redirect(url("applications"), f"The application {name} is saved.")
    return show_application(name, request)


@router.post("/{name}/token")
def rotate_token(name: str, request: Steward) -> Response:
    try:
        grace = duration_of(text).total_seconds() if (text := request.text("grace")) else 0
    except ValueError as error:
        raise FcdError(f"the earlier tokens' time {error}") from error
    token = request.write(applications.rotate_token, name, grace)
    return _token_page(request, name, token)


@router.post("/{name}/revocation")
def revoke_tokens(name: str, request: Steward) -> Response:
    request.write(applications.revoke_tokens, name)
    return request.redirect(url("applications", name), f"The tokens of {name} are revoked.")


def _form(request: PageRequest, name: str | None) -> Response:
    with request.db.read() as session:
        found = applications.find_application(session, request.caller, name) if name else None
        tokens = applications.live_tokens(session, [name])[name] if name else []
    vocabularies = forms.vocabulary_names(request)
    return request.page(
        "applications/form.html", application=found, tokens=tokens, vocabularies=vocabularies
    )


def _token_page(request: PageRequest, name: str, token: str) -> Response:
    """Show a new token without a redirect, since it must pass through no address or cookie."""
    return request.page("applications/token.html", name=name, token=token)


def _settings(request: PageRequest) -> ApplicationSettings:
    return ApplicationSettings(
        vocabulary=request.text("vocabulary"),
        language=request.text("language"),
        is_steward=request.is_ticked("is_steward"),
        uses_kafka=request.is_ticked("uses_kafka"),
    )
