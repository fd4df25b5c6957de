"""Workbooks: xlsx, xlsm, xls and ods."""

from dataclasses import replace

from fcd.errors import InputError
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.workbook.book import Growth, Sheet
from fcd.readers.workbook.choice import choose_sheets
from fcd.readers.workbook.opening import opened
from fcd.readers.workbook.sheet import SheetReader, place_of
from fcd.tables.skipped import skipped_in_all
from fcd.tables.table import Table
from fcd.tables.union import concatenated
from fcd.values.text import name_key


def read(source: Source, options: ReadOptions) -> Table:
    growth = Growth(source.size, source.place)
    with opened(source, options.limits, growth) as book:
        sheets, warnings = choose_sheets(book, source, options)
        tables = {each: SheetReader(book, each, source, options, growth).read() for each in sheets}
    source.refuse_if_changed()
    table = _joined(tables, source) if sheets[1:] else tables[sheets[0]]
    table.reading = {"format": book.format, "sheet": sheets[0].name, **table.reading}
    table.warnings += warnings
    return table


def _joined(tables: dict[Sheet, Table], source: Source) -> Table:
    """A column that one sheet lacks or spells another way would escape its checks there."""
    (first_sheet, first), *_ = tables.items()
    for sheet, table in tables.items():
        if _names(table) != _names(first):
            cause = f"this is read together with '{first_sheet.name}', but has other columns"
            raise InputError(cause, place_of(sheet, source))
    skipped = [
        {**table.reading, "skipped": [{**row, "sheet": sheet.name} for row in rows]}
        for sheet, table in tables.items()
        if (rows := table.reading.get("skipped"))
    ]
    reading = {
        "sheets": len(tables),
        "header_row": first.reading["header_row"],
        "empty_rows": sum(table.reading["empty_rows"] for table in tables.values()),
        **skipped_in_all(skipped),
    }
    return replace(concatenated(list(tables.values())), reading=reading, warnings=first.warnings)


def _names(table: Table) -> set[str]:
    return {name_key(column.name) for column in table.shape.columns}
