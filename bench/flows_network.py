"""A made-up network of Colt's size, or of a multiple of it in every dimension.

Sources feed staging areas, those a few warehouses, those marts, and those reports. A flow passes on
a part of what its producer holds. Some flows lead back, and some carry what their producer lacks.
"""

import csv
import random
from collections import defaultdict
from itertools import product

SYSTEMS, FLOWS, ROWS_IN_A_FLOW = 2200, 1047, 45
ELEMENTS = {"concept": 64, "business": 226, "product": 125}
LAYERS = {"external source": 150, "process": 100, "database": 4, "model": 100, "report": 250}


def taxonomy(name, size, dice):
    """Three tiers."""
    elements = [f"{name} {number}" for number in range(size)]
    tops, middles = elements[: size // 20], elements[size // 20 : size // 5]
    parents = dict.fromkeys(tops)
    parents |= {each: tops[number % len(tops)] for number, each in enumerate(middles)}
    return parents | {each: dice.choice(middles) for each in elements[size // 5 :]}


class Workload:
    """`grouped`: a flow has three groups of 1 x 3 x 5 elements, and a fifth of those are parents.
    `common`: the same, but there are only five groups, so most flows carry the same data.
    `scattered`: each row is a combination of leaves that has nothing to do with the next.
    """

    def __init__(self, scale, shape):
        self._dice = dice = random.Random(1)
        self._scattered = scattered = shape == "scattered"
        self.taxonomies = {n: taxonomy(n, size * scale, dice) for n, size in ELEMENTS.items()}
        self._choices = []
        for parents in self.taxonomies.values():
            left_out = set(parents.values()) if scattered else set()
            self._choices.append([each for each in parents if each not in left_out])
        self._common = [self._new_group() for _ in range(5)] if shape == "common" else []
        # The warehouses stay four, so that a trace grows with the network.
        layers = [
            [f"{kind} {number}" for number in range(size * (1 if kind == "database" else scale))]
            for kind, size in LAYERS.items()
        ]
        self.systems = {n: kind for kind, layer in zip(LAYERS, layers, strict=True) for n in layer}
        idle = range(SYSTEMS * scale - len(self.systems))
        self.systems |= {f"application {number}": "application" for number in idle}
        self.flows, self._held = {}, defaultdict(list)
        self._connect(layers, FLOWS * scale)

    def _connect(self, layers, count):
        dice, (sources, staging, warehouses, marts, reports) = self._dice, layers
        for source in sources:
            self._add(source, source)
        for number, source in enumerate(sources):
            self._add(source, staging[number % len(staging)])
        for area in staging:
            for warehouse in dice.sample(warehouses, 2):
                self._add(area, warehouse)
        for mart in marts:
            self._add(dice.choice(warehouses), mart)
        for report in reports:
            self._add(dice.choice(marts), report)
        while len(self.flows) < count:
            onward = (marts + warehouses, reports), (marts, marts), (marts, warehouses + staging)
            producers, consumers = dice.choices(onward, [6, 2, 1])[0]
            ends = dice.choice(producers), dice.choice(consumers)
            if ends not in self.flows and ends[0] != ends[1]:
                self._add(*ends)

    def _add(self, producer, consumer):
        count = ROWS_IN_A_FLOW if self._scattered else 3
        held = self._held[producer]
        groups = self._dice.sample(held, count) if held else [self._group() for _ in range(count)]
        if self._dice.random() < 0.02:
            groups[0] = self._group()
        self.flows[producer, consumer] = groups
        self._held[consumer] += groups

    def _group(self):
        return self._dice.choice(self._common) if self._common else self._new_group()

    def _new_group(self):
        widths = (1, 1, 1) if self._scattered else (1, 3, 5)
        return list(map(self._dice.sample, self._choices, widths))

    def rows(self):
        return [
            (producer, consumer, "create" if producer == consumer else "read", *named)
            for (producer, consumer), groups in self.flows.items()
            for group in groups
            for named in product(*group)
        ]

    def write(self, folder):
        elements = [(name, *each) for name, own in self.taxonomies.items() for each in own.items()]
        files = {
            "taxonomies": [("taxonomy", "element", "parent"), *elements],
            "systems": [("name", "type"), *self.systems.items()],
            "flows": [("producer", "consumer", "treatment", *self.taxonomies), *self.rows()],
        }
        folder.mkdir(parents=True, exist_ok=True)
        for name, rows in files.items():
            with (folder / f"{name}.csv").open("w", newline="") as file:
                csv.writer(file).writerows(rows)
