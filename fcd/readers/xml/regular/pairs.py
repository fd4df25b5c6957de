"""The terms and values of regular records are unescaped, checked, and made into columns.

Many names or values are looked at together, joined by quotes.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from fcd.messages.characters import NOT_IN_XML
from fcd.tables.table import nulls
from fcd.values import formulas
from fcd.values.text import clean_text, name_key

MOST_CELLS = 1_000_000
"""A block has at most so many cells. Records with terms of their own would make far more."""

SPACE = r"(?:[ \t\n]|\r\n)*"

_REFERENCE = re.compile(r"&[#\w]*;?")
_BY_NUMBER = re.compile("&#(?:([0-9]{1,7})|x([0-9a-fA-F]{1,6}));")
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}
_LAST_CHARACTER = 0x10FFFF

# What a parser would refuse or change, though it consists of XML's characters.
NOT_IN_ATTRIBUTE = ("<", "\t", "\n", "\r")
NOT_IN_ELEMENT = ("]]>", "\r")


class IrregularError(Exception):
    """The text may be sound, but only a parser can tell."""


@dataclass(frozen=True)
class Pairs:
    """Pairs of a term and a value are what regular records of both forms come to."""

    terms: list[str]
    """The terms are in the order in which they first appear."""
    positions: pl.Series
    """Each pair's term has this position among `terms`."""
    owners: pl.Series
    """Each pair belongs to this record, counted from 0."""
    values: pl.Series
    are_tidy: bool
    lines: pl.Series
    """Each record starts on its line here, counted from 0."""

    def columns(self) -> dict[str, pl.Series]:
        records = len(self.lines)
        size = len(self.terms) * records
        if not 0 < size <= MOST_CELLS or len(set(map(name_key, self.terms))) < len(self.terms):
            raise IrregularError
        cells = self.positions.cast(pl.Int64) * records + self.owners.cast(pl.Int64)
        sources = nulls("", pl.Int64(), size).scatter(cells, pl.int_range(len(cells), eager=True))
        if sources.count() < len(cells):  # a record repeats a term
            raise IrregularError
        values = self.values.gather(sources)
        return {term: values.slice(at * records, records) for at, term in enumerate(self.terms)}


def distinct(texts: pl.Series) -> tuple[list[str], pl.Series]:
    """Give the different texts, and each text's position among them.

    Markup repeats itself, so Python can afford a close look at each different piece.
    """
    different = texts.unique(maintain_order=True)
    return different.to_list(), texts.cast(pl.Enum(different)).to_physical()


def references_in(texts: str, forbidden: tuple[str, ...]) -> dict[str, str]:
    """Give the character that each reference stands for, if nothing else needs a parser."""
    has_no_character = not texts.isprintable() and NOT_IN_XML.search(texts)
    if has_no_character or any(mark in texts for mark in forbidden):
        raise IrregularError
    return {reference: _character(reference) for reference in set(_REFERENCE.findall(texts))}


def unescaped(text: str) -> str:
    return _REFERENCE.sub(lambda found: _character(found[0]), text) if "&" in text else text


def are_tidy(values: str, each: Sequence[str] | pl.Series) -> bool:
    """Tell whether unescaped values are tidy. They are given joined, and one by one."""
    has_outer_space = ' "' in f'{values}"' or '" ' in f'"{values}'
    if any(f'"{sign}' in f'"{values}' for sign in formulas.NOT_FIRST_IF_TIDY):
        return False
    is_clean = values.isascii() or clean_text(values) == values
    # Among all of Unicode's spaces only the plain one is printable.
    if has_outer_space or not (is_clean and values.isprintable()):
        return False
    text = values.encode()
    return not (
        formulas.may_hold_one(text)
        and formulas.is_in_clean([pl.Series(each)], may_hide=formulas.may_hide_one(text))
    )


def read_values(values: pl.Series, forbidden: tuple[str, ...]) -> tuple[pl.Series, bool]:
    """Unescape the values, and tell whether they are tidy."""
    joined = values.str.join('"').item()
    if references := references_in(joined, forbidden):
        values = values.str.replace_many(references)
    else:
        values = values + ""  # a copy, or they would keep all the markup around them in memory
    if not references.keys() <= _ENTITIES.keys():
        joined = values.str.join('"').item()
    return values, are_tidy(joined, values)


def _character(reference: str) -> str:
    if reference in _ENTITIES:
        return _ENTITIES[reference]
    number = _BY_NUMBER.fullmatch(reference)
    if number is None:
        raise IrregularError
    code = int(number[1]) if number[1] else int(number[2], 16)
    if code > _LAST_CHARACTER or NOT_IN_XML.match(chr(code)):
        raise IrregularError
    return chr(code)
