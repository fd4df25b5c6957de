"""Two records are laid side by side, and what differs is marked inside their values.

Only values as they are shown come here, so a mark can tell nothing of a masked one.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from fcd.matching.evidence import Agreement, Evidence
from fcd.report.wording import visible
from fcd.scoring.sensitive import MASK
from fcd_manager.entities.showing.views import EvidenceView, Values

_TOKEN = re.compile(r"\w+|\W")
_LONGEST_SHOWN = 400
_ALIKE = 0.7
"""Letters are marked in words that are so alike. In others they would agree by chance."""


class Piece(NamedTuple):
    text: str
    differs: bool


@dataclass(frozen=True)
class TermRow:
    term: str
    values: tuple[list[Piece], list[Piece]]
    evidence: list[tuple[str, str]]
    """Each has its words and its tone."""
    read_with: str | None
    """The term is compared as one text with this other, whose row has the evidence."""


def side_by_side(one: Values, other: Values, evidence: Sequence[EvidenceView]) -> list[TermRow]:
    """Give a row for each term that has a value or evidence, the compared ones first."""
    leading = {term: each.terms[0] for each in evidence for term in each.terms}
    rows = []
    for term in dict.fromkeys([*leading, *one]):
        own = [(_words(each), _tone(each)) for each in evidence if each.terms[:1] == [term]]
        if own or one.get(term) or other.get(term):
            values = marked(one.get(term), other.get(term))
            rows.append(TermRow(term, values, own, None if own else leading.get(term)))
    return rows


def marked(
    one: str | None, other: str | None, *, gaps: bool = False
) -> tuple[list[Piece], list[Piece]]:
    """Cut two values into the pieces that they share and those that differ, case aside.

    With `gaps`, the first is to be read alone, and is also marked where it lacks something.
    """
    left, right = visible(one or "", _LONGEST_SHOWN), visible(other or "", _LONGEST_SHOWN)
    if not (one and other) or MASK in (one, other):
        return _pieces(left, [False] * len(left)), _pieces(right, [False] * len(right))
    marks = _marks(_TOKEN.findall(_folded(left)), _TOKEN.findall(_folded(right)), gaps)
    if one.lower() != other.lower() and not any(marks[0] + marks[1]):  # it lies past the cut
        marks[0][-1] = marks[1][-1] = True
    return _pieces(left, marks[0]), _pieces(right, marks[1])


def _marks(left: Sequence[str], right: Sequence[str], gaps: bool) -> tuple[list[bool], list[bool]]:
    """Tell of each character whether it differs. The two are lists of words, or texts."""
    ones, others, lacking = list[bool](), list[bool](), []
    for kind, a, b, c, d in SequenceMatcher(None, left, right, autojunk=False).get_opcodes():
        one, other = "".join(left[a:b]), "".join(right[c:d])
        own = [kind != "equal"] * len(one), [kind != "equal"] * len(other)
        are_words = kind == "replace" and not isinstance(left, str)
        if are_words and SequenceMatcher(None, one, other).ratio() >= _ALIKE:
            own = _marks(one, other, gaps)
        if gaps and kind == "insert":
            lacking.append(max(len(ones) - 1, 0))
        ones += own[0]
        others += own[1]
    for place in lacking:
        ones[place] = True
    return ones, others


def _folded(text: str) -> str:
    """Lower the case, and keep each character in its place."""
    return "".join(character.lower()[0] for character in text)


def _pieces(text: str, marks: Sequence[bool]) -> list[Piece]:
    runs = groupby(zip(text, marks, strict=True), key=lambda each: each[1])
    return [Piece("".join(character for character, _ in run), differs) for differs, run in runs]


def _tone(view: EvidenceView) -> str:
    if Agreement[view.agreement.upper()] is Agreement.DOUBTFUL:
        return "warn"
    return "good" if view.points > 0 else "bad" if view.points < 0 else ""


def _words(view: EvidenceView) -> str:
    """Say the evidence without its terms, which the row names."""
    return Evidence((), Agreement[view.agreement.upper()], view.points, view.shared_by).sentence
