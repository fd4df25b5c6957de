"""Parquet."""

from pathlib import Path

import polars as pl

from fcd.errors import InputError
from fcd.readers.options import ReadOptions
from fcd.readers.parquet_trial import fault_in
from fcd.readers.source import Source
from fcd.tables.frames import table_of_frame
from fcd.tables.table import Table


def read(source: Source, options: ReadOptions) -> Table:
    source.head(1)  # refuses an empty file
    unpacked = source.unpacked()
    content = unpacked.content
    # An absolute path cannot be taken for a URL or for a home folder.
    stored = content if isinstance(content, bytes) else Path(str(content)).absolute()
    if (fault := fault_in(stored, options.limits.message_bytes)) is not None:
        raise InputError(f"the data cannot be read: {fault}", source.place)
    frame = pl.scan_parquet(stored, glob=False, hive_partitioning=False)
    table = table_of_frame(frame, source.place)
    table.context = unpacked  # its temporary file must last as long as the table
    return table
