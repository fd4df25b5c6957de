"""One term's values are compared for many pairs at once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fcd.matching.candidates import Rows
from fcd.matching.comparisons import Scale, exactly
from fcd.matching.evidence import Agreement
from fcd.matching.kinds import TREATMENTS, Role
from fcd.matching.rarity import Counts, keys_of_values, keys_of_words
from fcd.matching.records import qualifier_key, value_key
from fcd.rules.match import Kind, MatchSettings
from fcd.values.identifiers import FORMATS
from fcd.values.text import map_where

Points = NDArray[np.float64]
Flags = NDArray[np.bool_]

_VERY_MANY = 25
"""A contact or an identifier that more forms have is a placeholder or a head office's."""
_REPEATED_IN = {Kind.ORGANIZATION: Kind.CITY, Kind.TITLE: Kind.FEATURE}
"""A name may repeat what another term says, as a branch's city or a product's brand."""


class Compared(NamedTuple):
    agreements: NDArray[np.int8]
    points: Points
    shared_by: NDArray[np.int64]


@dataclass
class TermComparer:
    forms: pl.DataFrame
    settings: MatchSettings
    counts: Counts
    position: int

    def __post_init__(self) -> None:
        self.term = term = self.settings.terms[self.position]
        self.treatment = TREATMENTS[term.kind]
        self.bonus = self.treatment.bonus if term.bonus is None else term.bonus
        self._penalty = self.treatment.penalty if term.penalty is None else term.penalty
        self._values = self.forms[value_key(self.position)]
        self._format = FORMATS.find(term.format, term.place) if term.format else None

    def compare(self, left: Rows, right: Rows) -> Compared:
        one, other = self._values.gather(left), self._values.gather(right)
        is_equal, is_unequal = flags(one == other), flags(one != other)
        both = self.counts.of_keys(keys_of_values(pl.concat([one, other]), self.position))
        shared_by = np.maximum(both[: len(left)], both[len(left) :])
        rarity = self._rarity(shared_by)
        if self.term.kind is Kind.PERSON and len(places := np.flatnonzero(is_equal)):
            rarity[places] = np.minimum(rarity[places], self._rarity_by_words(one.gather(places)))
        agreements = is_equal.astype(np.int8)
        points = np.where(is_equal, rarity + self.bonus, 0)
        if self.treatment.compare is exactly:
            agreements[is_unequal], points[is_unequal] = Agreement.DIFFERENT, -self._penalty
        elif len(places := np.flatnonzero(is_unequal)):
            verdicts = self._unequal(left[places], right[places], rarity[places])
            agreements[places], points[places] = zip(*verdicts, strict=True)
        if self.treatment.role in (Role.IDENTIFIER, Role.CONTACT):
            is_common = shared_by > _VERY_MANY
            agreements[is_common] = np.where(is_equal[is_common], Agreement.COMMON, Agreement.BLANK)
            points[is_common] = 0
        if self.treatment.qualifier_penalty:
            self._weigh_qualifiers(left, right, agreements, points)
        return Compared(agreements, points, shared_by)

    def are_both_valid(self, left: Rows, right: Rows) -> Flags:
        """Test the pairs' values by the term's format. They have lost their zeros in front."""
        assert self._format is not None
        codes = self._values.gather(np.concatenate([left, right])).str.to_uppercase()
        width = self._format.width or 9
        padded = map_where(codes, codes.str.contains("^[0-9]+$"), lambda c: c.str.zfill(width))
        valid = flags(self._format.test(padded.fill_null(codes)))
        return valid[: len(left)] & valid[len(left) :]

    def _rarity(self, shared_by: NDArray[np.int64]) -> Points:
        # A thing's own few records do not make its value common.
        lost = np.log2(np.maximum(shared_by - 2, 1))
        if self.treatment.is_coarse:
            return np.log2(np.maximum(self.counts.total / shared_by, 1))
        # Whoever shares a contact with several others also shares much else with them.
        steepness = 2 if self.treatment.role is Role.CONTACT else 1
        return np.asarray(np.maximum(self.counts.enough - 1 - steepness * lost, 0))

    def _rarity_by_words(self, values: pl.Series) -> list[float]:
        """Tell how rare names are by their words, since common words meet by chance."""
        bits = self._bits(values)
        return [sum([bits[word] for word in value.split()]) - 2 for value in values.to_list()]

    def _unequal(self, left: Rows, right: Rows, rarity: Points) -> list[tuple[Agreement, float]]:
        one, other = self._values.gather(left), self._values.gather(right)
        bits = self._bits(pl.concat([one, other])) if self.treatment.has_words else {}
        scale = Scale(self.counts.enough, self.bonus, self._penalty, bits)
        firsts, seconds = one.to_list(), other.to_list()
        for position, term in enumerate(self.settings.terms):
            if term.kind is _REPEATED_IN.get(self.term.kind):
                said = self.forms[value_key(position)]
                firsts, seconds = (
                    list(map(_without, firsts, seconds, said.gather(right).to_list())),
                    list(map(_without, seconds, firsts, said.gather(left).to_list())),
                )
        compare = self.treatment.compare
        # In a fixed order, so that a pair has one result whichever record comes first.
        return [
            compare(a, b, bits_of_value, scale) if a < b else compare(b, a, bits_of_value, scale)
            for a, b, bits_of_value in zip(firsts, seconds, rarity.tolist(), strict=True)
        ]

    def _weigh_qualifiers(
        self, left: Rows, right: Rows, agreements: NDArray[np.int8], points: Points
    ) -> None:
        qualifiers = self.forms[qualifier_key(self.position)]
        one, other = qualifiers.gather(left), qualifiers.gather(right)
        is_other = flags(one != other) & (points > 0)
        places = np.flatnonzero(is_other)
        both = zip(one.gather(places).to_list(), other.gather(places).to_list(), strict=True)
        is_other[places] = [set(a.split()).isdisjoint(b.split()) for a, b in both]
        points[is_other] -= self.treatment.qualifier_penalty
        if self.term.kind is Kind.PERSON:  # a father is seldom called senior
            agreements[flags(one.ne_missing(other)) & (points > 0)] = Agreement.DOUBTFUL
            return
        is_inexact = (agreements == Agreement.CONTAINED) | (agreements == Agreement.PARTLY)
        agreements[is_other & ~is_inexact] = Agreement.OTHER_QUALIFIER
        if self.term.kind is Kind.ORGANIZATION:
            # Registered names are exact, and sister companies differ in just one word.
            agreements[is_inexact & flags(one.is_not_null() & other.is_not_null())] = (
                Agreement.DOUBTFUL
            )

    def _bits(self, values: pl.Series) -> dict[str, float]:
        words = values.str.split(" ").explode().unique()
        counts = self.counts.of_keys(keys_of_words(words, self.position))
        bits = np.maximum(self.counts.enough - np.log2(counts), 0.1)
        return dict(zip(words.to_list(), bits.tolist(), strict=True))


def flags(truths: pl.Series) -> Flags:
    return truths.fill_null(False).to_numpy()


def _without(name: str, other_name: str, said: str | None) -> str:
    """Drop the words by which a name repeats another term of the other record."""
    if said is None or said[:3] not in name:
        return name
    words, others = name.split(), other_name.split()
    for start in range(len(words)):
        for end in range(start + 1, min(start + 4, len(words)) + 1):
            if "".join(words[start:end]) == said and words[start] not in others:
                return " ".join(words[:start] + words[end:]) or name
    return name
