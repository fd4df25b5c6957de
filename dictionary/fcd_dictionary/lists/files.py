"""A reference list on its way to a steward's spreadsheet, and back."""

import codecs
import io

import polars as pl

from fcd.errors import Place
from fcd.tables.table import Table
from fcd.values.spreadsheets import unguarded, write_for_spreadsheets
from fcd_dictionary.lists.reference_lists import rows_in


def for_spreadsheets(rows: pl.DataFrame) -> bytes:
    """The header is written as a row, so that it runs no formula either."""
    file = io.BytesIO()
    write_for_spreadsheets(_with_header(rows), file, is_first=False)
    return codecs.BOM_UTF8 + file.getvalue()


def rows_of(table: Table, place: Place) -> pl.DataFrame:
    """Without the quotes that `for_spreadsheets` gave some texts."""
    plain = _with_header(rows_in(table, place)).select(unguarded(pl.all()))
    rows = plain.slice(1)
    return rows.rename(dict(zip(rows.columns, plain.row(0), strict=True)))


def _with_header(rows: pl.DataFrame) -> pl.DataFrame:
    columns = {
        str(place): pl.Series([column.name]).append(column)
        for place, column in enumerate(rows.get_columns())
    }
    return pl.DataFrame(columns)
