"""Linked forms are found in rounds, until each is linked to the lowest of its component alone.

In a round, a bucket has all links of its own forms. It replaces them by links to the lowest form
that it can reach, so paths about halve. Few links go to one bucket, which needs one round.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from fcd.matching.entities import components
from fcd.spark.blocks import Packet
from fcd.spark.matching.buckets import (
    LEFT,
    RIGHT,
    Bucket,
    Buckets,
    Rows,
    Storage,
    counted,
    only,
    totals_in,
)

_LINKS_IN_ONE_BUCKET = 2_000_000
_UNSETTLED = "unsettled"


def lowest_linked(links: DataFrame, count: int, buckets: Buckets, storage: Storage) -> DataFrame:
    """Give links that have a component's lowest form on the left, and each other on the right."""
    shorten = partial(_shorten, buckets)
    if count <= _LINKS_IN_ONE_BUCKET:
        together = links.withColumn("key", sql.lit(0).cast("long"))
        return only(Buckets(1).step(shorten, together), Rows.LINKS)
    while True:
        found = storage.keep(buckets.step(shorten, links))
        links = only(found, Rows.LINKS)
        if not totals_in(found)[_UNSETTLED]:
            return links


def _shorten(buckets: Buckets, _number: int, bucket: Bucket) -> Iterator[Packet]:
    links = bucket[Rows.LINKS].unique()
    forms, rows = np.unique(pl.concat([links[LEFT], links[RIGHT]]).to_numpy(), return_inverse=True)
    left, right = np.split(rows, 2)
    lowest = components(len(forms), left, right)
    higher = np.flatnonzero(lowest != np.arange(len(forms)))
    shorter = pl.DataFrame({LEFT: forms[lowest[higher]], RIGHT: forms[higher]})
    yield from buckets.sent_to_both_ends(Rows.LINKS, shorter)
    yield counted({_UNSETTLED: int((lowest[right] != left).sum())})
