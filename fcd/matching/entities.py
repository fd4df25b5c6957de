"""Links are joined into entities, the strongest first, as long as all the records fit each other."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from fcd.matching.candidates import Rows, pairs_within, unpacked
from fcd.matching.pairs import Comparer, Points, Scored
from fcd.matching.records import FORM

Pair = tuple[int, int]
"""These are two rows of the forms."""

_COMPARED_AT_ONCE = 40
"""Among so many linked forms, all pairs are compared in advance."""


@dataclass(frozen=True)
class Decisions:
    """Stewards have said of these pairs that they are the same, or not. Nothing overrules them."""

    same: Collection[Pair] = ()
    different: Collection[Pair] = ()


@dataclass(frozen=True)
class Entities:
    entity: Rows
    """For each form, this is the row of one form of its entity."""
    links: Scored
    """These pairs have joined the entities: one fewer than an entity has forms, less decisions."""
    unsure: Scored
    """For each two entities that may be one, this is their best pair."""


def components(count: int, left: Rows, right: Rows) -> Rows:
    """Give each of so many rows the lowest row that it is linked to, directly or not."""
    label = np.arange(count)
    while len(open_ := np.flatnonzero(label[left] != label[right])):
        one, other = label[left[open_]], label[right[open_]]
        np.minimum.at(label, np.maximum(one, other), np.minimum(one, other))
        while ((above := label[label]) != label).any():
            label = above
    return label


def entities_of(comparer: Comparer, likely: Scored, decisions: Decisions | None = None) -> Entities:
    """Join the forms by the likely pairs. The order of forms and pairs makes no difference."""
    decisions = decisions or Decisions()
    forms = comparer.forms[FORM].to_numpy()
    likely = likely.take(strongest_first(likely.total, forms[likely.left], forms[likely.right]))
    joiner = _Joiner(comparer, likely, decisions)
    same = np.flatnonzero(likely.is_same)
    pairs = zip(likely.left[same].tolist(), likely.right[same].tolist(), strict=True)
    links = likely.take(same[[joiner.join(*pair) for pair in pairs]])
    entity = np.arange(len(forms))
    entity[list(joiner.entity)] = list(joiner.entity.values())

    one, other = entity[likely.left], entity[likely.right]
    best = first_between(one, other)
    settled = {frozenset(entity[list(pair)].tolist()) for pair in decisions.different}
    is_open = [frozenset((int(one[at]), int(other[at]))) not in settled for at in best]
    return Entities(entity, links, likely.take(best[is_open]))


def strongest_first(total: Points, one: NDArray[np.uint64], other: NDArray[np.uint64]) -> Rows:
    """Order pairs by their points, and equal ones by the `FORM` of their two ends."""
    return np.lexsort((np.maximum(one, other), np.minimum(one, other), -total))


def first_between(one: Rows, other: Rows) -> Rows:
    """Of pairs whose ends are in these entities, give the first between each two, in order."""
    between = np.flatnonzero(one != other)
    packed = np.minimum(one, other) << 32 | np.maximum(one, other)
    return np.sort(between[np.unique(packed[between], return_index=True)[1]])


class _Joiner:
    def __init__(self, comparer: Comparer, likely: Scored, decisions: Decisions) -> None:
        self._comparer = comparer
        self.entity: dict[int, int] = {}
        self._members: dict[int, list[int]] = {}
        self._refused: set[Pair] = set()
        self._fits: dict[int, float] = {}
        self._learn(likely)
        same = likely.take(likely.is_same)
        groups = components(comparer.forms.height, same.left, same.right)
        self._compare(pairs_within(groups, _COMPARED_AT_ONCE))
        for pair in decisions.different:
            self._fits[min(pair) << 32 | max(pair)] = -np.inf
        for one, other in decisions.same:
            self._merge(self.entity.get(one, one), self.entity.get(other, other))

    def join(self, left: int, right: int) -> bool:
        one, other = self.entity.get(left, left), self.entity.get(right, right)
        if one == other or (one, other) in self._refused:
            return False
        across = [
            a << 32 | b if a < b else b << 32 | a
            for a, b in product(self._members.get(one, (one,)), self._members.get(other, (other,)))
        ]
        if len(across) > 1:
            self._compare(np.array(across))
        fits = [self._fits[pair] for pair in across]
        if sum(fits) / len(fits) < FIT or min(fits) < WORST:
            self._refused.update([(one, other), (other, one)])
            return False
        self._merge(one, other)
        return True

    def _merge(self, one: int, other: int) -> None:
        if one != other:
            moved = self._members.pop(other, [other])
            self._members.setdefault(one, [one]).extend(moved)
            self.entity.update(dict.fromkeys(moved, one))

    def _compare(self, packed: Rows) -> None:
        if unknown := [pair for pair in packed.tolist() if pair not in self._fits]:
            self._learn(self._comparer.score(*unpacked(np.array(unknown))))

    def _learn(self, scored: Scored) -> None:
        margins = np.where(
            scored.is_apart, -np.inf, np.minimum(scored.total - self._comparer.enough, CLIP)
        )
        packed = np.minimum(scored.left, scored.right) << 32 | np.maximum(scored.left, scored.right)
        self._fits.update(zip(packed.tolist(), margins.tolist(), strict=True))


FIT, WORST, CLIP = -2, -1000, 8
