"""Colt's Figs. 12 and 15 as the paper has them: every path, and every combination of leaves.

It shares no code with FCD. `rows` are those of flows.csv, and `taxonomies` give each element's
parent.
"""

from collections import defaultdict
from itertools import combinations, product


class Naive:
    def __init__(self, taxonomies, rows):
        self.taxonomies = taxonomies
        self._leaves = {name: leaves_by_element(each) for name, each in taxonomies.items()}
        self.carried, self.created = defaultdict(set), defaultdict(set)
        for producer, consumer, treatment, *named in rows:
            triples = self.expanded({t: [e] for t, e in zip(taxonomies, named, strict=True) if e})
            self.carried[producer, consumer] |= triples
            if producer == consumer and treatment == "create":
                self.created[producer] |= triples
        self.neighbours = defaultdict(list)
        for producer, consumer in self.carried:
            if producer != consumer:
                self.neighbours[consumer, "up"].append((producer, (producer, consumer)))
                self.neighbours[producer, "down"].append((consumer, (producer, consumer)))

    def expanded(self, selection):
        chosen = [
            {leaf for element in selection.get(name, [""]) for leaf in leaves[element]}
            for name, leaves in self._leaves.items()
        ]
        return set(product(*chosen))

    def admitted(self, selection, mode):
        """What each flow that passes the filter carries of it."""
        if not selection:
            return self.carried
        wanted = self.expanded(selection)
        return {
            ends: triples & wanted
            for ends, triples in self.carried.items()
            if triples & wanted and (mode == "any" or self._holds_whole(triples, selection))
        }

    def trace(self, start, direction, selection=None, mode="any"):
        """The systems that are reached, each with the combinations that reach it."""
        carried, reached = self.admitted(selection, mode), defaultdict(set)
        stack = [((start,), None)]
        while stack:
            path, so_far = stack.pop()
            for neighbour, ends in self.neighbours[path[-1], direction]:
                triples = carried.get(ends, set())
                common = triples if so_far is None else triples & so_far
                if common and neighbour not in path:
                    reached[neighbour] |= common
                    stack.append(((*path, neighbour), common))
        return reached

    def missing(self, systems, selection=None, mode="any"):
        carried, missing = self.admitted(selection, mode), {}
        for system in systems:
            sent, held = set(), set(self.created[system])
            for _, ends in self.neighbours[system, "down"]:
                sent |= carried.get(ends, set())
            for _, ends in self.neighbours[system, "up"]:
                held |= self.carried[ends]
            if sent - held:
                missing[system] = sent - held
        return missing

    def redundant(self):
        """The combinations that several systems create, by those systems."""
        shared = defaultdict(set)
        for left, right in combinations(self.created.values(), 2):
            for triple in left & right:
                creators = sorted(name for name, each in self.created.items() if triple in each)
                shared[tuple(creators)].add(triple)
        return shared

    def _holds_whole(self, triples, selection):
        options = [selection.get(name) or leaves[""] for name, leaves in self._leaves.items()]
        return any(
            self.expanded({t: [e] for t, e in zip(self.taxonomies, choice, strict=True)}) <= triples
            for choice in product(*options)
        )


def leaves_by_element(parents):
    """Under the empty name, all of them."""
    leaves = defaultdict(set)
    for leaf in parents.keys() - set(parents.values()):
        element = leaf
        while element:
            leaves[element].add(leaf)
            element = parents[element]
        leaves[""].add(leaf)
    return leaves
