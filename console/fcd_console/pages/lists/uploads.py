"""A file as a new list, or as a new version, after a preview."""

import hashlib
from typing import Any

from fastapi import APIRouter, Response

from fcd.errors import ConflictError
from fcd_console.addresses import url
from fcd_console.uploaded_tables import mark_sent, uploaded_table
from fcd_console.visit import Steward, Visit
from fcd_dictionary.lists import edits, reference_lists
from fcd_dictionary.lists.reference_lists import ListView

router = APIRouter()


@router.get("/_new")
def new_list(visit: Steward) -> Response:
    return visit.page("lists/upload.html", latest=None, preview=None)


@router.post("/_new")
def add_list(visit: Steward) -> Response:
    return _upload(visit, None)


@router.get("/{name}/upload")
def new_version(name: str, visit: Steward) -> Response:
    return visit.page("lists/upload.html", latest=_latest(visit, name), preview=None)


@router.post("/{name}/upload")
def add_version(name: str, visit: Steward) -> Response:
    return _upload(visit, _latest(visit, name))


def _latest(visit: Visit, name: str) -> ListView:
    with visit.db.read() as session:
        return reference_lists.find_list(session, visit.caller.owner(), name)


def _upload(visit: Visit, latest: ListView | None) -> Response:
    """Without the mark of its preview, it only previews."""
    preview: dict[str, Any] | None = None
    with visit.attempt():
        table, place = uploaded_table(visit)
        rows, base = edits.rows_of(table, place), latest.version if latest else 0
        mark = hashlib.sha256(rows.write_csv().encode()).hexdigest()
        difference = None
        if latest:
            with visit.db.read() as session:
                key = latest.organization, latest.name
                reference_lists.refuse_lost_columns(session, *key, rows.columns, place)
                old = reference_lists.list_content(session, *key, base)
            difference = edits.compare_rows(old, rows)
        preview = {"rows": rows, "warnings": table.remarks, "difference": difference, "mark": mark}
        if seen := mark_sent(visit):
            if seen != mark:
                raise ConflictError("the file has changed; here is a new preview")
            name = latest.name if latest else visit.required("name")
            save = reference_lists.register_rows if latest else edits.add_list
            with visit.db.write() as session:
                new = save(session, visit.caller, name, rows, place)
            return visit.redirect(url("lists", name), f"Version {new.version} is the latest.")
    return visit.page("lists/upload.html", latest=latest, preview=preview)
