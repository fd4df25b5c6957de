"""A candidate pair is scored in the bucket of its left form, to which the right one travels."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from pyspark.sql import DataFrame

from fcd.matching import candidates
from fcd.matching.candidates import most_pairs, pairs_in, refuse_too_many, unpacked
from fcd.matching.rarity import ROW
from fcd.matching.records import FORM
from fcd.rules.match import MatchSettings
from fcd.spark.blocks import Packet
from fcd.spark.matching.buckets import (
    BUCKET,
    LEFT,
    RIGHT,
    Bucket,
    Buckets,
    Rows,
    counted,
    in_place,
    sent_along,
    staying,
    totals_in,
)
from fcd.spark.matching.forms import RULE, comparer_of, rarity_of, rows_of

TOTAL, IS_SAME = "total", "is_same"
LINK_COUNT = "links"

_PAIR_COUNT = "pairs"


@dataclass(frozen=True)
class PairSteps:
    buckets: Buckets
    settings: MatchSettings
    form_count: int

    def refuse_too_many(self, groups: DataFrame, by_rule: Counter[object]) -> None:
        """Keep to the limit before any pair is made. Distinct pairs are counted only near it."""
        found = 0
        for position, rule in enumerate(self.settings.candidates):
            if found and found + by_rule[position] > most_pairs(self.form_count):
                earlier = in_place(partial(self._pair_by_first_rules, position), groups)
                found = totals_in(self.buckets.step(_count_distinct, earlier))[_PAIR_COUNT]
            found += by_rule[position]
            refuse_too_many(found, self.form_count, rule)

    def pair(self, _number: int, bucket: Bucket) -> Iterator[Packet]:
        pairs = _pairs_in(bucket[Rows.GROUPS])
        yield from self.buckets.sent(Rows.CANDIDATES, pairs, LEFT)
        wanted = pairs.select(pl.col(RIGHT).alias(FORM), self.buckets.of(LEFT).alias(LEFT))
        yield from self.buckets.sent(Rows.WANTED, wanted.unique(), FORM)

    def send_forms(self, number: int, bucket: Bucket) -> Iterator[Packet]:
        """Give the forms their counts, and send both to the buckets that want them."""
        if Rows.COUNTS in bucket:
            rarity = rarity_of(bucket[Rows.FORMS], bucket[Rows.COUNTS], self.settings)
            bucket = bucket | {Rows.RARITY: rarity}
            yield from staying(number, Rows.RARITY, rarity)
        if Rows.WANTED in bucket:
            places = bucket[Rows.WANTED].rename({LEFT: BUCKET}).filter(pl.col(BUCKET) != number)
            yield from sent_along(bucket, (Rows.FORMS, Rows.RARITY), places)

    def score(self, number: int, bucket: Bucket) -> Iterator[Packet]:
        """Send the likely pairs to both their ends, and the links among them too."""
        if Rows.RARITY in bucket:
            own = bucket[Rows.RARITY].filter(self.buckets.of(FORM) == number)
            yield from staying(number, Rows.RARITY, own)
        if Rows.CANDIDATES not in bucket:
            return
        comparer = comparer_of(bucket, self.settings, self.form_count)
        scored = comparer.likely(*ends_of(bucket[Rows.CANDIDATES].unique(), comparer.forms))
        forms = comparer.forms[FORM]
        ends = {LEFT: forms.gather(scored.left), RIGHT: forms.gather(scored.right)}
        likely = pl.DataFrame({**ends, TOTAL: scored.total, IS_SAME: scored.is_same})
        yield from self.buckets.sent_to_both_ends(Rows.LIKELY, likely)
        links = likely.filter(IS_SAME).select(LEFT, RIGHT)
        yield from self.buckets.sent_to_both_ends(Rows.LINKS, links)
        yield counted({LINK_COUNT: links.height})

    def _pair_by_first_rules(self, rules: int, _number: int, bucket: Bucket) -> Iterator[Packet]:
        pairs = _pairs_in(bucket[Rows.GROUPS].filter(pl.col(RULE) < rules))
        return self.buckets.sent(Rows.CANDIDATES, pairs, LEFT)


def ends_of(pairs: pl.DataFrame, forms: pl.DataFrame) -> tuple[candidates.Rows, candidates.Rows]:
    """Give the rows of the pairs' forms. The lower comes first, as in the local engine."""
    ends = rows_of(forms, pairs[LEFT]), rows_of(forms, pairs[RIGHT])
    return np.minimum(*ends), np.maximum(*ends)


def _pairs_in(groups: pl.DataFrame) -> pl.DataFrame:
    """Pair the forms of each group, the lower on the left."""
    forms, rows = np.unique(groups[FORM].to_numpy(), return_inverse=True)
    by_rule = groups.with_columns(pl.Series(ROW, rows)).partition_by(RULE)
    left, right = unpacked(candidates.united([rows[:0], *map(pairs_in, by_rule)]))
    return pl.DataFrame({LEFT: forms[left], RIGHT: forms[right]})


def _count_distinct(_number: int, bucket: Bucket) -> Iterator[Packet]:
    yield counted({_PAIR_COUNT: bucket[Rows.CANDIDATES].n_unique()})
