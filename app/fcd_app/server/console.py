"""The console is mounted beside the API, and is given what only this layer has."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import RedirectResponse

from fcd.readers.source import Source
from fcd.report.model import Report
from fcd.writers.cleaned_file import CleanedWriter
from fcd.writers.same_format import Original
from fcd_app.checking import Input, Outputs, TableCheck
from fcd_app.checking.engines import LocalEngine
from fcd_app.settings import Settings
from fcd_console.addresses import PREFIX, static, url
from fcd_console.application import create_console
from fcd_console.host import Host, ServiceState
from fcd_manager.manager import Manager
from fcd_manager.publish.preview import FeedPreview
from fcd_runtime.bus.envelope import FCD110, FCD120, MANAGER, MEASURE130, MEASURE140


def mount_console(
    api: FastAPI, manager: Manager, parts: Sequence[Callable[[], bool]], settings: Settings
) -> None:
    host = Host(settings.irdi_prefix, partial(service_states, manager, parts), _check, _clean)
    api.state.invitation = host.invitation
    api.mount(PREFIX, create_console(manager, host), name="console")
    api.add_route("/", lambda _request: RedirectResponse(url()), include_in_schema=False)
    api.add_route("/docs", _api_page, include_in_schema=False)


def _api_page(_request: Request) -> Response:
    """Serve the API's page. FastAPI's own would load its files from another host."""
    return get_swagger_ui_html(
        openapi_url="/openapi.json",
        title="FCD's API",
        swagger_js_url=static("vendor/swagger-ui/swagger-ui-bundle.js"),
        swagger_css_url=static("vendor/swagger-ui/swagger-ui.css"),
        swagger_favicon_url=static("mark.svg"),
    )


def _check(source: Source, records: FeedPreview, folder: Path | None) -> Report:
    engine = LocalEngine(records.table, rulings=records.rulings)
    check = TableCheck(
        Input(source.name, records.table, source.sha256, engine=engine),
        records.plan,
        now=records.clock,
        for_sender=True,
        deleted=records.deleted,
        is_part=records.is_part,
        counts_repairable=folder is None,
    )
    return check.run_into(Outputs(folder, "xlsx")) if folder else check.run()


def _clean(original: Original, records: FeedPreview, suggests: bool, folder: Path) -> Report:
    source, _, table = original
    assert source is not None
    given = Input(source.name, table, source.sha256, engine=LocalEngine(table, suggests=suggests))
    plan = replace(records.plan, cleans=True)
    check = TableCheck(given, plan, now=records.clock, for_sender=True, is_part=records.is_part)
    writer = partial(CleanedWriter, program=check.program, like=original)
    return check.run_into(Outputs(folder, writer=writer))


if TYPE_CHECKING:
    from fcd_runtime.bus.kafka.cluster import Cluster

_TITLES = {
    MANAGER: "Manager",
    FCD110: "Terms (110)",
    MEASURE140: "Completeness (140)",
    MEASURE130: "Accuracy (130)",
    FCD120: "Provenance (120)",
}
_SECONDS_TO_WAIT = 2


def service_states(manager: Manager, parts: Sequence[Callable[[], bool]]) -> list[ServiceState]:
    if manager.cluster is not None:
        return _in_the_mesh(manager.cluster)
    is_up = all(is_ready() for is_ready in parts)
    return [ServiceState(title, is_up) for title in _TITLES.values()]


def _in_the_mesh(cluster: "Cluster") -> list[ServiceState]:
    """Count each service's copies, which are the members of its consumer group."""
    admin, groups = cluster.admin(), {cluster.topic(name): name for name in _TITLES}
    answers = admin.describe_consumer_groups(list(groups), request_timeout=_SECONDS_TO_WAIT)
    if any(answer.exception() for answer in answers.values()):
        return [ServiceState("Kafka", False, "no service can be reached")]
    states = [ServiceState("Kafka", True)]
    for group, name in groups.items():
        copies = len(answers[group].result().members)
        states.append(
            ServiceState(_TITLES[name], copies > 0, f"{copies} copies" if copies > 1 else "")
        )
    return states
