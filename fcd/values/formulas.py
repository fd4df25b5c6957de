"""Values that a spreadsheet would run: they call a function or a program, or open another file."""

from collections.abc import Iterable, Sequence

import polars as pl

from fcd.values.text import FEW_VALUES, cleaned

FORMULA_CHECK = "record.formula"
NOT_FIRST_IF_TIDY = "=@"
"""A clean value that starts with neither needs one comparison to show that it is no formula."""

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
_NEEDED = "(!#"
_QUOTE = "'"


def first_formula(columns: Sequence[pl.Expr], known_tidy: pl.Expr) -> pl.Expr:
    """Give for each record the number of the first column with such a value, or null."""
    return pl.map_batches([known_tidy, *columns], _first_formula, pl.UInt32, is_elementwise=True)


def may_hold_one(text: bytes) -> bool:
    """Tell whether the text has one of the characters that no formula can do without."""
    return any(mark.encode() in text for mark in _NEEDED)


def is_in_clean(columns: Iterable[pl.Series]) -> bool:
    """Tell whether there is one among clean values, of which none starts with `=` or `@`."""
    return any(_are_formulas(texts, are_clean=True) is not None for texts in columns)


def is_held_for_one(findings: pl.Series) -> pl.Series:
    return findings.str.contains(FORMULA_CHECK, literal=True).fill_null(False)


def with_guard(texts: pl.Series, where: pl.Series | bool = True) -> pl.Series:
    """Put a quote before each such value, and before one that only quotes keep from being one."""
    found = _are_formulas(texts, behind_quotes=True)
    return (
        texts
        if found is None
        else (_QUOTE + texts).zip_with(found & where, texts).alias(texts.name)
    )


def without_guard(texts: pl.Series, where: pl.Series | bool = True) -> pl.Series:
    """Take off the quote that `with_guard` has put on."""
    found = _are_formulas(texts, behind_quotes=True) if texts.dtype == pl.String else None
    return texts if found is None else texts.str.strip_prefix(_QUOTE).zip_with(found & where, texts)


def _first_formula(inputs: Sequence[pl.Series]) -> pl.Series:
    known_tidy, *columns = inputs
    first = pl.Series([None], dtype=pl.UInt32).new_from_index(0, len(columns[0]))
    # A few may be stored records, whose mark is older than this check.
    if known_tidy.sum() == len(known_tidy) > FEW_VALUES:
        return first
    for number, texts in reversed(list(enumerate(columns))):
        if (found := _are_formulas(texts)) is not None:
            first = first.scatter(found.arg_true(), number)
    return first


def _are_formulas(
    texts: pl.Series, *, are_clean: bool = False, behind_quotes: bool = False
) -> pl.Series | None:
    """None stands for no such value. Nearly all columns show that without the pattern."""

    def is_formula(text: pl.Expr) -> pl.Expr:
        bare = text.str.strip_chars_start(_QUOTE) if behind_quotes else text
        return cleaned(bare).str.contains(_FORMULA)

    is_repeated = isinstance(texts.dtype, pl.List)
    if not _has_suspect(texts.explode() if is_repeated else texts, are_clean=are_clean):
        return None
    test = pl.first().list.eval(is_formula(pl.element())).list.any() if is_repeated else None
    found = texts.to_frame().select(is_formula(pl.first()) if test is None else test).to_series()
    return found.fill_null(False) if found.any() else None


def _has_suspect(texts: pl.Series, *, are_clean: bool) -> bool:
    if len(texts) <= FEW_VALUES:
        return any(mark in text for text in texts.to_list() if text for mark in _NEEDED)
    if are_clean:
        may_be_one = texts < "."
    else:
        first = texts.cast(pl.Binary).bin.get(0, null_on_oob=True).reinterpret(signed=True)
        # Below the digits are `+`, `-`, quotes, spaces and, as signed bytes, all beyond ASCII.
        may_be_one = (first < ord("0")) | (first == ord("=")) | (first == ord("@"))
    return may_be_one.any() and may_hold_one(
        texts.filter(may_be_one).str.join("").cast(pl.Binary)[0]
    )
