"""The lists' pages upload reference lists, show and compare their versions, and edit rows."""

import hashlib
import json
from typing import Annotated, Any, NamedTuple

import polars as pl
from fastapi import APIRouter, Response
from pydantic import Json, TypeAdapter

from fcd.errors import ConflictError, InputError, Place
from fcd_console.addresses import url
from fcd_console.forms import mark_sent, number_in, uploaded_table
from fcd_console.page_requests import PageRequest, Steward, Viewer, as_sent_back
from fcd_dictionary.lists import edits, reference_lists
from fcd_dictionary.lists.edits import Cells, RowEdit
from fcd_dictionary.lists.reference_lists import ListView
from fcd_dictionary.rule_sets import rule_sets
from fcd_dictionary.web import Version

router = APIRouter(prefix="/lists")

_VERSIONS_A_PAGE, _EMPTY_ROWS = 10, 3
_CELLS: TypeAdapter[Cells] = TypeAdapter(Annotated[Cells, Json])


@router.get("/_new")
def new_list(request: Steward) -> Response:
    return request.page("lists/upload.html", latest=None, preview=None)


@router.post("/_new")
def upload_list(request: Steward) -> Response:
    return _upload(request, None)


@router.get("/{name}/upload")
def new_version(name: str, request: Steward) -> Response:
    return request.page("lists/upload.html", latest=_latest(request, name), preview=None)


@router.post("/{name}/upload")
def upload_version(name: str, request: Steward) -> Response:
    return _upload(request, _latest(request, name))


def _latest(request: PageRequest, name: str) -> ListView:
    with request.db.read() as session:
        return reference_lists.find_list(session, request.owner, name)


def _rows(request: PageRequest, name: str, version: int | None = None) -> pl.DataFrame:
    with request.db.read() as session:
        return reference_lists.list_content(session, request.owner, name, version)


def _upload(request: PageRequest, latest: ListView | None) -> Response:
    """Save the file if the form has the mark of its preview, and else only preview it."""
    preview: dict[str, Any] | None = None
    with request.attempt():
        table, place = uploaded_table(request)
        rows = edits.rows_of(table, place)
        mark = hashlib.sha256(rows.write_csv().encode()).hexdigest()
        difference = None
        if latest:
            with request.db.read() as session:
                key = latest.organization, latest.name
                reference_lists.refuse_lost_columns(session, *key, rows.columns, place)
            difference = edits.compare_rows(_rows(request, latest.name, latest.version), rows)
        preview = {"rows": rows, "warnings": table.remarks, "difference": difference, "mark": mark}
        if seen := mark_sent(request):
            if seen != mark:
                raise ConflictError("the file has changed; here is a new preview")
            name = latest.name if latest else request.required("name")
            save = reference_lists.register_rows if latest else reference_lists.add_list
            new = request.write(save, name, rows, place)
            return request.redirect(url("lists", name), f"Version {new.version} is the latest.")
    return request.page("lists/upload.html", latest=latest, preview=preview)


@router.get("")
def list_lists(request: Viewer) -> Response:
    with request.db.read() as session:
        page = reference_lists.list_lists(session, request.caller, request.paging)
        users = rule_sets.users_of_lists(session, request.owner)
    return request.page("lists/list.html", page=page, users=users)


@router.get("/{name}")
def show_list(name: str, request: Viewer, version: Version = None, q: str = "") -> Response:
    owner = request.owner
    older = request.paging_by("older", _VERSIONS_A_PAGE)
    with request.db.read() as session:
        latest = reference_lists.find_list(session, owner, name)
        rows = reference_lists.list_content(session, owner, name, version or latest.version)
        versions = reference_lists.list_versions(session, owner, name, older)
        users = rule_sets.users_of_lists(session, owner).get(name, [])
    return request.page(
        "lists/rows.html",
        latest=latest,
        version=version or latest.version,
        rows=rows,
        page=edits.page_of_rows(rows, q, request.paging),
        versions=versions,
        users=users,
    )


@router.get("/{name}/compare")
def compare(name: str, request: Viewer, old: Version = None, new: Version = None) -> Response:
    latest = _latest(request, name)
    new = new or latest.version
    old = old or max(new - 1, 1)
    difference = edits.compare_rows(_rows(request, name, old), _rows(request, name, new))
    page = edits.page_of_rows(difference.rows, "", request.paging)
    return request.page(
        "lists/compare.html", latest=latest, old=old, new=new, difference=difference, page=page
    )


@router.get("/{name}/download")
def download(name: str, request: Viewer, version: Version = None) -> Response:
    return request.download(edits.for_spreadsheets(_rows(request, name, version)), f"{name}.csv")


@router.post("/{name}")
def restore(name: str, request: Steward) -> Response:
    number = number_in(request, "version")
    with request.attempt():
        with request.db.write() as session:
            rows = reference_lists.list_content(session, request.owner, name, number)
            new = reference_lists.register_rows(session, request.caller, name, rows, Place(name))
        notice = f"Version {new.version} is the latest, with the rows of version {number}."
        return request.redirect(url("lists", name), notice)
    return show_list(name, request)


class GridRow(NamedTuple):
    """A row is edited in the fields of a grid. Only the rows that were changed are saved."""

    before: Cells | None
    """The row held these cells before. A row that is being added has None."""
    cells: Cells
    is_removed: bool = False

    @property
    def edit(self) -> RowEdit:
        if self.before is None:
            return RowEdit(None, self.cells if any(self.cells) else None)
        pairs = zip(self.before, self.cells, strict=True)
        cells = tuple(old if new == as_sent_back(old) else new for old, new in pairs)
        return RowEdit(self.before, None if self.is_removed else cells)


@router.get("/{name}/edit")
def edit_rows(name: str, request: Steward, q: str = "") -> Response:
    rows = _rows(request, name)
    page = edits.page_of_rows(rows, q, request.paging)
    lines = [GridRow(cells, cells) for _, cells in page.items]
    return _grid(request, name, tuple(rows.columns), lines + _empty_lines(rows.width))


@router.post("/{name}/edit")
def save_rows(name: str, request: Steward) -> Response:
    _latest(request, name)
    try:
        columns = _CELLS.validate_python(request.typed("columns"))
        lines = [_line(request, row, len(columns)) for row in range(len(request.texts("before")))]
        changes = [edit for line in lines if (edit := line.edit).before != edit.after]
    except ValueError as error:
        raise InputError("this form is not whole; load it again") from error
    if request.text("do") == "more":
        return _grid(request, name, columns, lines + _empty_lines(len(columns)))
    with request.attempt():
        if not changes:
            return request.redirect(url("lists", name), "Nothing has changed.")
        new = request.write(edits.edit_rows, name, columns, changes)
        notice = f"Version {new.version} is the latest. This is what has changed."
        return request.redirect(url("lists", name, "compare", new=new.version), notice)
    return _grid(request, name, columns, _on_latest(request, name, lines))


def _on_latest(request: PageRequest, name: str, lines: list[GridRow]) -> list[GridRow]:
    """Keep what was typed over a row that is gone as a new one, beside today's rows like it."""
    rows = _rows(request, name)
    latest, shown, kept = rows.fill_null("").rows(), {line.before for line in lines}, []
    for line in lines:
        if line.before is None or len(line.before) != rows.width or line.before in latest:
            kept.append(line)
            continue
        kept += [
            GridRow(row, row) for row in latest if row[0] == line.before[0] and row not in shown
        ]
        shown.update(each.before for each in kept)
        if line.edit.after not in (None, line.before):
            kept.append(GridRow(None, line.cells))
    return kept


def _line(request: PageRequest, row: int, width: int) -> GridRow:
    before = request.texts("before")[row]
    cells = tuple(request.typed(f"cell-{row}-{column}") for column in range(width))
    is_removed = request.is_ticked(f"remove-{row}")
    return GridRow(_CELLS.validate_python(before) if before else None, cells, is_removed)


def _empty_lines(width: int) -> list[GridRow]:
    return [GridRow(None, ("",) * width)] * _EMPTY_ROWS


def _grid(request: PageRequest, name: str, columns: Cells, lines: list[GridRow]) -> Response:
    return request.page("lists/grid.html", name=name, columns=columns, lines=lines, dump=json.dumps)
