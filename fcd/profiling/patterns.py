"""Values have shapes, and a column of codes gets a pattern.

A code is words between punctuation, and a word is runs of capitals, small letters or digits.
Whatever enough values do is allowed, so only what is scattered stands out.
"""

import re

import polars as pl

from fcd.profiling.counts import MOST, SuggestedCheck, ValueCounts
from fcd.values.patterns import compile_pattern

_FEWEST_VALUES = 10
_LONGEST_CODE = 48
_LONGEST_SHAPE = 16
_LONGEST_READ = 4 * _LONGEST_SHAPE
_MOST_LAYOUTS = 3
_MOST_WORDS = 8
_ALLOWED = 0.04
"""A layout, a kind of character or a length with this share is no mistake."""
_ONE_LENGTH = 0.97
_SEVERAL_LAYOUTS_COVER = 0.98

_WORD = "[0-9A-Za-z]+"
_CLASSES = {"A": "A-Z", "a": "a-z", "9": "0-9"}


def shapes_of(texts: pl.Series) -> pl.Series:
    """Give each text's shape: `AA-999`. In prose and long values, runs are cut: `Aa+ Aa+`."""
    shapes = texts.str.head(_LONGEST_READ).str.replace_all(r"[\p{L}\p{M}--\p{Lu}]", "a")
    shapes = shapes.str.replace_all(r"\p{Lu}", "A").str.replace_all("[0-9]", "9")
    short = shapes.str.replace_all("aa+", "a+").str.replace_all("AA+", "A+")
    short = short.str.replace_all("99+", "9+")
    is_prose = shapes.str.contains("aaaa|^[^9]*Aaa[^9]*$")
    shapes = short.zip_with(is_prose | (shapes.str.len_chars() > _LONGEST_SHAPE), shapes)
    is_cut = (shapes.str.len_chars() > _LONGEST_SHAPE) | (texts.str.len_chars() > _LONGEST_READ)
    return (shapes.str.head(_LONGEST_SHAPE) + "…").zip_with(is_cut, shapes)


def suggest_pattern(counts: ValueCounts) -> SuggestedCheck | None:
    if counts.total < _FEWEST_VALUES or not _looks_like_codes(counts):
        return None
    layouts = counts.values.str.replace_all(_WORD, "w")
    usual = _allowed(counts.by(layouts))
    if not 0 < len(usual) <= _MOST_LAYOUTS:
        return None
    if counts.where(layouts == usual[-1]).total < _FEWEST_VALUES / 2:
        return None
    alternatives = []
    for layout in usual:
        if (pattern := _of_layout(layout, counts.where(layouts == layout))) is None:
            return None
        alternatives.append(pattern)
    pattern = "|".join(alternatives)
    fits = counts.values.str.contains(compile_pattern(pattern))
    if fits.sum() < _FEWEST_VALUES:
        return None  # so few are categories, of which a rare one may look quite different
    # Where there are several layouts, there are usually rarer ones too.
    least = MOST if len(usual) == 1 else _SEVERAL_LAYOUTS_COVER
    return SuggestedCheck({"pattern": pattern}, fits) if counts.mostly(fits, least) else None


def _looks_like_codes(counts: ValueCounts) -> bool:
    lengths = counts.values.str.len_chars()
    if counts.share(lengths <= _LONGEST_CODE) < MOST:
        return False
    has_digits = counts.share(counts.values.str.contains("[0-9]")) >= MOST
    is_one_word = counts.share(counts.values.str.contains("^[0-9A-Z_-]+$|^[0-9a-z_-]+$")) >= MOST
    return has_digits or (is_one_word and len(counts) >= _FEWEST_VALUES and _has_one_length(counts))


def _has_one_length(counts: ValueCounts) -> bool:
    return bool(counts.by(counts.values.str.len_chars()).counts[0] >= MOST * counts.total)


def _allowed(features: ValueCounts) -> list[str]:
    least = max(_ALLOWED * features.total, 2)
    return features.values.filter(features.counts >= least).to_list()


def _of_layout(layout: str, counts: ValueCounts) -> str | None:
    marks = layout.split("w")
    if len(marks) > _MOST_WORDS + 1 or not layout.isprintable():
        return None
    if any(character.isalnum() for character in "".join(marks)):
        return None  # the letters of another alphabet
    words = counts.values.str.extract_all(_WORD)
    pattern = literal(marks[0])
    for position, mark in enumerate(marks[1:]):
        word = _of_word(counts.by(words.list.get(position)))
        if " " in layout and re.search(r"[a-z]\]\+|\[A-Z\]\+", word):
            return None  # a name or an address
        pattern += word + literal(mark)
    return pattern


def _of_word(words: ValueCounts) -> str:
    orders = words.values
    for symbol, members in _CLASSES.items():
        orders = orders.str.replace_all(f"[{members}]+", symbol)
    usual = _allowed(words.by(orders))
    if len(usual) != 1 or words.share(orders == usual[0]) < MOST:
        found = [each for each in _CLASSES.values() if _has_enough(words, each)]
        return f"[{''.join(found)}]{_repetition(words)}"
    regular = words.where(orders == usual[0])
    runs = regular.values.str.extract_all("[A-Z]+|[a-z]+|[0-9]+")
    return "".join(
        _of_run(symbol, regular.by(runs.list.get(position)))
        for position, symbol in enumerate(usual[0])
    )


def _has_enough(words: ValueCounts, members: str) -> bool:
    return words.share(words.values.str.contains(f"[{members}]")) >= _ALLOWED


def _of_run(symbol: str, runs: ValueCounts) -> str:
    if symbol == "9":
        return rf"\d{_repetition(runs)}"
    # One prefix or unit; a second one that is rare but established rules it out.
    usual = str(runs.values[0])
    is_fixed = len(runs) == 1 or (len(usual) > 3 and runs.mostly(runs.values == usual, _ONE_LENGTH))
    if is_fixed and runs.total >= _FEWEST_VALUES:
        return usual
    return f"[{_CLASSES[symbol]}]{_repetition(runs)}"


def _repetition(runs: ValueCounts) -> str:
    lengths = runs.by(runs.values.str.len_bytes())
    usual = lengths.values[0]
    if lengths.counts[0] < _ONE_LENGTH * lengths.total:
        return "+"
    # Short numbers grow: 99% of the shares have two digits, and 100% is no mistake.
    is_number = runs.values.str.contains("^[1-9][0-9]*$|^0$").all()
    if is_number and usual < 4 and len(lengths) > 1:
        return "+"
    return "" if usual == 1 else f"{{{usual}}}"


def literal(text: str) -> str:
    return re.sub(r"([\\.+*?()|\[\]{}^$])", r"\\\1", text)
