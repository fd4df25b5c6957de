"""The table in a form's file. The form is the macro `with_preview` of `previews.html`."""

from fcd.errors import Place
from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.tables.table import Table
from fcd_console.reading import reader_settings
from fcd_console.visit import Visit


def uploaded_table(visit: Visit, expected: frozenset[str] = frozenset()) -> tuple[Table, Place]:
    source = visit.file("file")
    given = reader_settings(visit).model_dump(exclude_none=True)
    unpacked = source.unpacked(visit.manager.limits, "body_bytes")
    return read_table(unpacked, ReadOptions(**given, expected_terms=expected)), source.place
