"""Two groups of forms are joined only if their records fit each other, so links form no chains.

Two records clash in a term that leaves a doubt, or that speaks against a pair which is different.
A clash is borne where a link has settled that the thing has two values of the term, as after a
move; and between a few of an organization's many spellings.
"""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fcd.matching.candidates import Rows, unpacked
from fcd.matching.evidence import Agreement
from fcd.matching.kinds import TREATMENTS, Role
from fcd.matching.pairs import Comparer, Scored
from fcd.matching.records import FORM, ONLY_ONE, value_key
from fcd.matching.term_points import Flags
from fcd.rules.match import Kind

Pair = tuple[int, int]
"""These are two rows of the forms."""

_ENOUGH_TO_STAND_FOR = 20
"""A larger group is compared by so many forms, and by those that bring something new."""
_STRAYS = 0.2


class _Fit(NamedTuple):
    """The numbers have a bit for each term."""

    is_apart: bool
    clashes: int
    differs: int
    agrees: int
    settled: int
    """The two differ in these terms, and are the same nonetheless."""

    @property
    def holds(self) -> bool:
        return not self.is_apart and not self.clashes


@dataclass(slots=True)
class _Group:
    members: list[int]
    compared: list[int]
    differs: int = 0


class Joiner:
    def __init__(self, comparer: Comparer, different: Collection[Pair]) -> None:
        self._comparer = comparer
        self._forms = comparer.forms[FORM].to_numpy()
        self.entity: dict[int, int] = {}
        self._groups: dict[int, _Group] = {}
        self._fits: dict[int, _Fit] = {}
        self._different = {packed(*pair) for pair in different}
        self._decided = {row for pair in different for row in pair}
        kinds = [term.kind for term in comparer.settings.terms]
        self._spelt_freely = sum((kind is Kind.ORGANIZATION) << at for at, kind in enumerate(kinds))
        moving = [TREATMENTS[kind].role in (Role.PLACE, Role.CONTACT) for kind in kinds]
        self._may_move = sum(may << at for at, may in enumerate(moving))
        self._traits: dict[int, Hashable] = {}

    def forget_groups(self) -> None:
        self.entity, self._groups = {}, {}

    def learn(self, scored: Scored) -> None:
        """Keep what these pairs say of fitting, so that they need not be compared one by one."""
        agreements = scored.agreements
        is_different = ~scored.is_same & ~scored.is_unsure
        differs = (scored.points < 0) | (agreements == Agreement.DOUBTFUL)
        # Where no blank explains why a pair is different, its unequal terms do.
        is_whole = (agreements != Agreement.BLANK).all(0)
        differs |= is_different & is_whole & (agreements != Agreement.EQUAL)
        clashes = self._comparer.doubts(agreements, scored.shared_by) | (differs & is_different)
        agrees = (agreements != Agreement.BLANK) & ~differs
        matrices = clashes, differs, agrees, differs & scored.is_same
        fits = map(_Fit, scored.is_apart.tolist(), *map(_bits, matrices))
        pairs = np.minimum(scored.left, scored.right) << 32 | np.maximum(scored.left, scored.right)
        self._fits.update(zip(pairs.tolist(), fits, strict=True))

    def compare(self, pairs: Collection[int]) -> None:
        if unknown := [pair for pair in pairs if pair not in self._fits]:
            self.learn(self._comparer.score(*unpacked(np.array(unknown))))

    def join(self, left: int, right: int, *, is_decided: bool = False) -> bool:
        """Join the groups of two forms if they fit, and tell whether they were two until now."""
        one, other = self.entity.get(left, left), self.entity.get(right, right)
        if one == other:
            return False
        first, second = self._group(one), self._group(other)
        fit = self._fit(first, second)
        if not fit.holds and not is_decided:
            return False
        if len(first.members) < len(second.members):
            one, other, first, second = other, one, second, first
        del self._groups[other]
        self.entity.update(dict.fromkeys(second.members, one))
        first.members += second.members
        first.compared = self._standing_for(first.compared + second.compared)
        first.differs |= second.differs | fit.differs
        return True

    def is_decided_against(self, left: int, right: int) -> bool:
        """Tell whether a decision keeps the groups of two forms apart."""
        first, second = (self._group(self.entity.get(each, each)) for each in (left, right))
        across = (packed(a, b) for a in first.compared for b in second.compared)
        return first is not second and not self._different.isdisjoint(across)

    def is_open(self, row: int, rival: int) -> bool:
        """Tell whether a form fits a rival's group too, since it lacks what sets that apart."""
        own, other = (self._group(self.entity.get(each, each)) for each in (row, rival))
        alone, between = self._fit(_Group([row], [row]), other), self._fit(own, other)
        form, terms = self._comparer.forms.row(row, named=True), self._comparer.settings.terms
        lacks = sum(
            (form[value_key(position)] is None or term.kind is Kind.PERSON) << position
            for position, term in enumerate(terms)
        )
        return alone.holds and bool(between.is_apart or between.clashes & lacks)

    def _group(self, entity: int) -> _Group:
        if entity not in self._groups:
            self._groups[entity] = _Group([entity], [entity])
        return self._groups[entity]

    def _fit(self, first: _Group, second: _Group) -> _Fit:
        across = [packed(a, b) for a in first.compared for b in second.compared]
        self.compare(across)
        is_apart = not self._different.isdisjoint(across)
        clashes = differs = agrees = settled = strays = 0
        for pair in across:
            fit = self._fits[pair]
            is_apart |= fit.is_apart
            clashes |= fit.clashes
            differs |= fit.differs
            agrees |= fit.agrees
            settled |= fit.settled
            strays += bool(fit.clashes & self._spelt_freely)
        borne = (first.differs | second.differs) & agrees | settled & self._may_move
        if strays < _STRAYS * len(across):
            borne |= self._spelt_freely
        return _Fit(is_apart, clashes & ~borne, differs, agrees, settled)

    def _standing_for(self, rows: list[int]) -> list[int]:
        if len(rows) <= _ENOUGH_TO_STAND_FOR:
            return rows
        rows.sort(key=self._forms.__getitem__)  # whichever order the records came in
        seen = set(map(self._trait, rows[:_ENOUGH_TO_STAND_FOR]))
        new = {self._trait(row): row for row in rows if self._trait(row) not in seen}
        return [*rows[:_ENOUGH_TO_STAND_FOR], *new.values()]

    def _trait(self, row: int) -> Hashable:
        """Give what can hold a form apart from others, and which of its terms are filled."""
        if row not in self._traits:
            form, terms = self._comparer.forms.row(row, named=True), self._comparer.settings.terms
            values = [form[value_key(position)] for position in range(len(terms))]
            held = [
                value if TREATMENTS[term.kind].role is Role.IDENTIFIER else value is None
                for term, value in zip(terms, values, strict=True)
            ]
            self._traits[row] = (row in self._decided and row + 1, form[ONLY_ONE], *held)
        return self._traits[row]


def packed(one: int, other: int) -> int:
    return one << 32 | other if one < other else other << 32 | one


def _bits(matrix: Flags) -> list[int]:
    places: Rows = np.arange(len(matrix))[:, None]
    return (matrix.astype(np.int64) << places).sum(0).tolist()  # type: ignore[no-any-return]
