"""How a query over one batch is built and run."""

import threading
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass

import polars as pl

# Steps are shared by hand and a batch is in memory already, so optimizing only costs time.
_AS_WRITTEN = pl.QueryOptFlags.none()

# Up to here, handing a column to another thread takes longer than computing it.
_SMALL_BATCH = 500
_for_small_batches = ContextVar("for_small_batches", default=False)


def evaluate(query: pl.LazyFrame) -> pl.DataFrame:
    return query.collect(engine="in-memory", optimizations=_AS_WRITTEN)


def add_columns(frame: pl.LazyFrame, columns: Mapping[str, pl.Expr]) -> pl.LazyFrame:
    add = frame.with_columns_seq if _for_small_batches.get() else frame.with_columns
    return add(**columns)


def select_columns(frame: pl.LazyFrame, columns: Mapping[str, pl.Expr]) -> pl.LazyFrame:
    return frame.select_seq(**columns) if _for_small_batches.get() else frame.select(**columns)


@dataclass
class _Built:
    fits: tuple[bool, list[str]]
    query: pl.LazyFrame
    next_batch: list[pl.DataFrame]


class Query:
    """Built once and run on many batches: for a small one, building would be most of the work."""

    def __init__(self, build: Callable[[pl.LazyFrame], pl.LazyFrame]) -> None:
        self._build = build
        self._per_thread = threading.local()

    def __call__(self, batch: pl.DataFrame) -> pl.DataFrame:
        needs = (batch.height <= _SMALL_BATCH, batch.columns)
        built: _Built | None = getattr(self._per_thread, "built", None)
        if built is None or built.fits != needs:
            built = self._per_thread.built = self._built_for(batch, needs)
        built.next_batch[:] = [batch]
        return evaluate(built.query)

    def _built_for(self, batch: pl.DataFrame, needs: tuple[bool, list[str]]) -> _Built:
        next_batch: list[pl.DataFrame] = []
        source = pl.defer(next_batch.pop, schema=batch.schema, validate_schema=False)
        before = _for_small_batches.set(needs[0])
        try:
            return _Built(needs, self._build(source), next_batch)
        finally:
            _for_small_batches.reset(before)
