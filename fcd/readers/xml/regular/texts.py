"""Names and values as XML spells them. Many are looked at together, joined by quotes."""

import re
from collections.abc import Sequence

import polars as pl

from fcd.messages.characters import NOT_IN_XML
from fcd.values import formulas
from fcd.values.text import clean_text

_REFERENCE = re.compile(r"&[#\w]*;?")
_BY_NUMBER = re.compile("&#(?:([0-9]{1,7})|x([0-9a-fA-F]{1,6}));")
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}
_LAST_CHARACTER = 0x10FFFF

# What a parser would refuse or change, though it consists of XML's characters.
NOT_IN_ATTRIBUTE = ("<", "\t", "\n", "\r")
NOT_IN_ELEMENT = ("]]>", "\r")


class IrregularError(Exception):
    """The text may be sound, but only a parser can tell."""


def references_in(texts: str, forbidden: tuple[str, ...]) -> dict[str, str]:
    """The character that each reference stands for, if nothing else needs a parser."""
    has_no_character = not texts.isprintable() and NOT_IN_XML.search(texts)
    if has_no_character or any(mark in texts for mark in forbidden):
        raise IrregularError
    return {reference: _character(reference) for reference in set(_REFERENCE.findall(texts))}


def unescaped(text: str) -> str:
    return _REFERENCE.sub(lambda found: _character(found[0]), text) if "&" in text else text


def are_tidy(values: str, each: Sequence[str] | pl.Series) -> bool:
    """Judge unescaped values, joined and one by one."""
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
    """The values unescaped, and whether they are tidy."""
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
