"""Taxonomies become masks of leaves, and names become sets of combinations and back."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from fcd.errors import NotFoundError, suggest
from fcd.values.text import name_key
from fcd_120.flows.analysis import sets
from fcd_120.flows.analysis.sets import Box, Combinations
from fcd_120.flows.model import CONCEPT, Selection, unknown

Parents = Mapping[str, str | None]

_BOXES_KEPT = 2**17


class TaxonomyTree:
    def __init__(self, name: str, parents: Parents) -> None:
        self.name, self.parents = name, parents
        self.children: dict[str | None, list[str]] = {each: [] for each in [None, *parents]}
        for element in sorted(parents, key=lambda each: (each.casefold(), each)):
            self.children[parents[element]].append(element)
        self.depths = self._walk()
        """The elements are in reading order: each comes before those below it."""
        self._leaves = [element for element in self.depths if not self.children[element]]
        self.masks = {leaf: 1 << position for position, leaf in enumerate(self._leaves)}
        for element in reversed(self.depths):
            if children := self.children[element]:
                self.masks[element] = sum(self.masks[child] for child in children)
        # An empty taxonomy has one nameless leaf, or adding it would empty every flow.
        self.whole = (1 << max(len(self._leaves), 1)) - 1

    def mask_of(self, elements: Iterable[str]) -> int:
        mask = 0
        for element in elements:
            if element not in self.masks:
                raise no_element(self.name, element, self.masks)
            mask |= self.masks[element]
        return mask or self.whole

    def names_of(self, mask: int) -> list[str]:
        """Return the fewest elements that make up the mask."""
        names = []
        while mask and self._leaves:
            element = self._leaves[(mask & -mask).bit_length() - 1]
            while (parent := self.parents[element]) and not self.masks[parent] & ~mask:
                element = parent
            names.append(element)
            mask ^= self.masks[element]
        return names

    def meets(self, element: str, mask: int) -> bool:
        return bool(self.masks[element] & mask)

    def is_worth_naming(self, mask: int) -> bool:
        """Tell whether to name it. A whole taxonomy is left out, unless one element names it."""
        return mask != self.whole or len(self.children[None]) == 1

    def _walk(self) -> dict[str, int]:
        depths = {}
        waiting = [(root, 0) for root in reversed(self.children[None])]
        while waiting:
            element, depth = waiting.pop()
            depths[element] = depth
            waiting += [(child, depth + 1) for child in reversed(self.children[element])]
        return depths


class CombinationSpace:
    """The space stands for all combinations of one element from each taxonomy."""

    def __init__(self, taxonomies: Mapping[str, Parents]) -> None:
        self.trees = {name: TaxonomyTree(name, parents) for name, parents in taxonomies.items()}
        concepts = (tree for name, tree in self.trees.items() if name_key(name) == CONCEPT)
        self.concepts = next(concepts, None)
        # Flows pass on what they get. Shared sets take less memory, and are compared at once.
        self._of_box = lru_cache(_BOXES_KEPT)(sets.of_box)

    def tree(self, name: str) -> TaxonomyTree:
        if name not in self.trees:
            raise unknown("taxonomy", name, self.trees)
        return self.trees[name]

    def checked(self, selection: Selection) -> Selection:
        """Refuse unknown names. Return the rest in the taxonomies' order, and without repeats."""
        for name, elements in selection.items():
            self.tree(name).mask_of(elements)
        return {name: sorted(set(selection[name])) for name in self.trees if selection.get(name)}

    def combinations(self, selections: Iterable[Selection]) -> Combinations:
        return sets.union(self._of_box(self._box(selection)) for selection in selections)

    def selections(self, combinations: Combinations) -> list[Selection]:
        return [self._selection(box) for box in sets.boxes(combinations)]

    def level_of(self, taxonomy: str) -> int:
        return list(self.trees).index(taxonomy)

    def _box(self, selection: Selection) -> Box:
        masks = [tree.mask_of(selection.get(name, ())) for name, tree in self.trees.items()]
        return tuple(masks) or (1,)

    def _selection(self, box: Box) -> Selection:
        return {
            tree.name: tree.names_of(mask)
            for tree, mask in zip(self.trees.values(), box, strict=False)
            if tree.is_worth_naming(mask)
        }


def no_element(taxonomy: str, element: str, known: Iterable[str]) -> NotFoundError:
    cause = f"the taxonomy '{taxonomy}' has no element '{element}'"
    return NotFoundError(cause + suggest(element, known))


def cycle_through(element: str, parents: Parents) -> list[str]:
    """Return the way up from the element back to itself, which is empty if there is none."""
    way = {element: None}
    above = parents[element]
    while above is not None and above not in way:
        way[above] = None
        above = parents.get(above)
    return [*way, element] if above == element else []
