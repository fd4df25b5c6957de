"""A text is brought to a pattern by its case, spaces and separators alone."""

import re
from collections.abc import Callable, Iterator

import polars as pl

from fcd.values.patterns import compile_pattern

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
    found = pl.Series(texts.name, [None], pl.String).new_from_index(0, len(texts))
    places = pl.int_range(len(texts), eager=True)
    for change in _changes(pattern):
        fitting = [_where(fits(each), each) for each in change(texts.gather(places))]
        first, last = (
            pl.select(pick(fitting)).to_series() for pick in (pl.min_horizontal, pl.max_horizontal)
        )
        found = found.scatter(places, _where(first == last, first))
        if (places := places.filter(first.is_null())).is_empty():
            break
    return found


def _changes(pattern: str | None) -> Iterator[Callable[[pl.Series], list[pl.Series]]]:
    """Yield ways to respell, the smallest first. The spellings of one way are equally good."""
    yield _in_each_case
    spacings: list[Callable[[pl.Series], pl.Series]] = [_single_spaces, _closed_up]
    if pattern is not None:
        is_fixed = not _VARIES.search(_NO_OPERATORS.sub("", pattern))
        spacings += [lambda texts: _without(r"\s", texts, is_fixed)]
        spacings += [lambda texts: _without(_SEPARATORS, texts, is_fixed)]
        if layout := _layout(pattern):
            spacings.append(lambda texts: _regrouped(texts, *layout))
    for spacing in spacings:
        yield lambda texts, spaced=spacing: [spaced(texts)]  # type: ignore[misc]
        yield lambda texts, spaced=spacing: _in_each_case(spaced(texts))  # type: ignore[misc]


def _in_each_case(texts: pl.Series) -> list[pl.Series]:
    return [texts.str.to_uppercase(), texts.str.to_lowercase(), texts.str.to_titlecase()]


def _single_spaces(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(r"\s+", " ")


def _closed_up(texts: pl.Series) -> pl.Series:
    """Take out the spaces beside a separator, which part nothing further."""
    return texts.str.replace_all(r"\s*([._/@#:\-])\s*", "$1")


def _without(separators: str, texts: pl.Series, is_fixed: bool) -> pl.Series:
    """Take the separators out of codes. Where any length fits, words and pairs of numbers stay."""
    is_code = ~texts.str.contains(_SIGNED_OR_DECIMAL)
    if not is_fixed:
        is_code &= texts.str.contains("[0-9]") & ~texts.str.contains(_TWO_NUMBERS)
    return _where(is_code, texts.str.replace_all(separators, ""))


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
    if written == "${1}.${2}":  # 1250 is not 12.50
        return None
    return compile_pattern(between.join(f"({each})" for each in groups), ignore_case=True), written


def _regrouped(texts: pl.Series, layout: str, written: str) -> pl.Series:
    return _where(~texts.str.contains(_SIGNED_OR_DECIMAL), texts.str.replace(layout, written))


def _where(condition: pl.Series, texts: pl.Series) -> pl.Series:
    return pl.select(pl.when(condition).then(texts)).to_series()
