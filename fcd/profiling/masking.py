"""Tells which of a column's values a profile must not show."""

from collections.abc import Sequence
from dataclasses import dataclass

from fcd.profiling.counts import Counts
from fcd.profiling.patterns import shapes_of
from fcd.profiling.sample import Sample
from fcd.profiling.sensitivity import holds_sensitive, sensitive_kind
from fcd.scoring.sensitive import MASK
from fcd.scoring.slips import Suspicion, misplaced
from fcd.tables.table import Column, Shape

_RARE = 0.1  # the largest share of the rows that may lack a cell


@dataclass(frozen=True)
class Masking:
    kind: str | None
    """It says what the column holds, if all of that is sensitive."""
    shifted: frozenset[str]
    """These values may be those of a sensitive column."""

    def hides(self, value: str) -> bool:
        return bool(self.kind) or value in self.shifted or holds_sensitive(value)

    def shown(self, value: str) -> str:
        return MASK if self.hides(value) else value


def maskings_of(columns: Sequence[Column], sample: Sample) -> list[Masking]:
    names = [column.name for column in columns]
    kinds = [sensitive_kind(each.name, sample.some_counts(each), names) for each in columns]
    sensitive = [column.key for column, kind in zip(columns, kinds, strict=True) if kind]
    suspicions = misplaced(Shape(tuple(columns)), sensitive, {})
    return [
        Masking(kind, _odd_values(column, suspicions.get(column.key), sample))
        for column, kind in zip(columns, kinds, strict=True)
    ]


def _odd_values(column: Column, suspicion: Suspicion | None, sample: Sample) -> frozenset[str]:
    """There are no rules yet, so a suspect value is wrong if it is unlike its column's others."""
    values = sample.records[column.key]
    if suspicion is None or not values.count():
        return frozenset()
    is_suspect, shapes = sample.records.select(suspicion.is_possible).to_series(), shapes_of(values)
    is_odd = shapes != Counts.of(shapes).values[0]
    odd = values.filter(is_suspect & is_odd & ~values.is_in(values.filter(~is_suspect).implode()))
    if is_suspect.sum() > _RARE * len(is_suspect):
        odd = odd.filter(odd.is_unique())  # the last column is merely optional
    return frozenset(odd)
