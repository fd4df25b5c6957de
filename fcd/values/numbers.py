"""Numbers are read in their usual spellings, under a decimal point or a decimal comma."""

import re
from functools import partial

import polars as pl

from fcd.values.text import map_where

_SPACE_GROUPS = " \xa0\u202f\u2009'\u2019"
_MINUS = "\\-\u2212"

# `1.234` is the only kind of plain number that a decimal comma reads differently.
MIGHT_BE_GROUPED = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"


def read_numbers(texts: pl.Series, decimal: str | None) -> tuple[pl.Series, pl.Series]:
    """Read each text under a decimal point and a decimal comma, with null where it is no number."""
    if decimal is not None:
        only = _to_float(_plain_spelling(texts, decimal))
        return only, only
    plain = _to_float(texts)
    unsettled = plain.is_null() | texts.str.contains(MIGHT_BE_GROUPED)
    others = pl.select(pl.when(unsettled).then(texts)).to_series()
    with_point = plain.fill_null(_to_float(_plain_spelling(others, ".")))
    return with_point, _to_float(_plain_spelling(others, ","))


def read_integers(texts: pl.Series, decimal: str | None) -> tuple[pl.Series, pl.Series]:
    """Do as `read_numbers`, for whole numbers. They stay exact up to 38 digits."""
    plain = texts.cast(pl.Int128, strict=False)
    others = pl.select(pl.when(plain.is_null()).then(texts)).to_series()
    with_point = _to_integer(_plain_spelling(others, decimal or "."))
    with_comma = _to_integer(_plain_spelling(others, decimal or ","))
    return plain.fill_null(with_point), with_comma


def respell_numbers(texts: pl.Series, decimal: str | None, *, whole: bool = False) -> pl.Series:
    """Write each number with its own digits, without groups, and with this mark or a point.

    Text that the mark does not fit is read under the other. Null stands for no number, and for one
    that would change and has two readings.
    """
    decimals = "" if whole else f"(?:[{decimal or '.'}][0-9]+)?"
    is_plain = texts.str.contains(f"^-?[0-9]+{decimals}$")
    respelt = map_where(texts, ~is_plain, partial(_respelt, decimal=decimal, whole=whole))
    return texts.zip_with(is_plain.fill_null(False), respelt)


def _respelt(texts: pl.Series, decimal: str | None, whole: bool) -> pl.Series:
    with_point, with_comma = (_in_digits(texts, mark, whole=whole) for mark in ".,")
    if decimal is None:
        are_two = with_point != with_comma
        only = with_point.fill_null(with_comma)
        return only.scatter(are_two.arg_true(), None) if are_two.any() else only
    if decimal == ".":
        return with_point.fill_null(with_comma)
    return with_comma.fill_null(with_point).str.replace(".", ",", literal=True)


def _in_digits(texts: pl.Series, decimal: str, *, whole: bool) -> pl.Series:
    digits = _plain_spelling(texts, decimal).str.strip_prefix("+").str.strip_suffix(".")
    if digits.str.contains(r"^-?\.").any():
        digits = digits.str.replace(r"^(-?)\.", "${1}0.")
    return digits.str.extract(r"^(-?[0-9]+)(?:\.0*)?$") if whole else digits


def _grammar(decimal: str) -> str:
    mark = re.escape(decimal)
    separators = ("," if decimal == "." else ".") + _SPACE_GROUPS
    groupings = [f"[1-9][0-9]{{0,2}}(?:[{each}][0-9]{{3}})+" for each in separators]
    if decimal == ".":
        groupings.append("[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")  # lakhs and crores
    grouped = f"(?:{'|'.join(groupings)})(?:{mark}[0-9]+)?"
    ungrouped = f"(?:[0-9]+(?:{mark}[0-9]*)?|{mark}[0-9]+)"
    amount = f"(?:{grouped}|{ungrouped})"
    scientific = f"{ungrouped}[eE][+-]?[0-9]+"
    return f"^(?:[+{_MINUS}]?(?:{amount}|{scientific})|{amount}-|\\({amount}\\))$"


def _plain_spelling(texts: pl.Series, decimal: str) -> pl.Series:
    """Respell the numbers among the texts like `-1234.5`."""
    if texts.null_count() == len(texts):
        return texts
    if texts.str.contains(no_cents := rf"[{decimal}][-\u2013\u2014]{{1,2}}$").any():  # as in 120,-
        texts = texts.str.replace(no_cents, "")
    numbers = pl.select(pl.when(texts.str.contains(_grammar(decimal))).then(texts)).to_series()
    separators = ("," if decimal == "." else ".") + _SPACE_GROUPS
    respelling = {**dict.fromkeys(separators + ")", ""), decimal: ".", "\u2212": "-", "(": "-"}
    respelt = numbers.str.replace_many(respelling)
    sign_first = "-" + respelt.str.strip_suffix("-")
    return pl.select(pl.when(respelt.str.ends_with("-")).then(sign_first).otherwise(respelt))[:, 0]


def _to_float(texts: pl.Series) -> pl.Series:
    numbers = texts.cast(pl.Float64, strict=False)
    return pl.select(pl.when(numbers.is_finite()).then(numbers)).to_series()


def _to_integer(texts: pl.Series) -> pl.Series:
    return texts.str.replace(r"\.0*$", "").cast(pl.Int128, strict=False)
