"""A formula is a value that makes a spreadsheet call a function or program, or open a file."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product

import polars as pl

from fcd.values.spreadsheets import guarded_inside, unguarded_inside
from fcd.values.stacking import MANY_COLUMNS, PLACE, TEXT, by_record, stacked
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
_CALL = (
    rf"(?:(?:.*[=+\-*/^&<>%@(,;:{{)])?\s*{_NAME}\("
    rf"|.*(?:{_REACHES_OUT}\s*\(|{_PROGRAM}|{_OTHER_FILE}))"
)
_FORMULA = rf"(?s)^(?:[=\uff1d].*{_NAME}\s*\(|[=+\-@\uff1d\uff0b\uff0d\uff20]{_CALL})"
# Lines of prose often start with a bullet, so there only what reaches out of the sheet counts.
_LINE = (
    rf"[+\-@](?:(?:[^\r\n]*[=+\-*/^&<>%@(,;:{{)])? *{_REACHES_OUT}\s*\("
    rf"|[^\r\n]*(?:{_PROGRAM}|{_OTHER_FILE}))"
)
# A spreadsheet that splits at semicolons or tabs starts a cell or a row inside a value.
_INNER = rf"""(?s)(?:[;\t]"?(?:=\s*{_NAME}\s*\(|[=+\-@]{_CALL})|[\r\n](?:={_CALL}|{_LINE}))"""
_INNER_STARTS = [
    *map("".join, product("\r\n", "=+-@")),
    *map("".join, product(";\t", ("", '"', '""'), "=+-@")),
]
_NEEDED = "(!#"
_QUOTE = "'"


def first_formula(columns: Sequence[pl.Expr], known_tidy: pl.Expr) -> pl.Expr:
    """Give for each record the number of the first column with such a value, or null."""
    return pl.map_batches([known_tidy, *columns], _first_formula, pl.UInt32, is_elementwise=True)


def may_hold_one(text: bytes) -> bool:
    """Tell whether the text has one of the characters that no formula can do without."""
    return any(mark.encode() in text for mark in _NEEDED)


def may_hide_one(text: bytes, delimiter: str = "") -> bool:
    """Tell whether a clean value in the text may have a formula after its start."""
    outside = "" if b'"' in text else delimiter
    marks = {mark for mark in ";\t" if mark != outside and mark.encode() in text}
    marks |= set() if outside else {"\r", "\n"}
    starts = [each for each in _INNER_STARTS if each[0] in marks]
    return bool(starts and pl.Series([text]).cast(pl.String).str.contains_any(starts).item())


def is_in_clean(columns: Iterable[pl.Series], *, may_hide: bool) -> bool:
    """Tell whether there is a formula among clean values, of which none starts with `=` or `@`."""
    return any(
        _at_start(texts, are_clean=True) is not None
        or (may_hide and _inside(texts, _joined(texts)) is not None)
        for texts in columns
    )


def is_held_for_one(findings: pl.Series) -> pl.Series:
    return findings.str.contains(FORMULA_CHECK, literal=True).fill_null(False)


def with_guard(texts: pl.Series, where: pl.Series | bool = True) -> pl.Series:
    """Put a quote before each such value, and before one that only quotes keep from being one."""
    found = _at_start(texts, behind_quotes=True)
    if found is not None:
        texts = (_QUOTE + texts).zip_with(found & where, texts).alias(texts.name)
    return _changed(texts, guarded_inside, where)


def without_guard(texts: pl.Series, where: pl.Series | bool = True) -> pl.Series:
    """Take off the quotes that `with_guard` has put on."""
    if texts.dtype != pl.String:
        return texts
    texts = _changed(texts, unguarded_inside, where)
    found = _at_start(texts, behind_quotes=True)
    return texts if found is None else texts.str.strip_prefix(_QUOTE).zip_with(found & where, texts)


def _changed(
    texts: pl.Series, change: Callable[[pl.Expr], pl.Expr], where: pl.Series | bool
) -> pl.Series:
    if not texts.str.contains_any(list(";\t\r\n")).any():
        return texts
    changed = pl.when(pl.lit(where)).then(change(pl.first())).otherwise(pl.first())
    return texts.to_frame().select(changed.alias(texts.name)).to_series()


def _first_formula(inputs: Sequence[pl.Series]) -> pl.Series:
    known_tidy, *columns = inputs
    first = pl.Series([None], dtype=pl.UInt32).new_from_index(0, len(columns[0]))
    # A few may be stored records, whose mark is older than this check.
    if known_tidy.sum() == len(known_tidy) > FEW_VALUES:
        return first
    if len(columns) >= MANY_COLUMNS:
        cells = stacked(columns)
        if (found := _are_formulas(cells[TEXT])) is None:
            return first
        return by_record(cells.filter(found), pl.col(PLACE).min(), len(first))
    for number, texts in reversed(list(enumerate(columns))):
        if (found := _are_formulas(texts)) is not None:
            first = first.scatter(found.arg_true(), number)
    return first


def _are_formulas(texts: pl.Series) -> pl.Series | None:
    """Mark the formulas, or give None if there is none. Most columns show that without patterns."""
    if not may_hold_one(joined := _joined(texts)):
        return None
    at_start, inside = _at_start(texts), _inside(texts, joined)
    return inside if at_start is None else at_start if inside is None else at_start | inside


def _joined(texts: pl.Series) -> bytes:
    values = texts.explode() if isinstance(texts.dtype, pl.List) else texts
    if len(values) <= FEW_VALUES:
        return "".join(filter(None, values.to_list())).encode()
    joined: bytes = values.str.join("").cast(pl.Binary)[0]
    return joined


def _inside(texts: pl.Series, joined: bytes) -> pl.Series | None:
    may_be = may_hold_one(joined) and any(mark in joined for mark in b";\t\r\n")
    return _where(texts, lambda text: cleaned(text).str.contains(_INNER)) if may_be else None


def _at_start(
    texts: pl.Series, *, are_clean: bool = False, behind_quotes: bool = False
) -> pl.Series | None:
    def is_formula(text: pl.Expr) -> pl.Expr:
        bare = text.str.strip_chars_start(_QUOTE) if behind_quotes else text
        return cleaned(bare).str.contains(_FORMULA)

    is_repeated = isinstance(texts.dtype, pl.List)
    if not _has_suspect(texts.explode() if is_repeated else texts, are_clean=are_clean):
        return None
    return _where(texts, is_formula)


def _where(texts: pl.Series, is_formula: Callable[[pl.Expr], pl.Expr]) -> pl.Series | None:
    is_repeated = isinstance(texts.dtype, pl.List)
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
