"""A message's records are stored within the limits, in the form that suits their size."""

from collections.abc import Iterator
from itertools import accumulate, chain, islice

import polars as pl

from fcd.errors import LimitError, Place
from fcd.limits import Limits
from fcd.readers.source import Source
from fcd.scoring.weights import BATCH_BYTES, Weights
from fcd.tables.few import FEW_RECORDS
from fcd.tables.table import RECORD, ROW, Table
from fcd.values.stacking import MANY_COLUMNS
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.submissions.handovers import Handover
from fcd_runtime.storage.payloads import INLINE_CELLS, Part, Payload

_SMALL_BYTES = 2**16


def stored_records(
    store: RecordStore, weights: Weights, source: Source, folder: str
) -> tuple[Payload, int]:
    """Store the records, and give them with their weight."""
    payloads, table = store.payloads, weights.whole
    batches = within_limits(weights.table, source, store.limits)
    # A last line without a line break may come as a batch of its own.
    if source.size > _SMALL_BYTES or table.part_count > 2:
        return payloads.put_all(folder, batches), weights.total
    if cells := table.cells if _has_no_long_value(table, source, store.limits) else None:
        count = len(cells[ROW])
        weight = weights.at_most(count, 3 * source.size)
        if count <= FEW_RECORDS and count * len(cells) <= INLINE_CELLS and weight <= BATCH_BYTES:
            return (Part(count, cells=cells),), int(weight)
    first = list(islice(batches, 3))
    if first[2:] or weights.total > BATCH_BYTES:
        return payloads.put_all(folder, chain(first, batches)), weights.total
    whole = [batch.drop(RECORD) for batch in first]
    return (payloads.put_alone(folder, pl.concat(whole)),) if whole else (), weights.total


def _has_no_long_value(table: Table, source: Source, limits: Limits) -> bool:
    is_packed = isinstance(source, Handover) or table.reading["format"] == "parquet"
    return source.size * 3 <= limits.value_bytes and not is_packed


def within_limits(table: Table, source: Source, limits: Limits) -> Iterator[pl.DataFrame]:
    """Give the batches, and raise as soon as they exceed a limit.

    Parquet is small until it is read, so its size is counted here. A handover's has no limit.
    """
    is_counted = not isinstance(source, Handover) and table.reading["format"] == "parquet"
    if not isinstance(source, Handover):
        _refuse_too_many_cells(table, source, limits)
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


def _refuse_too_many_cells(table: Table, source: Source, limits: Limits) -> None:
    """Count each cell as a byte, since an empty one costs work though it may take no room."""
    width = len(table.shape.columns)
    if width < MANY_COLUMNS or source.size * width <= limits.message_bytes:
        return
    heights = (batch.height for batch in table.batches(()))
    if any(records * width > limits.message_bytes for records in accumulate(heights)):
        cause = f"with its {width:,} terms it has more than {limits.message_bytes:,} cells"
        raise LimitError(f"{cause} (the limit max_message_bytes); send it in parts", source.place)


def _texts_of(batch: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Give each column of text beside its rows' numbers."""
    for column in batch:
        if column.dtype == pl.String:
            yield pl.DataFrame([batch[ROW], column])
        elif column.dtype == pl.List(pl.String):
            yield pl.DataFrame([batch[ROW], column]).explode(column.name, empty_as_null=True)
