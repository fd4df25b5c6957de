"""A text is brought to a pattern by its case, spaces and separators alone."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import polars as pl

from fcd.values.patterns import compile_pattern
from fcd.values.text import map_where

_SEPARATORS = r"[\s._/\-]"
_ATOM = re.compile(
    r"(?P<atom>\[(?:\\.|[^]\\])+\]|\\[pP]\{[^}]*\}|\\.|[^][()|{}*+?\\])"
    r"(?P<times>\{[0-9]+(?:,[0-9]*)?\}|[*+?])?"
)
_LITERAL_SEPARATORS = {" ": " ", "-": "-", "/": "/", "_": "_", r"\.": ".", r"\-": "-", r"\/": "/"}
_VARIES = re.compile(r"[*+?]|\{[0-9]*,")
_NO_OPERATORS = re.compile(r"\[(?:\\.|[^]\\])+\]|\\.|\(\?")
# Without their marks these would be other numbers: -5, 1.5, and where any length fits, 12-14.
_SIGNED_OR_DECIMAL = r"^[-.,][0-9]|[0-9]-$|^[^0-9]*[0-9]+[.,][0-9]+[^0-9]*$"
_TWO_NUMBERS = r"^[^0-9]*[0-9]+[^0-9]+[0-9]+[^0-9]*$"


def respelt_to_fit(
    texts: pl.Series, fits: Callable[[pl.Series], pl.Series], pattern: str | None
) -> pl.Series:
    """Give the least changed spelling that fits, and null if there is none or more than one."""
    found, places = texts.clear(len(texts)), pl.int_range(len(texts), eager=True)
    in_any_case = "" if pattern is None else compile_pattern(pattern, ignore_case=True)
    for spacing in (None, *_spacings(pattern)):
        spaced = texts if spacing is None else _where((changed := spacing(texts)) != texts, changed)
        is_open = ~spaced.str.contains(in_any_case).fill_null(False)
        if not is_open.all():
            fitting, is_decided = _in_one_case(spaced.filter(~is_open), fits)
            found.scatter(places.filter(~is_open), fitting)
            is_open.scatter((~is_open).arg_true(), ~is_decided)
        if spacing is None:  # other spaces help only a text that has some, or that needs some
            is_open &= texts.str.contains(_SEPARATORS) | bool(pattern and _layout(pattern))
        places, texts = places.filter(is_open), texts.filter(is_open)
        if places.is_empty():
            break
    return found


def _in_one_case(
    texts: pl.Series, fits: Callable[[pl.Series], pl.Series]
) -> tuple[pl.Series, pl.Series]:
    """Give each text if it fits, or else the only case in which it does; and whether any does."""
    if (is_right := fits(texts)).all():
        return texts, is_right
    cases = (texts.str.to_uppercase(), texts.str.to_lowercase(), texts.str.to_titlecase())
    fitting = [_where(fits(each), each) for each in cases]
    first, last = pl.select(a=pl.min_horizontal(fitting), b=pl.max_horizontal(fitting))
    return texts.zip_with(is_right, _where(first == last, first)), is_right | first.is_not_null()


def _spacings(pattern: str | None) -> Iterator[Callable[[pl.Series], pl.Series]]:
    """Yield ways to set spaces and separators, the smallest change first."""
    yield from (_single_spaces, _closed_up)
    if pattern is not None:
        is_fixed = not _VARIES.search(_NO_OPERATORS.sub("", pattern))
        yield from (partial(_without, each, is_fixed) for each in (r"\s", _SEPARATORS))
        if layout := _layout(pattern):
            yield partial(_regrouped, *layout)


def _single_spaces(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(r"\s\s+|[^\S ]", " ")


def _closed_up(texts: pl.Series) -> pl.Series:
    """Take out the spaces beside a separator, which part nothing further."""
    has_some = texts.str.contains(r"\s[._/@#:\-]|[._/@#:\-]\s")  # a group is slow to replace
    return map_where(texts, has_some, lambda t: t.str.replace_all(r"\s*([._/@#:\-])\s*", "$1"))


def _without(separators: str, is_fixed: bool, texts: pl.Series) -> pl.Series:
    """Take the separators out of codes. Where any length fits, words and pairs of numbers stay."""
    is_code = ~texts.str.contains(_SIGNED_OR_DECIMAL)
    if not is_fixed:
        is_code &= texts.str.contains("[0-9]") & ~texts.str.contains(_TWO_NUMBERS)
    return _where(is_code, texts.str.replace_all(separators, ""))


@lru_cache(256)
def _layout(pattern: str) -> tuple[str, str] | None:
    """For a pattern of groups between fixed separators, give how to find and how to write them."""
    body = pattern.removeprefix("^").removesuffix("$")
    atoms = list(_ATOM.finditer(body))
    if "".join(atom[0] for atom in atoms) != body:
        return None
    groups, written, varying = [""], "${1}", 0
    for atom in atoms:
        if (separator := _LITERAL_SEPARATORS.get(atom[0])) is not None:
            groups.append("")
            written += f"{separator}${{{len(groups)}}}"
        else:
            groups[-1] += atom[0]
            varying += bool(_VARIES.match(atom["times"] or ""))
    if len(groups) < 2 or not all(groups):
        return None
    # Where a group varies in length, only a separator shows where it ends.
    between = _SEPARATORS + ("+" if varying else "*")
    if (
        varying
        and len(groups) == 2
        and not re.search("[A-Za-z]", "".join(groups).replace("\\d", ""))
    ):
        between = r"\s+"  # 1/2 is not 1-2
    if written == "${1}.${2}":  # 1250 is not 12.50
        return None
    return compile_pattern(between.join(f"({each})" for each in groups), ignore_case=True), written


def _regrouped(layout: str, written: str, texts: pl.Series) -> pl.Series:
    is_code = texts.str.contains(layout) & ~texts.str.contains(_SIGNED_OR_DECIMAL)
    return map_where(texts, is_code, lambda codes: codes.str.replace(layout, written))


def _where(condition: pl.Series, texts: pl.Series) -> pl.Series:
    return texts.zip_with(condition.fill_null(False), texts.clear(1))
