"""A page of a list's rows as fields. Only the rows that were changed are saved."""

import json
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Response
from pydantic import Json, TypeAdapter

from fcd.errors import InputError
from fcd_console.addresses import url
from fcd_console.visit import Steward, Visit, as_sent_back
from fcd_dictionary.lists import edits as list_edits
from fcd_dictionary.lists import reference_lists
from fcd_dictionary.lists.edits import Cells, RowEdit

router = APIRouter()

_EMPTY_ROWS = 3
_CELLS: TypeAdapter[Cells] = TypeAdapter(Annotated[Cells, Json])


class Line(NamedTuple):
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
def edit_rows(name: str, visit: Steward, q: str = "") -> Response:
    with visit.db.read() as session:
        rows = reference_lists.list_content(session, visit.caller.owner(), name, None)
    page = list_edits.page_of_rows(rows, q, visit.paging)
    lines = [Line(cells, cells) for _, cells in page.items]
    return _grid(visit, name, tuple(rows.columns), lines + _empty_lines(rows.width))


@router.post("/{name}/edit")
def save_rows(name: str, visit: Steward) -> Response:
    with visit.db.read() as session:
        reference_lists.find_list(session, visit.caller.owner(), name)
    try:
        columns = _CELLS.validate_python(visit.typed("columns"))
        lines = [_line(visit, row, len(columns)) for row in range(len(visit.texts("before")))]
        edits = [edit for line in lines if (edit := line.edit).before != edit.after]
    except ValueError as error:
        raise InputError("this form is not whole; load it again") from error
    if visit.text("do") == "more":
        return _grid(visit, name, columns, lines + _empty_lines(len(columns)))
    with visit.attempt():
        if not edits:
            return visit.redirect(url("lists", name), "Nothing has changed.")
        with visit.db.write() as session:
            new = list_edits.edit_rows(session, visit.caller, name, columns, edits)
        notice = f"Version {new.version} is the latest. This is what has changed."
        return visit.redirect(url("lists", name, "compare", new=new.version), notice)
    return _grid(visit, name, columns, _on_latest(visit, name, lines))


def _on_latest(visit: Visit, name: str, lines: list[Line]) -> list[Line]:
    """What was typed over a row that is gone stays as a new one, beside today's rows like it."""
    with visit.db.read() as session:
        rows = reference_lists.list_content(session, visit.caller.owner(), name, None)
    latest, shown, kept = rows.fill_null("").rows(), {line.before for line in lines}, []
    for line in lines:
        if line.before is None or len(line.before) != rows.width or line.before in latest:
            kept.append(line)
            continue
        kept += [Line(row, row) for row in latest if row[0] == line.before[0] and row not in shown]
        shown.update(each.before for each in kept)
        if line.edit.after not in (None, line.before):
            kept.append(Line(None, line.cells))
    return kept


def _line(visit: Visit, row: int, width: int) -> Line:
    before = visit.texts("before")[row]
    cells = tuple(visit.typed(f"cell-{row}-{column}") for column in range(width))
    is_removed = visit.is_ticked(f"remove-{row}")
    return Line(_CELLS.validate_python(before) if before else None, cells, is_removed)


def _empty_lines(width: int) -> list[Line]:
    return [Line(None, ("",) * width)] * _EMPTY_ROWS


def _grid(visit: Visit, name: str, columns: Cells, lines: list[Line]) -> Response:
    return visit.page("lists/grid.html", name=name, columns=columns, lines=lines, dump=json.dumps)
