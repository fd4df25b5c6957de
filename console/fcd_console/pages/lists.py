"""A file as a new list, or as a new version, after a preview."""

import hashlib
import json
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Response
from pydantic import Json, TypeAdapter

from fcd.errors import ConflictError, InputError, Place
from fcd_console.addresses import url
from fcd_console.forms import Version, mark_sent, number_in, uploaded_table
from fcd_console.page_requests import PageRequest, Steward, Viewer, as_sent_back
from fcd_dictionary.lists import edits, reference_lists
from fcd_dictionary.lists.edits import Cells, RowEdit
from fcd_dictionary.lists.reference_lists import ListView
from fcd_dictionary.rule_sets import rule_sets

router = APIRouter(prefix="/lists")


@router.get("/_new")
def new_list(request: Steward) -> Response:
    return request.page("lists/upload.html", latest=None, preview=None)


@router.post("/_new")
def add_list(request: Steward) -> Response:
    return _upload(request, None)


@router.get("/{name}/upload")
def new_version(name: str, request: Steward) -> Response:
    return request.page("lists/upload.html", latest=_latest(request, name), preview=None)


@router.post("/{name}/upload")
def add_version(name: str, request: Steward) -> Response:
    return _upload(request, _latest(request, name))


def _latest(request: PageRequest, name: str) -> ListView:
    with request.db.read() as session:
        return reference_lists.find_list(session, request.owner, name)


def _upload(request: PageRequest, latest: ListView | None) -> Response:
    """Without the mark of its preview, it only previews."""
    preview: dict[str, Any] | None = None
    with request.attempt():
        table, place = uploaded_table(request)
        rows, base = edits.rows_of(table, place), latest.version if latest else 0
        mark = hashlib.sha256(rows.write_csv().encode()).hexdigest()
        difference = None
        if latest:
            with request.db.read() as session:
                key = latest.organization, latest.name
                reference_lists.refuse_lost_columns(session, *key, rows.columns, place)
                old = reference_lists.list_content(session, *key, base)
            difference = edits.compare_rows(old, rows)
        preview = {"rows": rows, "warnings": table.remarks, "difference": difference, "mark": mark}
        if seen := mark_sent(request):
            if seen != mark:
                raise ConflictError("the file has changed; here is a new preview")
            name = latest.name if latest else request.required("name")
            save = reference_lists.register_rows if latest else edits.add_list
            with request.db.write() as session:
                new = save(session, request.caller, name, rows, place)
            return request.redirect(url("lists", name), f"Version {new.version} is the latest.")
    return request.page("lists/upload.html", latest=latest, preview=preview)


_VERSIONS_A_PAGE = 10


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
    owner = request.owner
    with request.db.read() as session:
        latest = reference_lists.find_list(session, owner, name)
        new = new or latest.version
        old = old or max(new - 1, 1)
        before, after = (reference_lists.list_content(session, owner, name, n) for n in (old, new))
    difference = edits.compare_rows(before, after)
    page = edits.page_of_rows(difference.rows, "", request.paging)
    return request.page(
        "lists/compare.html", latest=latest, old=old, new=new, difference=difference, page=page
    )


@router.get("/{name}/download")
def download(name: str, request: Viewer, version: Version = None) -> Response:
    with request.db.read() as session:
        rows = reference_lists.list_content(session, request.owner, name, version)
    return request.download(edits.for_spreadsheets(rows), f"{name}.csv")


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


_EMPTY_ROWS = 3
_CELLS: TypeAdapter[Cells] = TypeAdapter(Annotated[Cells, Json])


class GridRow(NamedTuple):
    before: Cells | None
    """None for a row that is being added."""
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
    with request.db.read() as session:
        rows = reference_lists.list_content(session, request.owner, name, None)
    page = edits.page_of_rows(rows, q, request.paging)
    lines = [GridRow(cells, cells) for _, cells in page.items]
    return _grid(request, name, tuple(rows.columns), lines + _empty_lines(rows.width))


@router.post("/{name}/edit")
def save_rows(name: str, request: Steward) -> Response:
    with request.db.read() as session:
        reference_lists.find_list(session, request.owner, name)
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
        with request.db.write() as session:
            new = edits.edit_rows(session, request.caller, name, columns, changes)
        notice = f"Version {new.version} is the latest. This is what has changed."
        return request.redirect(url("lists", name, "compare", new=new.version), notice)
    return _grid(request, name, columns, _on_latest(request, name, lines))


def _on_latest(request: PageRequest, name: str, lines: list[GridRow]) -> list[GridRow]:
    """What was typed over a row that is gone stays as a new one, beside today's rows like it."""
    with request.db.read() as session:
        rows = reference_lists.list_content(session, request.owner, name, None)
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
