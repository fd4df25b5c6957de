"""Opens a workbook of any kind, by its content, and chooses the sheets to read."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from xml.parsers.expat import ExpatError

from fcd.errors import InputError, Place, some_of
from fcd.limits import Limits
from fcd.readers.source import Source
from fcd.readers.workbook.archive import Archive, Walker
from fcd.readers.workbook.book import Book, Growth, Sheet, damaged, protected
from fcd.readers.workbook.ods import CONTENT, OdsBook
from fcd.readers.workbook.xlsx import XlsxBook, related_parts
from fcd.values.spreadsheets import sheet_part_name
from fcd.values.text import name_key

_MANIFEST = "META-INF/manifest.xml"
_NAMES_SHOWN = 8
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ExpatError, ValueError, NotImplementedError)


@contextmanager
def opened(source: Source, limits: Limits, growth: Growth) -> Iterator[Book]:
    """Damage that shows while the book is read is explained here too."""
    is_zip, unpacked = source.head(2) == b"PK", source.unpacked(limits)
    try:
        if is_zip:
            with unpacked.open() as file:
                yield _zipped(Archive(file, source.size, source.place, limits), source, growth)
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


def _zipped(archive: Archive, source: Source, growth: Growth) -> Book:
    if _MANIFEST in archive and _is_encrypted(archive):
        raise protected(source.place)
    if CONTENT in archive:
        return OdsBook(archive, growth, source.progress)
    if "xl/workbook.bin" in archive:
        raise InputError("this is a binary workbook, xlsb; save it as xlsx", source.place)
    related = related_parts(archive, "").values() if "_rels/.rels" in archive else ()
    main = next((path for kind, path in related if kind == "officeDocument"), "xl/workbook.xml")
    if main not in archive or main.lstrip("/").startswith(("word/", "ppt/")):
        raise InputError("this is an archive, but no workbook; unpack it", source.place)
    return XlsxBook(archive, main, source.progress)


def _is_encrypted(archive: Archive) -> bool:
    found: list[object] = []
    walker = Walker()
    walker.on_start["encryption-data"] = found.append
    archive.read(_MANIFEST, walker)
    return bool(found)


def choose_sheets(book: Book, wanted: str | None, place: Place) -> tuple[list[Sheet], list[str]]:
    """One sheet and those that continue it, and warnings."""
    if wanted is not None:
        return _with_continuations(book, _named(book, wanted, place)), []
    filled = [sheet for sheet in book.sheets if not book.is_empty(sheet)]
    if not filled:
        raise InputError("the workbook is empty: no sheet has a filled cell", place)
    first = next((sheet for sheet in filled if not sheet.is_hidden), filled[0])
    chosen = _with_continuations(book, first)
    # Hidden sheets further back hold the lists of drop-downs, and nobody expects them to be read.
    before = filled[: filled.index(first)]
    others = before + [each for each in filled if not each.is_hidden and each not in chosen]
    cause = f"the sheet '{first.name}' is read, and not {_listed(others)}; --sheet overrides"
    return chosen, [place.describe(cause)] if others else []


def _named(book: Book, wanted: str, place: Place) -> Sheet:
    """By its name; else by its number, from 1."""
    by_number = {str(number): sheet for number, sheet in enumerate(book.sheets, start=1)}
    by_name = {name_key(sheet.name): sheet for sheet in book.sheets}
    as_written = {sheet.name: sheet for sheet in book.sheets}
    found = as_written.get(wanted) or (by_number | by_name).get(name_key(wanted))
    if found is None:
        raise InputError(f"there is no sheet '{wanted}', only {_listed(book.sheets)}", place)
    return found


def _with_continuations(book: Book, first: Sheet) -> list[Sheet]:
    by_name = {sheet.name: sheet for sheet in book.sheets}
    names = (sheet_part_name(first.name, number) for number in count(2))
    return [first, *(by_name[name] for name in takewhile(by_name.__contains__, names))]


def _listed(sheets: list[Sheet]) -> str:
    """A workbook without a sheet of cells holds only charts."""
    names = [f"'{each.name}' (hidden)" if each.is_hidden else f"'{each.name}'" for each in sheets]
    return some_of(names, _NAMES_SHOWN) or "charts"
