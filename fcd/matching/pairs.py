"""A pair's points are the sum of its terms' evidence, and its score says if they are enough.

Among N forms, a chance pair is wrong by N to 1, so it takes about log2 N points to be the same.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fcd.matching.candidates import Rows
from fcd.matching.comparisons import Scale, exactly
from fcd.matching.evidence import Agreement, Evidence, Outcome
from fcd.matching.kinds import TREATMENTS, Role
from fcd.matching.rarity import Counts, keys_of_values, keys_of_words
from fcd.matching.records import ONLY_ONE, qualifier_key, value_key
from fcd.rules.match import Kind, MatchSettings, MatchTerm
from fcd.values.identifiers import FORMATS
from fcd.values.text import map_where

Points = NDArray[np.float64]
Flags = NDArray[np.bool_]

_FEWEST = 1000
"""A small table is taken as a sample of so many things."""
_VERY_MANY = 25
"""A contact or an identifier that more forms have is a placeholder or a head office's."""
_EVEN, _POINTS_TO_DOUBLE = -5.0, 2.0
"""The score is 50 at so many points from enough, and its odds double with so many more."""
_PLACE_LIMIT, _LIMIT, _MOVED, _DETAIL_LIMIT = 1.0, 5.0, -7.0, 6.0
_AT_ONCE = 200_000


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
        self.forms, self.settings, self._counts = forms, settings, counts
        self.enough = math.log2(max(counts.total, _FEWEST))
        self._roles = [TREATMENTS[term.kind].role for term in settings.terms]

    def score(self, left: Rows, right: Rows) -> Scored:
        """Compare these pairs in every term."""
        return self._score(left, right, -math.inf)

    def likely(self, left: Rows, right: Rows) -> Scored:
        """Give those of the pairs that are the same or unsure, without finishing the others."""
        odds = self.settings.unsure / (100 - self.settings.unsure)
        least = self.enough + _EVEN + _POINTS_TO_DOUBLE * math.log2(odds) - 0.5
        parts = []
        for start in range(0, max(len(left), 1), _AT_ONCE):
            part = self._score(left[start:][:_AT_ONCE], right[start:][:_AT_ONCE], least)
            parts.append(part.take(part.is_same | part.is_unsure))
        return Scored.joined(parts)

    def evidence(self, scored: Scored, place: int) -> list[Evidence]:
        """Tell why one of the scored pairs has its points."""
        columns = (
            each[:, place].tolist() for each in (scored.agreements, scored.points, scored.shared_by)
        )
        found = [
            Evidence(term.names, Agreement(agreement), round(points, 1), shared_by)
            for term, agreement, points, shared_by in zip(
                self.settings.terms, *columns, strict=True
            )
        ]
        if limited := round(float(scored.total[place] - scored.points[:, place].sum()), 1):
            found.append(Evidence((), Agreement.LIMIT, limited))
        if self._of_one_source(scored.left[place : place + 1], scored.right[place : place + 1]):
            found.append(Evidence((), Agreement.ONE_SOURCE, 0))
        return found

    def _score(self, left: Rows, right: Rows, least: float) -> Scored:
        terms = self.settings.terms
        shape = len(terms), len(left)
        points = np.empty(shape)
        points[:] = np.array([[self.enough + max(_bonus(term), 4)] for term in terms])
        agreements, shared_by = np.zeros(shape, np.int8), np.zeros(shape, np.int32)
        for position in self._cheapest_first:
            found = self._compare(position, left, right)
            agreements[position], points[position], shared_by[position] = found
            if least > -math.inf and len(left) > _FEWEST:
                # The terms that are still to come stand at their best.
                may = (self._total(points) >= least) & (found[0] != Agreement.EXCLUSIVE)
                left, right = left[may], right[may]
                points, agreements, shared_by = (m[:, may] for m in (points, agreements, shared_by))
        total = self._total(points)
        odds = np.exp2(np.clip((total - self.enough - _EVEN) / _POINTS_TO_DOUBLE, -40, 40))
        score = np.round(100 * odds / (1 + odds), 1)
        is_excluded = (agreements == Agreement.EXCLUSIVE).any(0) | self._of_one_source(left, right)
        is_doubtful = (agreements == Agreement.DOUBTFUL).any(0) & ~self._is_identified(agreements)
        score[is_doubtful] = np.minimum(score[is_doubtful], self.settings.same - 0.1)
        score[is_excluded] = 0
        is_same = score >= self.settings.same
        is_unsure = ~is_same & (score >= self.settings.unsure)
        is_apart = is_excluded | is_doubtful
        return Scored(
            left, right, points, agreements, shared_by, total, score, is_apart, is_same, is_unsure
        )

    @cached_property
    def _cheapest_first(self) -> list[int]:
        def cost(position: int) -> tuple[bool, int]:
            has_words = TREATMENTS[self.settings.terms[position].kind].has_words
            return has_words, self._roles[position].value

        return sorted(range(len(self._roles)), key=cost)

    def _total(self, points: Points) -> Points:
        """Add the points up. Circumstances go together, so they count only up to a limit."""
        sums = {role: np.zeros(points.shape[1]) for role in Role}
        for role, row in zip(self._roles, points, strict=True):
            sums[role] += row
        place = np.clip(sums[Role.PLACE], _MOVED, self.enough + _PLACE_LIMIT)
        around = place + np.clip(sums[Role.DETAIL], -_DETAIL_LIMIT, _DETAIL_LIMIT)
        around = np.minimum(around, self.enough + _PLACE_LIMIT) + sums[Role.CONTACT]
        return np.minimum(around, self.enough + _LIMIT) + sums[Role.NAME] + sums[Role.IDENTIFIER]

    def _is_identified(self, agreements: NDArray[np.int8]) -> Flags:
        """Tell where an equal identifier settles the doubts that other terms raise."""
        rows = agreements[[role is Role.IDENTIFIER for role in self._roles]]
        agrees = (rows == Agreement.EQUAL) | (rows == Agreement.ALIKE)
        return np.asarray(agrees.any(0) & ~(rows == Agreement.DOUBTFUL).any(0))

    def _of_one_source(self, left: Rows, right: Rows) -> Flags:
        if not self.settings.duplicate_free:
            return np.zeros(len(left), np.bool_)
        return _flags(self.forms[ONLY_ONE].gather(left) == self.forms[ONLY_ONE].gather(right))

    def _compare(
        self, position: int, left: Rows, right: Rows
    ) -> tuple[NDArray[np.int8], Points, NDArray[np.int64]]:
        term, values = self.settings.terms[position], self.forms[value_key(position)]
        treatment = TREATMENTS[term.kind]
        one, other = values.gather(left), values.gather(right)
        is_equal, is_unequal = _flags(one == other), _flags(one != other)
        shared_by = np.maximum(
            *(self._counts.of_keys(keys_of_values(each, position)) for each in (one, other))
        )
        among = math.log2(max(self._counts.total, 1)) if treatment.is_coarse else self.enough
        rarity = np.maximum(among - np.log2(shared_by), 0)
        agreements = is_equal.astype(np.int8)
        points = np.where(is_equal, rarity + _bonus(term), 0)
        penalty = treatment.penalty if term.penalty is None else term.penalty
        if treatment.compare is exactly:
            agreements[is_unequal], points[is_unequal] = Agreement.DIFFERENT, -penalty
        elif len(places := np.flatnonzero(is_unequal)):
            one, other = one.gather(places), other.gather(places)
            bits = self._bits(position, one, other) if treatment.has_words else {}
            scale, compare = Scale(self.enough, _bonus(term), penalty, bits), treatment.compare
            # In a fixed order, so that a pair has one result whichever record comes first.
            verdicts = [
                compare(a, b, bits_of_value, scale)
                if a < b
                else compare(b, a, bits_of_value, scale)
                for a, b, bits_of_value in zip(
                    one.to_list(), other.to_list(), rarity[places].tolist(), strict=True
                )
            ]
            agreements[places] = [agreement for agreement, _ in verdicts]
            points[places] = [each for _, each in verdicts]
            if term.kind in (Kind.IDENTIFIER, Kind.ACCOUNT):
                self._hold_apart(term, one, other, places, agreements, points)
        if term.kind is not Kind.BIRTH_DATE and treatment.role in (Role.IDENTIFIER, Role.CONTACT):
            is_common = (shared_by > _VERY_MANY) & (is_equal | is_unequal)
            agreements[is_common] = np.where(is_equal[is_common], Agreement.COMMON, Agreement.BLANK)
            points[is_common] = 0
        if treatment.qualifier_penalty:
            qualifiers = self.forms[qualifier_key(position)]
            is_other = _are_rivals(qualifiers.gather(left), qualifiers.gather(right)) & (points > 0)
            points[is_other] -= treatment.qualifier_penalty
            is_person = term.kind is Kind.PERSON
            agreements[is_other] = Agreement.DOUBTFUL if is_person else Agreement.OTHER_QUALIFIER
        return agreements, points, np.where(is_equal, shared_by, 0)

    def _hold_apart(
        self,
        term: MatchTerm,
        one: pl.Series,
        other: pl.Series,
        places: Rows,
        agreements: NDArray[np.int8],
        points: Points,
    ) -> None:
        """Let different identifiers raise a doubt, and different valid ones decide."""
        both = np.zeros(len(places), np.bool_)
        if term.format:
            valid = are_valid(pl.concat([one, other]), term)
            both = valid[: len(places)] & valid[len(places) :]
        differ = (agreements[places] == Agreement.DIFFERENT) | both
        agreements[places[differ]] = Agreement.DOUBTFUL
        points[places[both]] = np.minimum(points[places[both]], 0)
        if term.kind is Kind.IDENTIFIER:
            agreements[places[both]] = Agreement.EXCLUSIVE

    def _bits(self, position: int, one: pl.Series, other: pl.Series) -> dict[str, float]:
        words = pl.concat([one, other]).str.split(" ").explode().unique()
        counts = self._counts.of_keys(keys_of_words(words, position))
        bits = np.maximum(self.enough - np.log2(counts), 0.1)
        return dict(zip(words.to_list(), bits.tolist(), strict=True))


def are_valid(codes: pl.Series, term: MatchTerm) -> Flags:
    """Test spellings by the term's format. They have lost their zeros in front."""
    wanted = FORMATS.find(term.format or "", term.place)
    codes = codes.str.to_uppercase()
    width = wanted.width or 9
    padded = map_where(codes, codes.str.contains("^[0-9]+$"), lambda c: c.str.zfill(width))
    return _flags(wanted.test(padded.fill_null(codes)))


def _are_rivals(one: pl.Series, other: pl.Series) -> Flags:
    """Tell where two qualifiers have no word in common."""
    found = _flags(one != other)
    places = np.flatnonzero(found)
    both = zip(one.gather(places).to_list(), other.gather(places).to_list(), strict=True)
    found[places] = [set(a.split()).isdisjoint(b.split()) for a, b in both]
    return found


def _bonus(term: MatchTerm) -> int:
    return TREATMENTS[term.kind].bonus if term.bonus is None else term.bonus


def _flags(truths: pl.Series) -> Flags:
    return truths.fill_null(False).to_numpy()
