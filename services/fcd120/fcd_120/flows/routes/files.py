"""The network in and out as files."""

from typing import Annotated

from fastapi import APIRouter, Query, Response, UploadFile

from fcd.readers.source import Source
from fcd_120.flows.files import exporting
from fcd_120.flows.files.importing import Imported, import_network
from fcd_120.flows.files.rows import read_sources
from fcd_120.flows.routes.parameters import OwnNetwork
from fcd_runtime.reader_settings import ReaderSettings
from fcd_runtime.web.requests import Db, SetLimits, Steward, Viewer

router = APIRouter(prefix="/flows", tags=["flows"])


class ImportSettings(ReaderSettings):
    replace: bool = False
    reason: str | None = None


@router.post("/import")
def import_flows(
    settings: Annotated[ImportSettings, Query()],
    caller: Steward,
    db: Db,
    limits: SetLimits,
    taxonomies: UploadFile | None = None,
    systems: UploadFile | None = None,
    flows: UploadFile | None = None,
) -> Imported:
    """All or nothing, and harmless to repeat. `replace` also removes what the files do not name."""
    uploads = {"taxonomies": taxonomies, "systems": systems, "flows": flows}
    sources = {
        kind: Source(upload.filename or kind, upload.file.read())
        for kind, upload in uploads.items()
        if upload
    }
    sheets = read_sources(sources, limits, settings)
    with db.write() as session:
        return import_network(session, caller.owner(), sheets, replace=settings.replace)


@router.get("/export/{export}", response_class=Response)
def export_flows(export: exporting.FileName, caller: Viewer, network: OwnNetwork) -> Response:
    """One of the three files that the import reads, or the whole network as RDF."""
    content = exporting.exported(network, caller.owner(), export)
    return Response(content, media_type=exporting.media_type_of(export))
