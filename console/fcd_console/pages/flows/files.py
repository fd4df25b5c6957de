"""Importing and exporting the network."""

from fastapi import APIRouter, Response

from fcd_120.flows.files import exporting
from fcd_120.flows.files.importing import import_network
from fcd_120.flows.files.rows import FILES, read_sources
from fcd_console.pages.flows.own import network_for
from fcd_console.reading import reader_settings
from fcd_console.visit import Steward, Viewer
from fcd_runtime.storage import edits

router = APIRouter(prefix="/files")


@router.get("")
def files(visit: Viewer) -> Response:
    return visit.page("flows/files.html", imported=None, exports=exporting.FILE_NAMES)


@router.post("")
def import_files(visit: Steward) -> Response:
    with visit.attempt():
        sent = [kind for kind in FILES if getattr(visit.form.get(kind), "filename", None)]
        sources = {kind: visit.file(kind) for kind in sent}
        with visit.reading(sources.values()):
            sheets = read_sources(sources, visit.manager.store.limits, reader_settings(visit))
        with visit.db.write() as session:
            owner, replace = visit.caller.owner(), visit.is_ticked("replace")
            imported = import_network(session, owner, sheets, replace=replace)
        with visit.db.read() as session:  # the next import must not be refused for this one
            visit.as_of = edits.position(session)
        return visit.page("flows/files.html", imported=imported, exports=exporting.FILE_NAMES)
    return files(visit)


@router.get("/{name}")
def export(visit: Viewer, name: exporting.FileName) -> Response:
    return visit.download(exporting.exported(network_for(visit), visit.caller.owner(), name), name)
