"""Links are joined into entities, the strongest first, as long as their records fit each other."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fcd.matching.candidates import Rows, pairs_within
from fcd.matching.joining import Joiner, Pair
from fcd.matching.pairs import Comparer, Scored
from fcd.matching.records import FORM
from fcd.matching.term_points import Flags, Points

_COMPARED_AT_ONCE = 40
"""Among so many linked forms, all pairs are compared in advance."""
_JUST_AS_GOOD = 1.0
"""Links that differ by fewer points are equally strong."""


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
    same = likely.take(likely.is_same)
    groups = components(len(forms), same.left, same.right)
    # Two forms that are linked to nothing else need no thought, and most are such.
    is_plain = np.bincount(groups)[groups[same.left]] == 2
    decided = [row for pair in (*decisions.same, *decisions.different) for row in pair]
    is_plain &= ~np.isin(groups[same.left], groups[decided])
    plain, rest = same.take(is_plain), same.take(~is_plain)
    joiner = Joiner(comparer, decisions.different)
    joiner.learn(rest)
    joiner.compare(pairs_within(groups, 3, _COMPARED_AT_ONCE).tolist())
    is_needed = _joined(joiner, rest, decisions)
    if torn := _undecidable(joiner, rest, len(forms)):
        rest = rest.take(np.isin(rest.left, torn) == np.isin(rest.right, torn))
        is_needed = _joined(joiner, rest, decisions)
    entity = _entity_of_each(joiner, len(forms))
    entity[plain.right] = plain.left
    links = Scored.joined([plain, rest.take(is_needed)])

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


def _joined(joiner: Joiner, links: Scored, decisions: Decisions) -> Flags:
    """Join by the links in turn and then by the decisions, and tell which links were needed.

    So a decision joins two whole entities. It comes first only if they have records that another
    decision keeps apart.
    """
    first: list[Pair] = []
    while True:
        joiner.forget_groups()
        for pair in first:
            joiner.join(*pair, is_decided=True)
        pairs = zip(links.left.tolist(), links.right.tolist(), strict=True)
        is_needed = np.array([joiner.join(*pair) for pair in pairs], np.bool_)
        count = len(first)
        for pair in decisions.same:
            if joiner.is_decided_against(*pair):
                first.append(pair)
            else:
                joiner.join(*pair, is_decided=True)
        if len(first) == count:
            return is_needed


def _entity_of_each(joiner: Joiner, count: int) -> Rows:
    entity = np.arange(count)
    entity[list(joiner.entity)] = list(joiner.entity.values())
    return entity


def _undecidable(joiner: Joiner, links: Scored, count: int) -> list[int]:
    """Find the forms that another entity could claim just as well, as a bare name may be."""
    entity = _entity_of_each(joiner, count)
    is_inner = entity[links.left] == entity[links.right]
    best = np.full(count, np.inf)
    for ends in (links.left, links.right):
        best[ends[is_inner]] = -np.inf
    for ends in (links.left, links.right):
        np.maximum.at(best, ends[is_inner], links.total[is_inner])
    return [
        row
        for ends, others in ((links.left, links.right), (links.right, links.left))
        for is_rival in [~is_inner & (links.total > best[ends] - _JUST_AS_GOOD)]
        for row, other in zip(ends[is_rival].tolist(), others[is_rival].tolist(), strict=True)
        if joiner.is_open(row, other)
    ]
