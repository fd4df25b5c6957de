"""Columns of bytes. They are read as hex, unless a whole column is text."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import polars as pl

from fcd.errors import InputError, Place
from fcd.tables.table import ROW, Column, Table
from fcd.values.text import map_distinct

# Text has no control characters but the tab and the line ends.
_CONTROL_IN_HEX = "^(?:..)*(?:0[0-8bcef]|1.|7f)"
# Random bytes are half ASCII. More than this is text, even if it is not UTF-8.
_ASCII_IN_TEXT = 0.8


def with_binary_as_text(
    table: Table, names: Collection[str], encoding: str | None, place: Place
) -> Table:
    """Decode those of the named columns of hex in which every value is text."""
    encodings = {
        column: found
        for column in table.shape.columns
        if column.name in names and (found := _encoding_of(table, column, encoding, place))
    }

    def parts(keys: Collection[str]) -> Iterator[pl.DataFrame]:
        for part in table.parts(keys):
            wanted = ((key, e) for c, e in encodings.items() for key in (c.key, c.paired_key))
            yield part.with_columns(_decoded(part[key], e) for key, e in wanted if key in part)

    return replace(table, parts=parts, cells=None) if encodings else table


def _encoding_of(table: Table, column: Column, named: str | None, place: Place) -> str | None:
    """Return UTF-8 if it fits, else the named encoding, or None if the column is no text."""
    digits = ascii_digits = 0
    faults: dict[str, int] = {}
    for batch in table.batches([column.key]):
        cells = batch.explode(column.key, empty_as_null=False) if column.repeated else batch
        cells = cells.drop_nulls(column.key)
        values = cells[column.key]
        if values.str.contains(_CONTROL_IN_HEX).any():
            return None
        digits += int(values.str.len_bytes().cast(pl.Int64).sum())
        in_ascii = values.str.replace_all("([0-7].)|..", "$1")
        ascii_digits += int(in_ascii.str.len_bytes().cast(pl.Int64).sum())
        for encoding in {"utf-8", named or "utf-8"} - faults.keys():
            if len(rows := cells[ROW].filter(_decoded(values, encoding).is_null())):
                faults[encoding] = rows[0]
    for encoding in ("utf-8", named or "utf-8"):
        if encoding not in faults:
            return encoding
    if ascii_digits <= _ASCII_IN_TEXT * digits:
        return None
    cause = f"the text in '{column.name}' is not {named or 'UTF-8'}"
    advice = "name its encoding with --encoding, such as windows-1252"
    raise InputError(f"{cause}; {advice}", replace(place, line=faults[named or "utf-8"]))


def _decoded(values: pl.Series, encoding: str) -> pl.Series:
    """A value that is not in this encoding gives null."""
    if isinstance(values.dtype, pl.List):
        each = pl.element().map_batches(
            partial(_decoded, encoding=encoding), pl.String, is_elementwise=True
        )
        return values.list.eval(each)
    if encoding == "utf-8":
        with suppress(pl.exceptions.ComputeError):  # it does not tell which value is at fault
            return values.str.decode("hex").cast(pl.String)
    return map_distinct(values, partial(_text_or_none, encoding), pl.String()).alias(values.name)


def _text_or_none(encoding: str, digits: str) -> str | None:
    try:
        return bytes.fromhex(digits).decode(encoding)
    except UnicodeError:
        return None
