"""Values that a spreadsheet would run: they call a function or a program, or open another file."""

import re
from collections.abc import Sequence

import polars as pl

from fcd.values.text import FEW_VALUES, cleaned

_NAME = r"[^\W\d][\w.]*"
_REACHES_OUT = r"(?i:hyperlink|webservice|import\w+|image|dde|call|register|exec|rtd)"
_PROGRAM = r"""\w['"\s]*\|\s*(?:'[^']*'|[^\s!|]+)\s*!\S"""
_OTHER_FILE = r"""'[^']*[/\\][^']*'[!#]"""
# After `=`, any name before a bracket is a call. Prose also starts with `+`, `-` and `@`, as in
# `- Bolt (steel)`, so there the name must follow an operator and touch its bracket.
_FORMULA = (
    rf"(?s)^(?:[=\uff1d].*{_NAME}\s*\("
    rf"|[=+\-@\uff1d\uff0b\uff0d\uff20](?:(?:.*[=+\-*/^&<>%@(,;:{{)])?\s*{_NAME}\("
    rf"|.*(?:{_REACHES_OUT}\s*\(|{_PROGRAM}|{_OTHER_FILE})))"
)
_NEEDED = "[(!#]"
_QUOTE = "'"


def first_formula(columns: Sequence[pl.Expr]) -> pl.Expr:
    """Give for each record the number of the first column with such a value, or null."""
    return pl.map_batches(list(columns), _first_formula, pl.UInt32, is_elementwise=True)


def with_guard(texts: pl.Series) -> pl.Series:
    """Put a quote before each such value, and before one that only quotes keep from being one."""
    is_formula = _are_formulas(texts, behind_quotes=True)
    return (
        texts
        if is_formula is None
        else (_QUOTE + texts).zip_with(is_formula, texts).alias(texts.name)
    )


def without_guard(texts: pl.Series) -> pl.Series:
    """Take off the quote that `with_guard` has put on."""
    is_formula = _are_formulas(texts, behind_quotes=True)
    return (
        texts if is_formula is None else texts.str.strip_prefix(_QUOTE).zip_with(is_formula, texts)
    )


def _first_formula(columns: Sequence[pl.Series]) -> pl.Series:
    first = pl.Series([None], dtype=pl.UInt32).new_from_index(0, len(columns[0]))
    for number, texts in reversed(list(enumerate(columns))):
        if (is_formula := _are_formulas(texts)) is not None:
            first = first.scatter(is_formula.arg_true(), number)
    return first


def _are_formulas(texts: pl.Series, *, behind_quotes: bool = False) -> pl.Series | None:
    """None stands for no such value. Nearly all columns show that without a pattern."""

    def is_formula(text: pl.Expr) -> pl.Expr:
        bare = text.str.strip_chars_start(_QUOTE) if behind_quotes else text
        return cleaned(bare).str.contains(_FORMULA)

    is_repeated = isinstance(texts.dtype, pl.List)
    values = texts.explode() if is_repeated else texts
    if not _has_suspect(values):
        return None
    test = pl.first().list.eval(is_formula(pl.element())).list.any() if is_repeated else None
    found = texts.to_frame().select(is_formula(pl.first()) if test is None else test).to_series()
    return found.fill_null(False) if found.any() else None


def _has_suspect(texts: pl.Series) -> bool:
    if len(texts) <= FEW_VALUES:
        return any(re.search(_NEEDED, text) for text in texts.to_list() if text)
    first = texts.cast(pl.Binary).bin.get(0, null_on_oob=True)
    # Below the digits are `+`, `-`, quotes and spaces. Beyond ASCII, any may be invisible.
    is_signed = (
        (first.reinterpret(signed=True) < ord("0")) | (first == ord("=")) | (first == ord("@"))
    )
    return is_signed.any() and texts.filter(is_signed).str.contains(_NEEDED).any()
