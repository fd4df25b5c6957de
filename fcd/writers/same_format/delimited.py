"""Delimited text keeps its delimiter, quote, encoding, byte order mark and line ends."""

import codecs
from typing import IO

import polars as pl

from fcd.errors import InputError
from fcd.readers.delimited.splitter import Dialect
from fcd.readers.encoding import Text
from fcd.readers.source import Source
from fcd.tables.table import FINDINGS, SURPLUS
from fcd.values.formulas import is_held_for_one, with_guard
from fcd.writers.same_format.records import CleanedRecords


def write(records: CleanedRecords, source: Source, file: IO[bytes]) -> list[str]:
    original, reading = records.original, records.original.table.reading
    encoding, dialect = reading["encoding"], Dialect.of(reading["delimiter"], original.options)
    end = "\r\n" if "\r\n" in next(Text(source, encoding).strings(), "") else "\n"
    encoder = codecs.getincrementalencoder(encoding)()
    names = {column.key: column.name for column in records.columns}
    names |= {SURPLUS: "dq_surplus"} if records.has_surplus else {}

    def add(rows: pl.DataFrame) -> None:
        cells = (_cell(pl.col(key).fill_null(""), dialect) for key in names)
        lines = pl.concat_str(cells, separator=dialect.delimiter or ",") + end
        try:
            file.write(encoder.encode(rows.select(lines.str.join("")).item()))
        except UnicodeEncodeError as error:
            raise InputError(f"{encoding} lacks a character of a repaired value") from error

    if source.head(3) == codecs.BOM_UTF8:
        file.write(codecs.BOM_UTF8)
    if original.header_row:
        file.write(encoder.encode(end * (original.header_row - 1)))
        header = with_guard(pl.Series(list(names.values()), dtype=pl.String))
        add(pl.DataFrame(dict(zip(names, header, strict=True))))
    for batch in records.batches:
        is_held = is_held_for_one(batch[FINDINGS])
        add(batch.with_columns(with_guard(batch[key], is_held) for key in names if is_held.any()))
    return []


def _cell(text: pl.Expr, dialect: Dialect) -> pl.Expr:
    quote, escape = dialect.quote, dialect.escape
    marks = [*([dialect.delimiter] if dialect.delimiter else ",;\t|"), "\r", "\n"]
    if escape:
        escaped = [escape, *([quote] if quote else marks)]
        text = text.str.replace_many(escaped, [escape + each for each in escaped])
    elif quote:
        text = text.str.replace_all(quote, quote * 2, literal=True)
    if not quote:
        return text
    return (
        pl.when(text.str.contains_any([*marks, quote])).then(quote + text + quote).otherwise(text)
    )
