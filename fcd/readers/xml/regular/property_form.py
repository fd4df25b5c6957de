"""In the property form, every value of a record has a `property-value` of its own.

Split at its quotes, their text is a joint, a name, a middle, a value, a joint, a name, and so on.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

import polars as pl

from fcd.readers.xml.regular import pairs
from fcd.readers.xml.regular.pairs import NOT_IN_ATTRIBUTE, SPACE, IrregularError, Pairs, distinct
from fcd.tables.few import Cells

_START_OF_RECORD = "data>"
"""The last of these in a joint ends a start tag."""


class _Markup:
    def __init__(self, prefix: str) -> None:
        prefix = re.escape(prefix)
        start, end = f"<{prefix}data>", f"{SPACE}</{prefix}data>"
        open_pair = f"{SPACE}<{prefix}property-value property-ref="
        close_pair = f"{SPACE}(?:/>|></{prefix}controlled-value>){SPACE}</{prefix}property-value>"
        self._first = re.compile(start + open_pair)
        self._middle = re.compile(f">{SPACE}<{prefix}controlled-value value-ref=")
        self._joint = re.compile(f"{close_pair}(?:{end}{SPACE}{start})?{open_pair}")
        self._last = re.compile(close_pair + end)

    def prove(self, first: str, middles: Iterable[str], joints: Iterable[str], last: str) -> None:
        if not (
            self._first.fullmatch(first)
            and self._last.fullmatch(last)
            and all(map(self._middle.fullmatch, middles))
            and all(map(self._joint.fullmatch, joints))
        ):
            raise IrregularError


_markup = lru_cache(16)(_Markup)


def split_few(text: str) -> tuple[Cells, bool]:
    """Give each term's values, and whether all are tidy. Polars would take longer to start."""
    pieces = text.split('"')
    if len(pieces) % 4 != 1 or len(pieces) == 1:
        raise IrregularError
    names, middles, values, joints = (pieces[start::4] for start in range(1, 5))
    _markup("").prove(pieces[0], set(middles), set(joints[:-1]), joints[-1])
    if pairs.references_in('"'.join(pieces[1::2]), NOT_IN_ATTRIBUTE):
        names, values = list(map(pairs.unescaped, names)), list(map(pairs.unescaped, values))
    ends = [count for count, joint in enumerate(joints, start=1) if "</data>" in joint]
    spans = [slice(*bounds) for bounds in pairwise([0, *ends])]
    rows = [dict(zip(names[span], values[span], strict=True)) for span in spans]
    if sum(map(len, rows)) < len(names):  # a record repeats a term
        raise IrregularError
    by_term: Cells = {term: [row.get(term) for row in rows] for term in dict.fromkeys(names)}
    return by_term, pairs.are_tidy('"'.join(values), values)


def split(text: pl.Series, prefix: str) -> Pairs:
    """Split the one item of `text`. `prefix` is that of the elements' names, with its colon."""
    pieces = text.str.split('"')[0]
    if len(pieces) % 4 != 1 or len(pieces) == 1:
        raise IrregularError
    leads, names, middles, values = (pieces[:-1].gather_every(4, start) for start in range(4))
    different_leads, lead_of_pair = distinct(leads)
    different_middles, middle_of_pair = distinct(middles)
    first, *joints = different_leads
    if (lead_of_pair == 0).sum() > 1:  # the first lead closes nothing, so it cannot come again
        raise IrregularError
    _markup(prefix).prove(first, different_middles, joints, pieces[-1])

    spelt_terms, positions = distinct(names)
    pairs.references_in('"'.join(spelt_terms), NOT_IN_ATTRIBUTE)
    values, are_tidy = pairs.read_values(values, NOT_IN_ATTRIBUTE)

    opens = pl.Series([_START_OF_RECORD in lead for lead in different_leads]).gather(lead_of_pair)
    in_lead = _line_ends(different_leads).gather(lead_of_pair)
    in_middle = _line_ends(different_middles).gather(middle_of_pair)
    insides = (lead.rpartition(_START_OF_RECORD)[2] for lead in different_leads)
    line_of_name = (in_lead + in_middle).cum_sum() - in_middle
    lines = (line_of_name - _line_ends(insides).gather(lead_of_pair)).filter(opens)
    terms = list(map(pairs.unescaped, spelt_terms))
    return Pairs(terms, positions, opens.cum_sum() - 1, values, are_tidy, lines)


def _line_ends(pieces: Iterable[str]) -> pl.Series:
    return pl.Series([piece.count("\n") for piece in pieces], dtype=pl.Int64)
