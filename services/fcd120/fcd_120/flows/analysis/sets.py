"""A set of combinations is stored and computed with, without its members ever being listed.

The leaves of a taxonomy are the bits of an integer, so an element is a mask. A set is a decision
diagram with a level for each taxonomy: pairs of a mask and the set, over the remaining taxonomies,
that goes with those leaves. The last level is a bare mask. The masks of one level are disjoint and
their rests differ, so equal sets are equal values, and a parent costs no more than a leaf.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain
from operator import or_
from typing import Any, TypeAlias, TypeVar

Combinations: TypeAlias = Any
"""A set is an `int` at the last level, and a `frozenset[tuple[int, Combinations]]` above it."""
Box = tuple[int, ...]
"""A box has a mask for each taxonomy, and stands for every combination of their leaves."""
Load = TypeVar("Load")

NOTHING: Combinations = 0


def of_box(box: Box) -> Combinations:
    combinations: Combinations = box[-1]
    for mask in box[-2::-1]:
        combinations = frozenset([(mask, combinations)])
    return combinations


def union(sets: Iterable[Combinations]) -> Combinations:
    distinct = set(filter(None, sets))
    if len(distinct) <= 1:
        return distinct.pop() if distinct else NOTHING
    if isinstance(next(iter(distinct)), int):
        return reduce(or_, distinct)
    parts = partition(chain.from_iterable(distinct))
    return _level((mask, union(rests) if rests[1:] else rests[0]) for mask, rests in parts.items())


def intersection(left: Combinations, right: Combinations) -> Combinations:
    if not left or not right:
        return NOTHING
    if isinstance(left, int):
        return left & right
    if len(right) < len(left):
        left, right = right, left
    if left <= right:
        return left
    alike = left & right
    # Masks are disjoint, so a pair that both have meets nothing else.
    pairs = _meetings(left - alike, right)
    common = [(mask, intersection(own, other)) for mask, own, other in pairs if other]
    return _level(chain(alike, common)) if common else alike or NOTHING


def difference(left: Combinations, right: Combinations) -> Combinations:
    if not left or not right:
        return left
    if isinstance(left, int):
        return left & ~right
    if left <= right:
        return NOTHING
    pairs = _meetings(left - right, right)
    return _level((mask, difference(own, other)) for mask, own, other in pairs)


def count(combinations: Combinations) -> int:
    if isinstance(combinations, int):
        return combinations.bit_count()
    return sum(mask.bit_count() * count(rest) for mask, rest in combinations)


def boxes(combinations: Combinations) -> Iterator[Box]:
    """Yield disjoint boxes that make up the set, in the order of the taxonomies' leaves."""
    if isinstance(combinations, int):
        yield from [(combinations,)] if combinations else []
        return
    for mask, rest in sorted(combinations, key=lambda pair: pair[0] & -pair[0]):
        for box in boxes(rest):
            yield (mask, *box)


def leaves_at(combinations: Combinations, level: int) -> int:
    """Return the leaves of one taxonomy that occur in the set."""
    if isinstance(combinations, int):
        return combinations
    if level == 0:
        return sum(mask for mask, _ in combinations)
    return reduce(or_, (leaves_at(rest, level - 1) for _, rest in combinations))


def holds_whole(combinations: Combinations, choices: Sequence[Sequence[int]]) -> bool:
    """Tell whether the set holds a box of one choice per level, or any leaf where none is."""
    if not combinations or not any(choices):
        return bool(combinations)
    masks, later = choices[0], choices[1:]
    if isinstance(combinations, int):
        return any(mask & combinations == mask for mask in masks)
    if not masks:
        return any(holds_whole(rest, later) for _, rest in combinations)
    for mask in masks:
        rests = [rest for _, _, rest in _meetings([(mask, NOTHING)], combinations)]
        if holds_whole(reduce(intersection, rests), later):
            return True
    return False


def overlaps(sets: Sequence[tuple[str, Combinations]]) -> Iterator[tuple[frozenset[str], Box]]:
    """Yield the boxes that several of these named sets hold, with the names of all that do."""
    if len(sets) < 2:
        return
    if isinstance(sets[0][1], int):
        for mask, names in partition((mask, name) for name, mask in sets).items():
            if len(names) > 1:
                yield frozenset(names), (mask,)
        return
    pairs = ((mask, (name, rest)) for name, each in sets for mask, rest in each)
    for mask, rests in partition(pairs).items():
        for holders, box in overlaps(rests):
            yield holders, (mask, *box)


def partition(pairs: Iterable[tuple[int, Load]]) -> dict[int, list[Load]]:
    """Cut the masks into disjoint ones, each with the loads of all that cover it."""
    by_mask: dict[int, list[Load]] = {}
    for mask, load in pairs:
        by_mask.setdefault(mask, []).append(load)
    parts: dict[int, list[Load]] = {}
    covered = 0
    for mask in sorted(by_mask, key=int.bit_count):  # single leaves come first, and need no search
        loads = by_mask[mask]
        for part in [part for part in parts if part & mask] if mask & covered else ():
            earlier = parts.pop(part)
            parts[part & mask] = earlier + loads
            if outside := part & ~mask:
                parts[outside] = earlier
        if fresh := mask & ~covered:
            parts[fresh] = loads
        covered |= mask
    return parts


def _meetings(
    left: Iterable[tuple[int, Combinations]], right: Combinations
) -> Iterator[tuple[int, Combinations, Combinations]]:
    """Yield the pieces of the left masks, each with its rest on the left and on the right."""
    others = dict(right)
    covered = sum(others)
    for mask, own in left:
        if mask in others:
            yield mask, own, others[mask]
            continue
        if alone := mask & ~covered:
            yield alone, own, NOTHING
        if alone != mask:
            for other in filter(mask.__and__, others):
                yield mask & other, own, others[other]


def _level(pairs: Iterable[tuple[int, Combinations]]) -> Combinations:
    masks: dict[Combinations, int] = {}
    for mask, rest in pairs:
        if rest:
            masks[rest] = masks.get(rest, 0) | mask
    return frozenset(zip(masks.values(), masks, strict=True)) or NOTHING
