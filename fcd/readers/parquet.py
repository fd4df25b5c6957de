"""Parquet."""

from pathlib import Path

import polars as pl

from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.frames import READING_FAULTS, damaged, table_of_frame
from fcd.tables.table import Table


def read(source: Source, _options: ReadOptions) -> Table:
    source.head(1)  # refuses an empty file
    unpacked = source.unpacked()
    content = unpacked.content
    # An absolute path cannot be taken for a URL or for a home folder.
    stored = content if isinstance(content, bytes) else Path(str(content)).absolute()
    frame = pl.scan_parquet(stored, glob=False, hive_partitioning=False)
    try:
        frame.collect_schema()
    except (*READING_FAULTS, OSError) as error:
        raise damaged(error, source.place) from error
    table = table_of_frame(frame, source.place)
    table.context = unpacked  # its temporary file must last as long as the table
    return table
