"""The routes of the manager, the dictionary and FCD.120 are mounted on one application."""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, FastAPI, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest
from starlette.exceptions import HTTPException

import fcd_120.routes
import fcd_dictionary.routes
import fcd_manager.routes
from fcd import __version__
from fcd_120.lineage import openlineage_routes
from fcd_app.server import problems
from fcd_app.server.console import mount_console
from fcd_app.server.middleware import OPEN_PATHS, AccessMiddleware
from fcd_app.server.probes import IsReady, Probes
from fcd_app.settings import Settings
from fcd_manager.feeds import metrics
from fcd_manager.feeds.last_messages import sent_together
from fcd_manager.manager import Manager
from fcd_runtime.storage.blobs import Blobs

_DESCRIPTION = """
A quality firewall for master data. Every route under `/v1` takes the token of an application, or
of a person from `POST /v1/sign-in`, and acts within its organization. With any change,
`?reason=` tells the audit log why. Send the header `FCD-As-Of` of a GET back with a change, and
it is refused with 409 if someone has changed the same thing since. So is a change after which a
feed would refuse its last message, unless `?stop_feed=` names that feed.

To exchange records, `POST /v1/messages?to=APP` with a file. The receiver takes it with
`POST /v1/inbox/next?wait=30`, and then acknowledges it. With `Accept: application/xml`, replies
are master data messages. OpenLineage producers post to `/api/v1/lineage`, with the same tokens.
"""
_REFUSAL: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "description": "A refusal, with its cause.",
        "content": {problems.MEDIA_TYPE: {"schema": problems.Problem.model_json_schema()}},
    }
}


def _operations(probes: Probes, *registries: CollectorRegistry) -> APIRouter:
    router = APIRouter(tags=["operation"])

    @router.head("/healthz", include_in_schema=False)
    @router.get("/healthz")
    def health(response: Response) -> dict[str, str]:
        """Answer 200 once the process is ready, and 503 with their names while parts are out."""
        if not (out := probes.out()):
            return {"status": "ok"}
        response.status_code = 503
        return {"status": f"unavailable: {', '.join(out)}"}

    @router.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """Give the metrics for Prometheus."""
        text = b"".join(map(generate_latest, [REGISTRY, probes, *registries]))
        return Response(text, media_type=CONTENT_TYPE_LATEST)

    return router


def create_worker_api(parts: Sequence[IsReady], blobs: Blobs) -> FastAPI:
    """Make the API of a service other than the manager, which only tells how it is."""
    api = FastAPI(openapi_url=None)
    api.include_router(_operations(Probes(parts, blobs, None)))
    return api


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Add the tokens to the document, since FastAPI cannot see what middleware demands."""
        document = super().openapi()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for path, operations in document["paths"].items():
            for operation in operations.values():
                operation["security"] = [] if path in OPEN_PATHS else [{"token": []}]
        return document


def create_api(manager: Manager, parts: Sequence[IsReady], settings: Settings) -> FastAPI:
    api = _Api(
        title="FCD",
        version=__version__,
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    for kind in (HTTPException, RequestValidationError):
        api.add_exception_handler(kind, problems.reply_to)
    for name, part in vars(manager).items():  # each route takes those that it uses
        setattr(api.state, name, part)
    api.state.limits, api.state.irdi_prefix = manager.store.limits, settings.irdi_prefix
    api.state.sent_together = sent_together
    for owner in (fcd_manager.routes, fcd_dictionary.routes, fcd_120.routes):
        for router in owner.ROUTERS:
            api.include_router(router, prefix="/v1", responses=_REFUSAL)
    api.include_router(openlineage_routes.router, prefix="/api/v1", responses=_REFUSAL)
    probes = Probes(parts, manager.store.blobs, manager.database)
    api.include_router(_operations(probes, metrics.registry))
    mount_console(api, manager, [lambda: not probes.out()], settings)
    api.add_middleware(GZipMiddleware, minimum_size=2**14, compresslevel=1)
    api.add_middleware(AccessMiddleware, manager=manager)
    return api
