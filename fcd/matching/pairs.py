"""A pair's points are the sum of its terms' evidence, and its score says if they are enough.

Among N forms, a chance pair is wrong by N to 1, so it takes about log2 N points to be the same.
"""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fcd.matching.candidates import Rows
from fcd.matching.evidence import Agreement, Evidence, Outcome
from fcd.matching.kinds import Role
from fcd.matching.rarity import Counts
from fcd.matching.records import ONLY_ONE
from fcd.matching.term_points import Flags, Points, TermComparer, flags
from fcd.parallel import in_parallel
from fcd.rules.match import Kind, MatchSettings

_EVEN, _POINTS_TO_DOUBLE = -5.0, 2.0
"""The score is 50 at so many points from enough, and its odds double with so many more."""
_PLACE_LIMIT, _LIMIT = 1.0, 5.0
"""Place and details reach at most so far past enough; and so far with the contacts."""
_MOST_FOR_DETAILS, _MOST_LOST_BY_MOVING = 4.0, 7.0
_FEW = {Role.IDENTIFIER: 6, Role.CONTACT: 2, Role.BIRTH: math.inf}
"""A value that so few forms share can settle a doubt. Branches share a contact."""
_NOT_UNEQUAL = Agreement.BLANK, Agreement.EQUAL, Agreement.COMMON
_AT_ONCE, _WORTH_PRUNING = 40_000, 1000


@dataclass(frozen=True)
class Scored:
    """These pairs of forms have been compared. The matrices have a row for each term."""

    left: Rows
    right: Rows
    points: Points
    agreements: NDArray[np.int8]
    shared_by: NDArray[np.int32]
    total: Points
    score: Points
    is_apart: Flags
    """Such records are never put into one entity without a steward."""
    is_same: Flags
    is_unsure: Flags

    def take(self, places: Rows | Flags) -> "Scored":
        return Scored(*(each[..., places] for each in vars(self).values()))

    @classmethod
    def joined(cls, parts: "list[Scored]") -> "Scored":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(each, axis=-1) for each in columns))

    def outcome(self, place: int) -> Outcome:
        if self.is_same[place]:
            return Outcome.SAME
        return Outcome.UNSURE if self.is_unsure[place] else Outcome.DIFFERENT


class Comparer:
    """A comparer scores pairs of these forms, which may be a part of all that were counted."""

    def __init__(self, forms: pl.DataFrame, settings: MatchSettings, counts: Counts) -> None:
        self.forms, self.settings, self.enough = forms, settings, counts.enough
        positions = range(len(settings.terms))
        self._terms = [TermComparer(forms, settings, counts, each) for each in positions]

    def score(self, left: Rows, right: Rows) -> Scored:
        """Compare these pairs in every term."""
        return self._score(left, right, -math.inf)

    def likely(self, left: Rows, right: Rows) -> Scored:
        """Give those of the pairs that are the same or unsure, without finishing the others."""
        odds = self.settings.unsure / (100 - self.settings.unsure)
        least = self.enough + _EVEN + _POINTS_TO_DOUBLE * math.log2(odds) - 0.5

        def of_some(start: int) -> Scored:
            part = self._score(left[start:][:_AT_ONCE], right[start:][:_AT_ONCE], least)
            return part.take(part.is_same | part.is_unsure)

        return Scored.joined(list(in_parallel(of_some, range(0, max(len(left), 1), _AT_ONCE))))

    def evidence(self, scored: Scored, place: int) -> list[Evidence]:
        """Tell why one of the scored pairs has its points."""
        matrices = scored.agreements, scored.points, scored.shared_by
        found = [
            Evidence(term.names, Agreement(agreement), round(points, 1), shared_by)
            for term, agreement, points, shared_by in zip(
                self.settings.terms, *(each[:, place].tolist() for each in matrices), strict=True
            )
        ]
        if limited := round(float(scored.total[place] - scored.points[:, place].sum()), 1):
            found.append(Evidence((), Agreement.LIMIT, limited))
        if self._of_one_source(scored.left[place : place + 1], scored.right[place : place + 1]):
            found.append(Evidence((), Agreement.ONE_SOURCE, 0))
        return found

    def doubts(self, agreements: NDArray[np.int8], shared_by: NDArray[np.int32]) -> Flags:
        """Tell for each term and pair whether it raises a doubt that no other term settles."""
        kinds = np.array([each.term.kind for each in self._terms])
        is_different = agreements == Agreement.DIFFERENT
        raised = agreements == Agreement.DOUBTFUL
        agrees = (agreements == Agreement.EQUAL) | (agreements == Agreement.ALIKE)
        agrees |= agreements == Agreement.NEAR
        settles = agrees & (shared_by <= [[_FEW.get(e.treatment.role, 0)] for e in self._terms])
        identifiers = [each.treatment.role is Role.IDENTIFIER for each in self._terms]
        is_identified = settles[identifiers].any(0) & ~raised[identifiers].any(0)
        for position, each in enumerate(self._terms):
            if each.term.kind is Kind.ADDRESS:
                towns = (kinds == Kind.POSTCODE) | (kinds == Kind.CITY)
                is_near = agrees[towns] | (agreements[towns] == Agreement.PARTLY)
                is_elsewhere = is_different[towns].any(0) & ~is_near.any(0)
                raised[position] |= is_elsewhere & (agreements[position] == Agreement.PARTLY)
                raised[position] &= ~(agreements == Agreement.ONE_DOMAIN).any(0)
            if each.treatment.settled_by:
                raised[position] &= ~settles[np.isin(kinds, each.treatment.settled_by)].any(0)
            if each.term.kind in (Kind.PERSON, Kind.TITLE, Kind.FEATURE):
                raised[position] |= is_different[position]
            raised[position] &= each.term.strict
        return np.asarray(raised & ~is_identified)

    def _score(self, left: Rows, right: Rows, least: float) -> Scored:
        shape = len(self._terms), len(left)
        points = np.empty(shape)
        points[:] = np.array([[self.enough + max(each.bonus, 4)] for each in self._terms])
        agreements, shared_by = np.zeros(shape, np.int8), np.zeros(shape, np.int32)
        for each in sorted(self._terms, key=lambda each: each.treatment.turn):
            at = each.position
            agreements[at], points[at], shared_by[at] = each.compare(left, right)
            if least > -math.inf and len(left) > _WORTH_PRUNING:
                may = self._total(points) >= least  # with the terms to come at their best
                left, right, points = left[may], right[may], points[:, may]
                agreements, shared_by = agreements[:, may], shared_by[:, may]
        self._hold_apart(left, right, agreements, points)
        total = self._total(points)
        odds = np.exp2(np.clip((total - self.enough - _EVEN) / _POINTS_TO_DOUBLE, -40, 40))
        score = np.minimum(np.round(100 * odds / (1 + odds), 1), 99.9)
        is_apart = (agreements == Agreement.EXCLUSIVE).any(0) | self._of_one_source(left, right)
        same, unsure = self.settings.same, self.settings.unsure
        # A pair in doubt keeps its rank among the unsure ones.
        in_doubt = self.doubts(agreements, shared_by).any(0) & (score >= unsure)
        share = (score[in_doubt] - unsure) / (100 - unsure)
        score[in_doubt] = np.minimum(np.round(unsure + share * (same - unsure), 1), same - 0.1)
        score[is_apart] = 0
        is_same = score >= same
        is_unsure = ~is_same & (score >= unsure)
        return Scored(
            left, right, points, agreements, shared_by, total, score, is_apart, is_same, is_unsure
        )

    def _hold_apart(
        self, left: Rows, right: Rows, agreements: NDArray[np.int8], points: Points
    ) -> None:
        """Let different identifiers raise a doubt, and different valid ones decide."""
        for each in self._terms:
            if each.term.kind not in (Kind.IDENTIFIER, Kind.ACCOUNT):
                continue
            own = agreements[each.position]
            unequal = np.flatnonzero(~np.isin(own, _NOT_UNEQUAL))
            own[own == Agreement.DIFFERENT] = Agreement.DOUBTFUL
            if not each.term.format:  # nothing tells a slip from the next number
                own[own == Agreement.PARTLY] = Agreement.DOUBTFUL
            if each.term.format and len(unequal):
                both = unequal[each.are_both_valid(left[unequal], right[unequal])]
                is_account = each.term.kind is Kind.ACCOUNT  # one thing may have several
                own[both] = Agreement.DOUBTFUL if is_account else Agreement.EXCLUSIVE
                points[each.position, both] = np.minimum(points[each.position, both], 0)

    def _total(self, points: Points) -> Points:
        """Add the points up. Circumstances go together, so they count only within limits."""
        sums = {role: np.zeros(points.shape[1]) for role in Role}
        for each, row in zip(self._terms, points, strict=True):
            sums[each.treatment.role] += row
        for each, row in zip(self._terms, points, strict=True):
            if each.term.kind is Kind.ADDRESS:  # at another address, one town says little
                sums[Role.PLACE] = np.minimum(sums[Role.PLACE], np.where(row <= -4, row, np.inf))
        around = sums[Role.PLACE] + np.minimum(sums[Role.DETAIL], _MOST_FOR_DETAILS)
        around = np.clip(around, -_MOST_LOST_BY_MOVING, self.enough + _PLACE_LIMIT)
        around = np.clip(around + sums[Role.CONTACT], -_MOST_LOST_BY_MOVING, self.enough + _LIMIT)
        return around + sums[Role.NAME] + sums[Role.IDENTIFIER] + sums[Role.BIRTH]

    def _of_one_source(self, left: Rows, right: Rows) -> Flags:
        if not self.settings.duplicate_free:
            return np.zeros(len(left), np.bool_)
        return flags(self.forms[ONLY_ONE].gather(left) == self.forms[ONLY_ONE].gather(right))
