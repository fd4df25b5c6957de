"""A workbook's records become one sheet of xlsx, in which what was typed is still typed."""

import re
from typing import IO

import polars as pl

from fcd.readers.source import Source
from fcd.tables.table import SURPLUS
from fcd.writers.same_format.records import CleanedRecords
from fcd.writers.workbook import TextSheet, write_workbook


def write(records: CleanedRecords, _source: Source, file: IO[bytes]) -> list[str]:
    reading = records.original.table.reading
    names = {column.name: column.key for column in records.columns}
    names |= {"dq_surplus": SURPLUS} if records.has_surplus else {}
    title = re.sub(r"[\[\]:*?/\\']", "", reading["sheet"]) or "cleaned"
    sheet = TextSheet(title, list(names))
    sheet.header_row = records.original.header_row
    for batch in records.batches:
        typed = records.typed_in(batch)
        typed += [pl.repeat(False, batch.height, eager=True)] if records.has_surplus else []
        sheet.add(pl.DataFrame({name: batch[key] for name, key in names.items()}), typed=typed)
    write_workbook(file, [sheet])
    kind = "" if reading["format"] == "xlsx" else f"is xlsx, not {reading['format']}, and "
    return [f"{kind}holds the records' values alone: no other sheets, formatting or formulas"]
