"""Mounts the console beside the API, and gives it what only this layer has."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import RedirectResponse

from fcd.readers.source import Source
from fcd.report.model import Report
from fcd_app.checking import Check, Input, Outputs
from fcd_app.checking.scorer import LocalEngine
from fcd_app.server.health import service_states
from fcd_app.settings import Settings
from fcd_console.addresses import PREFIX, static, url
from fcd_console.application import create_console
from fcd_console.host import Host
from fcd_manager.manager import Manager
from fcd_manager.publish.preview import Preview


def mount_console(
    api: FastAPI, manager: Manager, parts: Sequence[Callable[[], bool]], settings: Settings
) -> None:
    host = Host(settings.irdi_prefix, partial(service_states, manager, parts), _check)
    api.state.invitation = host.invitation
    api.mount(PREFIX, create_console(manager, host), name="console")
    api.add_route("/", lambda _request: RedirectResponse(url()), include_in_schema=False)
    api.add_route("/docs", _api_page, include_in_schema=False)


def _api_page(_request: Request) -> Response:
    """FastAPI's own would load its files from another host."""
    return get_swagger_ui_html(
        openapi_url="/openapi.json",
        title="FCD's API",
        swagger_js_url=static("vendor/swagger-ui/swagger-ui-bundle.js"),
        swagger_css_url=static("vendor/swagger-ui/swagger-ui.css"),
        swagger_favicon_url=static("mark.svg"),
    )


def _check(source: Source, records: Preview, folder: Path | None) -> Report:
    engine = LocalEngine(records.table, rulings=records.rulings)
    check = Check(
        Input(source.name, records.table, source.sha256, engine=engine),
        records.plan,
        now=records.clock,
        for_sender=True,
        deleted=records.deleted,
        is_part=records.is_part,
    )
    return check.run_into(Outputs(folder, "xlsx")) if folder else check.run()
