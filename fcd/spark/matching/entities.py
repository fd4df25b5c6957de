"""A component is joined in the bucket of its lowest form, and then the unsure pairs are chosen."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from fcd.matching.entities import entities_of, first_between, strongest_first
from fcd.matching.pairs import Comparer, Scored
from fcd.matching.records import FORM
from fcd.rules.match import MatchSettings
from fcd.spark.blocks import Packet
from fcd.spark.matching.buckets import (
    LEFT,
    RIGHT,
    Bucket,
    Buckets,
    Rows,
    addressed,
    sent_along,
)
from fcd.spark.matching.forms import comparer_of, distinct, rows_of
from fcd.spark.matching.pairs import IS_SAME, TOTAL, ends_of
from fcd.tables.table import RECORD

ENTITY, FIRST = "entity", "first"

_ALL_OF_A_FORM = (Rows.FORMS, Rows.RARITY, Rows.RECORDS)


class Results(Protocol):
    """These run on the executors. Rows have their `ENTITY` and their form's `FIRST` record.

    An entity's number is that of its first record, and a form's `RECORD` is its first too.
    """

    def of_entities(
        self, number: int, rows: pl.DataFrame, comparer: Comparer, links: Scored
    ) -> Iterable[Packet]:
        """Take all rows of a bucket's entities, in order, and the links that have joined them."""

    def of_unsure(
        self, number: int, rows: pl.DataFrame, comparer: Comparer, unsure: Scored
    ) -> Iterable[Packet]:
        """Take a bucket's unsure pairs, and the first row of each of their forms, in order."""


@dataclass(frozen=True)
class EntitySteps:
    buckets: Buckets
    settings: MatchSettings
    form_count: int
    results: Results

    def gather(self, _number: int, bucket: Bucket) -> Iterator[Packet]:
        """Send each form to its component's bucket, with its records and its likely pairs."""
        lowest = bucket[Rows.FORMS].select(FORM, pl.col(FORM).alias(LEFT))
        if Rows.LINKS in bucket:
            links = bucket[Rows.LINKS].unique().rename({RIGHT: FORM})
            lowest = lowest.update(links, on=FORM)
        places = lowest.with_columns(self.buckets.of(LEFT))
        if Rows.LIKELY in bucket:
            ends = [bucket[Rows.LIKELY].with_columns(pl.col(e).alias(FORM)) for e in (LEFT, RIGHT)]
            bucket = bucket | {Rows.ENDS: pl.concat(ends)}
        return sent_along(bucket, (*_ALL_OF_A_FORM, Rows.ENDS), places)

    def join(self, number: int, bucket: Bucket) -> Iterator[Packet]:
        """Make the entities, and let the two ends of each pair between entities meet."""
        comparer = comparer_of(bucket, self.settings, self.form_count)
        forms = comparer.forms
        ends = bucket.get(Rows.ENDS, _NO_ENDS)
        same = ends.filter(pl.col(IS_SAME), pl.col(FORM) == pl.col(LEFT))
        entities = entities_of(comparer, comparer.score(*ends_of(same, forms)))
        entity = forms.select(pl.col(RECORD).min().over(pl.Series(entities.entity))).to_series()

        def with_entity(rows: pl.DataFrame) -> pl.DataFrame:
            return rows.with_columns(entity.gather(rows_of(forms, rows[FORM])).alias(ENTITY))

        records = with_entity(bucket[Rows.RECORDS].sort(RECORD))
        records = records.with_columns(pl.col(RECORD).first().over(FORM).alias(FIRST))
        yield from self.results.of_entities(number, records, comparer, entities.links)
        # Where both ends of a pair have come here and are in one entity, they are dropped.
        ends = with_entity(ends).filter(pl.len().over(LEFT, RIGHT, ENTITY) == 1)
        ends = ends.with_columns(self.buckets.of(pl.struct(LEFT, RIGHT).hash()))
        yield from _sent_with_forms(bucket | {Rows.RECORDS: distinct(records)}, ends)

    def meet(self, _number: int, bucket: Bucket) -> Iterator[Packet]:
        """Send the pairs between two entities to one bucket."""
        ends = bucket[Rows.ENDS]
        both = pl.struct(low=pl.col(ENTITY).min(), high=pl.col(ENTITY).max())
        ends = ends.with_columns(self.buckets.of(both.hash().over(LEFT, RIGHT)))
        once = {kind: distinct(bucket[kind]) for kind in (Rows.FORMS, Rows.RECORDS)}
        return _sent_with_forms(bucket | once, ends)

    def choose(self, number: int, bucket: Bucket) -> Iterable[Packet]:
        """Give the best pair between each two entities."""
        comparer = comparer_of(bucket, self.settings, self.form_count)
        records = distinct(bucket[Rows.RECORDS])
        pairs = bucket[Rows.ENDS].filter(pl.col(FORM) == pl.col(LEFT))
        pairs = pairs[strongest_first(*(pairs[each].to_numpy() for each in (TOTAL, LEFT, RIGHT)))]
        left, right = ends_of(pairs, comparer.forms)
        entity = np.unique(records[ENTITY].to_numpy(), return_inverse=True)[1]
        best = first_between(entity[left], entity[right])
        unsure = comparer.score(left[best], right[best])
        return self.results.of_unsure(number, records, comparer, unsure)


_NO_ENDS = pl.DataFrame(
    schema={
        LEFT: pl.UInt64,
        RIGHT: pl.UInt64,
        TOTAL: pl.Float64,
        IS_SAME: pl.Boolean,
        FORM: pl.UInt64,
    }
)


def _sent_with_forms(bucket: Bucket, ends: pl.DataFrame) -> Iterator[Packet]:
    yield from addressed(Rows.ENDS, ends)
    yield from sent_along(bucket, _ALL_OF_A_FORM, ends)
