"""Stores a message's records, within the limits."""

from collections.abc import Iterator

import polars as pl

from fcd.errors import Place
from fcd.limits import Limits
from fcd.readers.source import Source
from fcd.storage.payloads import Part, Payload
from fcd.tables.few import FEW_RECORDS
from fcd.tables.table import RECORD, ROW, Table
from fcd_manager.context import Context
from fcd_manager.publish.handovers import Handover

_SMALL_BYTES = 2**16


def stored_records(context: Context, table: Table, source: Source, folder: str) -> Payload:
    payloads, batches = context.workshop.payloads, within_limits(table, source, context.limits)
    # A last line without a line break may come as a batch of its own.
    if source.size > _SMALL_BYTES or table.part_count > 2:
        return payloads.put_all(folder, batches)
    cells = table.cells if _has_no_long_value(table, source, context.limits) else None
    if cells and len(cells[ROW]) <= FEW_RECORDS:
        return (Part(len(cells[ROW]), cells=cells),)
    whole = [batch.drop(RECORD) for batch in batches]
    return (payloads.put_alone(folder, pl.concat(whole)),) if whole else ()


def _has_no_long_value(table: Table, source: Source, limits: Limits) -> bool:
    is_packed = isinstance(source, Handover) or table.reading["format"] == "parquet"
    return source.size * 3 <= limits.value_bytes and not is_packed


def within_limits(table: Table, source: Source, limits: Limits) -> Iterator[pl.DataFrame]:
    """Parquet is small until it is read, so its size is counted here. A handover's has no limit."""
    is_counted = not isinstance(source, Handover) and table.reading["format"] == "parquet"
    is_small, total = _has_no_long_value(table, source, limits), 0
    for batch in table.batches():
        is_light = not is_counted and batch.estimated_size() <= limits.value_bytes
        columns = () if is_small or is_light else _texts_of(batch)
        for texts in columns:
            sizes = texts.to_series(1).str.len_bytes().cast(pl.Int64)
            total += int(sizes.sum())
            if (is_long := sizes > limits.value_bytes).any():
                row = texts[ROW].filter(is_long)[0]
                raise limits.exceeded("value_bytes", Place(source.name, row))
        if is_counted:
            limits.enforce("message_bytes", total + batch[RECORD][-1] * batch.width, source.place)
        yield batch


def _texts_of(batch: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """For each column of text, its values beside their rows."""
    for column in batch:
        if column.dtype == pl.String:
            yield pl.DataFrame([batch[ROW], column])
        elif column.dtype == pl.List(pl.String):
            yield pl.DataFrame([batch[ROW], column]).explode(column.name, empty_as_null=True)
