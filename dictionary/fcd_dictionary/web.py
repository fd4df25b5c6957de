"""The dictionary's routes share these parameters, and this way to read a table from a body."""

from typing import Annotated

from fastapi import Query

from fcd.errors import Place
from fcd.limits import Limits
from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.table import Table
from fcd_runtime.reader_settings import ReaderSettings

LAST_VERSION = 2**31 - 1

Version = Annotated[int | None, Query(ge=1, le=LAST_VERSION)]
Reading = Annotated[ReaderSettings, Query()]


def table_in(
    body: bytes,
    place: Place,
    reading: ReaderSettings,
    limits: Limits,
    expected_terms: frozenset[str] = frozenset(),
) -> Table:
    source = Source(place.file, body).unpacked(limits, "body_bytes")
    given = reading.model_dump(exclude_none=True)
    return read_table(source, ReadOptions(**given, expected_terms=expected_terms))
