"""Some rows show by themselves, whatever stands around them, that they are footers or units."""

import re
from collections.abc import Iterable

import polars as pl

from fcd.readers.grid.header import Header
from fcd.readers.grid.row import Row
from fcd.readers.grid.totals import WORDS, is_unit

_ROWS = (
    r"(?:rows?|records?|row\(s\)|record\(s\)|lines?|zeilen?|datensätze|sätze|lignes?|filas?"
    r"|registros?|righe|rijen)"
)
_DONE = (
    "(?:selected|affected|returned|fetched|exported|found|retrieved|processed|in set|ausgewählt"
    "|betroffen|exportiert|sélectionnées?|affectées?|seleccionadas|selezionate)"
)
_PAGE = (
    r"[- ]*(?:page|seite|página|pagina|sida|strona):? ?[0-9]+"
    r"(?: ?(?:of|von|de|di|sur|van|av|z|/) ?[0-9]+)?[- ]*|sep=.?"
)
_SOURCE = "(?:source|quelle|fuente|fonte): .+"
_NO_UNIT = re.compile(r"(?i)[\[(]?[-\u2013]*[\])]?|(?:units?|einheit(?:en)?|unités?|uom):?")
_BESIDE_UNITS = re.compile(r"(?i)\[.{1,20}\]|\(.{1,20}\)|[dmyjt]{2,4}(?:[-./][dmyjt]{2,4}){2}")
_WORD = re.compile(r"""[^\s"']{1,40}""")
# A pattern of more would be slow to build.
_MOST_ROWS, _MOST_WORDS = 12, 60
_LONGEST_FOOTER = 300


def _footer(gaps: str = "") -> str:
    number = f"[0-9][0-9,. {gaps}]*"
    return (
        rf"\({number}{_ROWS}(?: {_DONE})?\)|(?:{number}|no ){_ROWS} {_DONE}\.?(?: \(.*\))?"
        rf"|(?:(?:total|number of|anzahl(?: der)?) {_ROWS}|(?:row|record) ?count)"
        rf"[ :={gaps}]+{number}"
        rf"|{_ROWS}(?: {_DONE})?:[ {gaps}]*{number}|total:? {number}{_ROWS}\.?"
        r"|[-*= ]*end of (?:report|file|list|data|export)[-*=. ]*|```|\\\."
        rf"|(?:completion time|elapsed): [0-9].*|{_SOURCE}|# [a-z].*"
        r"|(?:report )?(?:generated|exported|printed|erstellt|gedruckt)"
        r"(?: on| at| by| am|:).*(?:[0-9][-./][0-9]{1,2}[-./][0-9]|20[0-9]{2}).*"
    )


def _count(gaps: str = "") -> str:
    number = f"([0-9][0-9,. {gaps}]*)"
    return rf"{number}{_ROWS}\.?|(?:trailer|trl|eof|total|count|anzahl|{_ROWS})[ :{gaps}]+{number}"


def doubtful_line_pattern(delimiter: str, header: Header) -> str:
    """Give Polars a pattern that finds each line that may be no record, and few others.

    Rows of units, and totals that have no label, are known by their place instead.
    """
    marks = class_of(delimiter)
    gaps = rf"""{marks}"' \t\f\x1a\xa0\ufeff"""
    gap, cell = f"[{gaps}]", rf"[^{marks}\r\n]"
    lines = [
        rf"(?:{cell}* )?(?:{WORDS})(?:[:{gaps}]|$)|\*",
        rf"(?:{_footer(gaps)}|{_PAGE}|{_count(gaps)}|[-=+|:{gaps}]*[-=][-=+|:{gaps}]*){gap}*$",
    ]
    for cells in [*header.rows, *header.titles.values()][:_MOST_ROWS]:
        if found := _WORD.findall(" ".join(cells))[:_MOST_WORDS]:
            plain = (map(pl.escape_regex, re.split("[0-9]+", word)) for word in found)
            word = f"(?:{'|'.join(dict.fromkeys('[0-9]+'.join(each) for each in plain))})"
            lines.append(rf"{word}(?:{cell}*{gap}+{word}|{gap}*$)")
    return f"(?imR)^{gap}*(?:{'|'.join(lines)})"


def class_of(characters: Iterable[str]) -> str:
    """Spell the characters for use between the brackets of a pattern."""
    return "".join(f"\\U{ord(each):08x}" for each in sorted(set(characters)))


def is_footer(row: Row, margin: int) -> bool:
    """Tell whether the row is a footer. `margin` is the position of the table's first column."""
    first, *others = row.texts
    is_alone = not others or (others == [first + 1] and _is_split(row))
    text = " ".join(row.texts.values())
    may_be = first <= margin and is_alone and len(text) <= _LONGEST_FOOTER
    return may_be and re.fullmatch(_footer(), text, re.I) is not None


def is_source(row: Row) -> bool:
    return re.match(_SOURCE, "".join(row.cells), re.I) is not None


def is_page_line(row: Row) -> bool:
    return row.filled == 1 and re.fullmatch(_PAGE, "".join(row.cells), re.I) is not None


def count_in(row: Row) -> int | None:
    """Give the number in a row such as `30 records` or `TRAILER,30`."""
    match = re.fullmatch(_count(), " ".join(row.texts.values()), re.I)
    digits = re.sub("[^0-9]", "", match[1] or match[2]) if match else ""
    return int(digits) if 0 < len(digits) < 20 else None


def units_in(row: Row) -> list[int]:
    """Give the positions of the units in a row that holds nothing else."""
    units = {at: text for at, text in row.texts.items() if not _NO_UNIT.fullmatch(text)}
    if any(map(str.isdecimal, units.values())):  # as in most records, so no pattern is needed
        return []
    unknown = [text for text in units.values() if not is_unit(text)]
    is_units = len(unknown) < len(units) and all(map(_BESIDE_UNITS.fullmatch, unknown))
    may_be_codes = 0 in units and all(len(text) == 1 for text in units.values())
    return list(units) if is_units and not may_be_codes else []


def _is_split(row: Row) -> bool:
    """Tell whether a delimiter in the footer's number, or before it, has cut the footer in two."""
    first, second = row.texts.values()
    return (first[-1].isdigit() and second[:3].isdigit()) or (first[-1] == ":" and second.isdigit())
