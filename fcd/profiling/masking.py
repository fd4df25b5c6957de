"""Tells which of a column's values a profile must not show."""

from collections.abc import Sequence
from dataclasses import dataclass

from fcd.profiling.counts import Counts
from fcd.profiling.patterns import shapes_of
from fcd.profiling.sample import Sample
from fcd.profiling.sensitivity import holds_sensitive, sensitive_kind
from fcd.scoring.sensitive import MASK
from fcd.tables.table import Column

_RARE = 0.1  # the largest share of the rows that may lack a cell


@dataclass(frozen=True)
class Masking:
    kind: str | None
    """It says what the column holds, if all of that is sensitive."""
    shifted: frozenset[str]
    """These values may be those of the sensitive column beside it."""

    def hides(self, value: str) -> bool:
        return bool(self.kind) or value in self.shifted or holds_sensitive(value)

    def shown(self, value: str) -> str:
        return MASK if self.hides(value) else value


def maskings_of(columns: Sequence[Column], sample: Sample) -> list[Masking]:
    names = [column.name for column in columns]
    kinds = [sensitive_kind(each.name, sample.some_counts(each), names) for each in columns]
    return [
        Masking(kind, _maybe_shifted(column, columns[-1], sample) if following else frozenset())
        for column, kind, following in zip(columns, kinds, [*kinds[1:], None], strict=False)
    ]


def _maybe_shifted(column: Column, last: Column, sample: Sample) -> frozenset[str]:
    """In a row that lacks a cell, the next column's value stands here, and the last is empty."""
    values = sample.records[column.key]
    if column.repeated or not values.count():
        return frozenset()
    is_short, shapes = sample.records[last.key].is_null(), shapes_of(values)
    is_odd = shapes != Counts.of(shapes).values[0]
    suspects = values.filter(is_short & is_odd & ~values.is_in(values.filter(~is_short).implode()))
    if is_short.sum() > _RARE * len(is_short):
        suspects = suspects.filter(suspects.is_unique())  # the last column is merely optional
    return frozenset(suspects)
