"""Stewards read a list's rows in pages, change them here or in a spreadsheet, and compare them."""

import codecs
import io
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl
from sqlmodel import Session

from fcd.errors import ConflictError, FcdError, Place
from fcd.tables.table import Table
from fcd.values.spreadsheets import unguarded, write_for_spreadsheets
from fcd_dictionary.lists.reference_lists import (
    ListView,
    find_list,
    list_content,
    register_rows,
    rows_in,
)
from fcd_runtime.callers import Caller
from fcd_runtime.storage.pages import Page, Paging

Cells = tuple[str, ...]
"""In the cells of a row, a missing value is an empty text."""


class RowEdit(NamedTuple):
    """An edit replaces a row. Without `before` it adds one, and without `after` it removes one."""

    before: Cells | None
    after: Cells | None


class ListDifference(NamedTuple):
    added: int
    removed: int
    shared_columns: list[str]
    other_columns: list[str]
    rows: pl.DataFrame
    """The added and removed rows have the shared columns, after one that says which they are."""


def page_of_rows(rows: pl.DataFrame, text: str, paging: Paging) -> Page[tuple[int, Cells]]:
    """Give a page of the rows that hold the text, each with its position."""
    is_wanted = pl.repeat(True, rows.height, eager=True)
    if wanted := text.strip().lower():
        holds = pl.all().str.to_lowercase().str.contains(wanted, literal=True)
        is_wanted = rows.select(pl.any_horizontal(holds).fill_null(False)).to_series()
    positions = is_wanted.arg_true().cast(pl.Int64)

    def positions_after(start: Sequence[Any] | None) -> Iterator[tuple[int]]:
        rest = positions.filter(positions > start[0]) if start else positions
        return ((each,) for each in rest)

    page = paging.of_walk([int], positions_after)
    items = [(at, tuple(cell or "" for cell in rows.row(at))) for (at,) in page.items]
    return Page(items=items, next=page.next)


def edit_rows(
    session: Session, caller: Caller, name: str, columns: Sequence[str], edits: Sequence[RowEdit]
) -> ListView:
    """Make the edits in the latest version, so that others' changes to other rows are kept."""
    base = find_list(session, caller.owner(), name)
    latest = list_content(session, caller.owner(), name, base.version)
    since = f"the latest is version {base.version}, by {base.author}"
    if latest.columns != list(columns):
        raise ConflictError(f"the list's columns have changed: {since}; open it again")
    rows: list[Cells | None] = list(latest.fill_null("").rows())
    for before, after in edits:
        if before is None:
            rows.append(after)
        elif before in rows:
            rows[rows.index(before)] = after
        else:
            shown = ", ".join(before)
            cause = f"the row '{shown}' has been changed or removed: {since}"
            raise ConflictError(f"{cause}; look over the rows, and save again")
    kept = [[cell or None for cell in row] for row in rows if row and any(row)]
    if not kept:
        raise FcdError("a list keeps at least one row, or nothing could pass")
    edited = pl.DataFrame(kept, schema=latest.schema, orient="row")
    return register_rows(session, caller, name, edited, Place(name))


def compare_rows(old: pl.DataFrame, new: pl.DataFrame) -> ListDifference:
    """Compare the rows. A changed one is removed and added, and sorting puts the two together."""
    shared = [name for name in new.columns if name in old.columns]
    others = [name for name in (*old.columns, *new.columns) if name not in shared]
    if not shared:
        nothing = pl.DataFrame(schema={"change": pl.String})
        return ListDifference(new.height, old.height, shared, others, nothing)
    before, after = (
        pl.DataFrame([each[name] for name in shared]).fill_null("") for each in (old, new)
    )
    places = [str(place) for place in range(len(shared))]  # any name may be a user's
    before.columns = after.columns = places
    removed, added = before.join(after, places, "anti"), after.join(before, places, "anti")
    marked = [
        rows.select(pl.lit(change).alias("change"), pl.all())
        for change, rows in (("removed", removed), ("added", added))
    ]
    rows = pl.concat(marked).sort(places[0], maintain_order=True)
    return ListDifference(added.height, removed.height, shared, others, rows)


def for_spreadsheets(rows: pl.DataFrame) -> bytes:
    """Write the list as CSV. The header is written as a row, so that it runs no formula either."""
    file = io.BytesIO()
    write_for_spreadsheets(_with_header(rows), file, is_first=False)
    return codecs.BOM_UTF8 + file.getvalue()


def rows_of(table: Table, place: Place) -> pl.DataFrame:
    """Read a list's rows without the quotes that `for_spreadsheets` gave some texts."""
    plain = _with_header(rows_in(table, place)).select(unguarded(pl.all()))
    rows = plain.slice(1)
    return rows.rename(dict(zip(rows.columns, plain.row(0), strict=True)))


def _with_header(rows: pl.DataFrame) -> pl.DataFrame:
    columns = {
        str(place): pl.Series([column.name]).append(column)
        for place, column in enumerate(rows.get_columns())
    }
    return pl.DataFrame(columns)
