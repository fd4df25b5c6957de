"""A query runs on one batch at a time, as it is written and without Polars' optimizer."""

import threading
from collections.abc import Callable, Hashable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass

import polars as pl

from fcd.errors import LimitError

# Steps are shared by hand and a batch is in memory already, so optimizing only costs time.
_AS_WRITTEN = pl.QueryOptFlags.none()

# Up to here, handing a column to another thread takes longer than computing it.
_SMALL_BATCH = 2000
_for_small_batches = ContextVar("for_small_batches", default=False)


def evaluate(query: pl.LazyFrame) -> pl.DataFrame:
    try:
        return query.collect(engine="in-memory", optimizations=_AS_WRITTEN)
    except LimitError as error:  # Polars appends the whole expression to its text
        raise LimitError(str(error).partition("\n\n")[0]) from None


def add_columns(frame: pl.LazyFrame, columns: Mapping[str, pl.Expr]) -> pl.LazyFrame:
    add = frame.with_columns_seq if _for_small_batches.get() else frame.with_columns
    return add(**columns)


def select_columns(frame: pl.LazyFrame, columns: Mapping[str, pl.Expr]) -> pl.LazyFrame:
    return frame.select_seq(**columns) if _for_small_batches.get() else frame.select(**columns)


@dataclass
class _Built:
    query: pl.LazyFrame
    next_batch: list[pl.DataFrame]


class BatchQuery:
    """A query is built once for many batches. For a small one, building is most of the work."""

    def __init__(self, build: Callable[[pl.LazyFrame], pl.LazyFrame]) -> None:
        self._build = build
        self._per_thread = threading.local()

    def __call__(self, batch: pl.DataFrame) -> pl.DataFrame:
        known: dict[Hashable, _Built] = self._per_thread.__dict__.setdefault("built", {})
        is_small = batch.height <= _SMALL_BATCH
        needs = (is_small, *batch.columns)
        # A thread of Polars that waits takes up other work, which may run this query too.
        built = known.pop(needs, None) or self._built_for(batch, is_small=is_small)
        built.next_batch[:] = [batch]
        try:
            return evaluate(built.query)
        finally:
            known[needs] = built

    def _built_for(self, batch: pl.DataFrame, *, is_small: bool) -> _Built:
        next_batch: list[pl.DataFrame] = []
        source = pl.defer(next_batch.pop, schema=batch.schema, validate_schema=False)
        before = _for_small_batches.set(is_small)
        try:
            return _Built(self._build(source), next_batch)
        finally:
            _for_small_batches.reset(before)
