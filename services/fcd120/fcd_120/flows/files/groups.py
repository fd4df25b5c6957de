"""Between the rows of `flows.csv`, which are single combinations, and boundary groups."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

Row = tuple[str, ...]
"""A treatment, then an element of each taxonomy; or nothing there, for all of it."""


def rows_of(groups: Iterable[Mapping[str, Any]], taxonomies: Sequence[str]) -> Iterator[Row]:
    for group in groups:
        named = (group["elements"].get(taxonomy, [""]) for taxonomy in taxonomies)
        yield from product([group["treatment"]], *named)


def groups_from(rows: Iterable[Row], taxonomies: Sequence[str]) -> list[dict[str, Any]]:
    """Rows that differ in one taxonomy become one group, so that an editor shows few."""
    groups: list[tuple[Row, ...]] = [tuple((cell,) for cell in row) for row in sorted(rows)]
    for level in range(len(taxonomies), 0, -1):
        alike: dict[Any, list[str]] = defaultdict(list)
        for group in groups:
            is_whole = group[level] == ("",)
            alike[group[:level], group[level + 1 :], is_whole] += group[level]
        groups = [(*before, tuple(names), *after) for (before, after, _), names in alike.items()]
    return [
        {
            "treatment": treatment,
            "elements": {
                taxonomy: sorted(names)
                for taxonomy, names in zip(taxonomies, named, strict=True)
                if names != ("",)
            },
        }
        for (treatment,), *named in groups
    ]
