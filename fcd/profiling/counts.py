"""Suggestions are made from a column's distinct values, and from how often each occurs."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

MOST = 0.9
"""This share of the values must obey a rule before it is suggested."""

_ESTABLISHED_COUNT = 5
_ESTABLISHED_SHARE = 0.02
_OF_THE_TYPICAL_COUNT = 0.25


@dataclass(frozen=True)
class ValueCounts:
    """Each distinct value stands beside its count, and the most frequent comes first."""

    values: pl.Series
    counts: pl.Series

    @classmethod
    def of(cls, values: pl.Series, counts: pl.Series | None = None) -> "ValueCounts":
        """Add up the counts of equal values, and leave out nulls."""
        frame = values.to_frame("value").with_columns(count=1 if counts is None else counts)
        summed = frame.drop_nulls().group_by("value").agg(pl.col("count").cast(pl.Int64).sum())
        ordered = summed.sort("count", "value", descending=[True, False])
        return cls(ordered["value"], ordered["count"])

    def __len__(self) -> int:
        return len(self.values)

    def __add__(self, other: "ValueCounts") -> "ValueCounts":
        values = pl.concat([self.values, other.values])
        return ValueCounts.of(values, pl.concat([self.counts, other.counts]))

    @cached_property
    def total(self) -> int:
        return int(self.counts.sum())

    def pairs(self, most: int | None = None) -> list[tuple[Any, int]]:
        return list(zip(self.values[:most], self.counts[:most], strict=True))

    def where(self, mask: pl.Series) -> "ValueCounts":
        return ValueCounts(self.values.filter(mask), self.counts.filter(mask))

    def among(self, values: Collection[str]) -> pl.Series:
        return self.values.is_in(pl.Series(list(values), dtype=pl.String).implode())

    def by(self, feature: pl.Series) -> "ValueCounts":
        """Count by something that each value has, such as its length."""
        return ValueCounts.of(feature, self.counts)

    def share(self, mask: pl.Series) -> float:
        return self.where(mask).total / self.total if self.total else 0

    def quantile(self, feature: pl.Series, share: float) -> Any:
        """Give a quantile of the feature, over all occurrences."""
        order = feature.arg_sort()
        reached = self.counts.gather(order).cum_sum() >= share * self.total
        return feature.gather(order).filter(reached)[0]

    def mostly(self, fits: pl.Series, least: float = MOST) -> bool:
        """Tell whether most values fit, and none of the others is too frequent for a mistake."""
        if self.share(fits) < least:
            return False
        if fits.all():
            return True
        typical = self.quantile(self.counts, 0.5)
        established = _ESTABLISHED_SHARE * self.total
        if typical >= _ESTABLISHED_COUNT:
            established = min(established, _OF_THE_TYPICAL_COUNT * typical)
        return bool(self.where(~fits).counts[0] < max(established, _ESTABLISHED_COUNT))


@dataclass(frozen=True)
class SuggestedCheck:
    settings: dict[str, Any]
    fits: pl.Series
    """This tells for each distinct value whether it passes."""
