"""How a query over one batch is run."""

import polars as pl

# Steps are shared by hand and a batch is in memory already, so optimizing only costs time.
_AS_WRITTEN = pl.QueryOptFlags.none()


def evaluate(query: pl.LazyFrame) -> pl.DataFrame:
    return query.collect(engine="in-memory", optimizations=_AS_WRITTEN)
