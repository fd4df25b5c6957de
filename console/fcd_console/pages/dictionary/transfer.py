"""Import, after a preview, and export. The file waits in the browser, and is sent again."""

import hashlib
import io

from fastapi import APIRouter, Response

from fcd.errors import ConflictError
from fcd_console.addresses import url
from fcd_console.host import ItsHost
from fcd_console.pages.dictionary.sections import section
from fcd_console.uploaded_tables import mark_sent, uploaded_table
from fcd_console.visit import Steward, Viewer
from fcd_dictionary.terms import transfer
from fcd_dictionary.terms.entries import ImportPreview

router = APIRouter()


@router.get("/import")
def import_page(visit: Steward) -> Response:
    return section(visit, "import", preview=None)


@router.post("/import")
def import_file(visit: Steward, host: ItsHost) -> Response:
    """Without the mark of its preview, it only previews."""
    preview = None
    with visit.attempt():
        table, place = uploaded_table(visit, transfer.EXPECTED_TERMS)
        with visit.db.read() as session:
            preview = transfer.preview_import(session, visit.caller, table, place, host.irdi_prefix)
        if seen := mark_sent(visit):
            if seen != _mark_of(preview):
                raise ConflictError("the file or the dictionary has changed; here is a new preview")
            with visit.db.write() as session:
                done = transfer.import_entries(
                    session, visit.caller, table, place, host.irdi_prefix
                )
            return visit.redirect(url("dictionary"), f"{place} is imported: {done.in_words}.")
    return section(visit, "import", preview=preview, seen=preview and _mark_of(preview))


@router.get("/export")
def export(visit: Viewer, vocabulary: str = "") -> Response:
    file = io.BytesIO()
    with visit.db.read() as session:
        transfer.export_entries(session, visit.caller, vocabulary or None, file)
    return visit.download(file.getvalue(), f"{vocabulary or 'dictionary'}.csv")


def _mark_of(preview: ImportPreview) -> str:
    digest = hashlib.sha256()
    for effect in preview.effects:
        digest.update(f"{effect.entry.model_dump_json()}{effect.kinds}".encode())
    return digest.hexdigest()
