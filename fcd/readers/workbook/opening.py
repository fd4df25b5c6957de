"""Opens a workbook of any kind, by its content."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from xml.parsers.expat import ExpatError

from fcd.errors import InputError
from fcd.limits import Limits
from fcd.readers.source import Source
from fcd.readers.workbook.archive import Archive, Walker
from fcd.readers.workbook.book import Book, Growth, damaged, protected
from fcd.readers.workbook.ods import CONTENT, OdsBook
from fcd.readers.workbook.xlsx import XlsxBook, related_parts

_MANIFEST = "META-INF/manifest.xml"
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
    related = related_parts(archive, "").values()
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
