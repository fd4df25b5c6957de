"""In the element form, each term of a record is one element without attributes or children.

Split before each tag, their text is a row of pieces: a tag, and the text that follows it.
"""

import re
from typing import NamedTuple

import polars as pl

from fcd.readers.xml.regular import pairs
from fcd.readers.xml.regular.pairs import NOT_IN_ELEMENT, SPACE, IrregularError, Pairs, distinct

# A part of what XML allows: the Latin, Greek and Cyrillic letters, and those of East Asia.
_LETTER = "A-Za-z_\xc0-\xd6\xd8-\xf6\xf8-\u02ff\u0386-\u052f\u3041-\ud7a3"
_NAME = f"[{_LETTER}][{_LETTER}0-9.-]{{0,999}}"
_SPACE = re.compile(SPACE)
_NO_TERMS = ("property-value", "dq-lvl")

_OUTSIDE, _IN_RECORD, _IN_TERM = range(3)


class _Tag(NamedTuple):
    depth_before: int
    depth_after: int
    term: str | None = None


def split(text: pl.Series, prefix: str) -> Pairs:
    """Split the one item of `text`. `prefix` is that of the elements' names, with its colon."""
    pieces = text.str.split("<")[0][1:].str.splitn(">", 2).struct.unnest()
    spelt_tags, following = pieces.get_columns()
    if following.has_nulls():
        raise IrregularError
    different_tags, tag_of_piece = distinct(spelt_tags)
    tags = [_tag(spelt, prefix) for spelt in different_tags]
    terms = list(dict.fromkeys(tag.term for tag in tags if tag.term))
    position_of = {term: position for position, term in enumerate(terms)}

    before = pl.Series([tag.depth_before for tag in tags], dtype=pl.Int8).gather(tag_of_piece)
    after = pl.Series([tag.depth_after for tag in tags], dtype=pl.Int8).gather(tag_of_piece)
    positions = pl.Series([position_of.get(tag.term or "") for tag in tags], dtype=pl.Int32)
    positions, holds_value = positions.gather(tag_of_piece), after == _IN_TERM
    is_nested_right = before[1:].equals(after[:-1]) and before[0] == after[-1] == _OUTSIDE
    if not (
        is_nested_right
        and positions.filter(holds_value).equals(positions.filter(before == _IN_TERM))
        and all(map(_SPACE.fullmatch, following.filter(~holds_value).unique()))
    ):
        raise IrregularError

    opens, is_pair = before == _OUTSIDE, (before == _IN_RECORD) & (after != _OUTSIDE)
    is_filled = holds_value & (following.str.len_bytes() > 0)
    values = pl.select(pl.when(is_filled).then(following)).to_series().filter(is_pair)
    values, are_tidy = pairs.read_values(values, NOT_IN_ELEMENT)
    line_ends = following.str.count_matches("\n", literal=True).cast(pl.Int64)
    lines = (line_ends.cum_sum() - line_ends).filter(opens)
    owners = (opens.cum_sum() - 1).filter(is_pair)
    return Pairs(terms, positions.filter(is_pair), owners, values, are_tidy, lines)


def _tag(spelt: str, prefix: str) -> _Tag:
    """Read a tag from what stands between its angle brackets."""
    if spelt == f"{prefix}data":
        return _Tag(_OUTSIDE, _IN_RECORD)
    if spelt == f"/{prefix}data":
        return _Tag(_IN_RECORD, _OUTSIDE)
    found = re.fullmatch(f"(/?){re.escape(prefix)}({_NAME})( ?/)?", spelt)
    if found is None:
        raise IrregularError
    closes, term, is_empty = found.groups()
    if term in _NO_TERMS or (closes and is_empty):
        raise IrregularError
    if closes:
        return _Tag(_IN_TERM, _IN_RECORD, term)
    return _Tag(_IN_RECORD, _IN_RECORD if is_empty else _IN_TERM, term)
