"""The workbook reader reads xlsx, xlsm, xls and ods.

calamine is not used: it gives no number formats, and under a memory cap a small file of repeated
strings ends the process. xlsx and ods stream through expat; calamine is the tests' second reader.
"""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from xml.parsers.expat import ExpatError

from fcd.errors import InputError
from fcd.limits import Limits
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.workbook.archive import Archive
from fcd.readers.workbook.book import Book, Sheet, SizeGuard, damaged, protected
from fcd.readers.workbook.choice import choose_sheets
from fcd.readers.workbook.ods import CONTENT, OdsBook
from fcd.readers.workbook.sheet import SheetReader, place_of
from fcd.readers.workbook.xlsx import XlsxBook, related_parts
from fcd.tables.skipped import skipped_in_all
from fcd.tables.table import Table
from fcd.tables.union import concatenated
from fcd.values.text import name_key

_MANIFEST = "META-INF/manifest.xml"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ExpatError, ValueError, NotImplementedError)


def read(source: Source, options: ReadOptions) -> Table:
    guard = SizeGuard(source.size, source.place)
    with _opened(source, options.limits, guard) as book:
        sheets, warnings = choose_sheets(book, source, options)
        tables = {each: SheetReader(book, each, source, options, guard).read() for each in sheets}
    source.refuse_if_changed()
    table = _joined(tables, source) if sheets[1:] else tables[sheets[0]]
    table.reading = {"format": book.format, "sheet": sheets[0].name, **table.reading}
    table.warnings += warnings
    return table


def _joined(tables: dict[Sheet, Table], source: Source) -> Table:
    """Join sheets with equal columns. One that a sheet lacks would escape its checks there."""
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


@contextmanager
def _opened(source: Source, limits: Limits, guard: SizeGuard) -> Iterator[Book]:
    """Open a workbook by its content, and explain any damage that shows while it is read."""
    is_zip, unpacked = source.head(2) == b"PK", source.unpacked(limits)
    try:
        if is_zip:
            with unpacked.open() as file:
                yield _zipped(Archive(file, source.size, source.place, limits), source, guard)
        else:
            from fcd.readers.workbook.xls import XlsBook

            yield XlsBook(unpacked.whole(), source.place)
    except _DAMAGE as error:
        raise damaged(error, source.place) from error
    except LookupError as error:
        raise damaged(f"it lacks {error}", source.place) from error
    except MemoryError as error:
        cause = "the workbook does not fit in memory; save the sheet as CSV"
        raise InputError(cause, source.place) from error


def _zipped(archive: Archive, source: Source, guard: SizeGuard) -> Book:
    if _MANIFEST in archive and any(archive.elements(_MANIFEST, "encryption-data").values()):
        raise protected(source.place)
    if CONTENT in archive:
        return OdsBook(archive, guard, source.progress)
    if "xl/workbook.bin" in archive:
        raise InputError("this is a binary workbook, xlsb; save it as xlsx", source.place)
    related = related_parts(archive, "").values()
    main = next((path for kind, path in related if kind == "officeDocument"), "xl/workbook.xml")
    if main not in archive or main.lstrip("/").startswith(("word/", "ppt/")):
        raise InputError("this is an archive, but no workbook; unpack it", source.place)
    return XlsxBook(archive, main, source.progress)
