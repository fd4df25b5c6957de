"""Tells a total from a record. A firm may be called Total, so a label alone seldom decides."""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from fcd.readers.grid.row import Row
from fcd.readers.grid.units import is_unit

_SURE_WORDS = (
    r"(?:grand|sub|sous|page|running)[- ]?tota(?:l|ls|le|al|ux)|total g[eé]n[eé]ral|total geral"
    r"|totale (?:complessivo|generale|parziale)|(?:gesamt|zwischen|end)(?:summe|ergebnis|total)"
    r"|eindtotaal|delsumma|totalsumma|genel toplam|ara toplam|общий итог|小計|小计|総計|总计"
)
WORDS = (
    r"totals?|totale|totali|totaal|totalt|totaux|sum|summe|summa|suma|somme|somma|soma|gesamt"
    r"|insgesamt|ergebnis|i alt|yhteensä|razem|ogółem|celkem|spolu|összesen|toplam|итого|всего"
    rf"|σύνολο|合計|合计|합계|{_SURE_WORDS}"
)
"""The label of a total begins or ends with one of these, in any case."""

_SURE = re.compile(rf"(?:{_SURE_WORDS}) ?:?|(?:{WORDS}) ?:", re.IGNORECASE)
_BARE = re.compile(rf"{WORDS}|\*+", re.IGNORECASE)
_QUALIFIED = re.compile(rf"(?:{WORDS}|\*+)[ :].*|.* (?:{WORDS}):?", re.IGNORECASE)
_FIGURE = re.compile(
    r"[-+\u2212(]?(?:[$€£¥] ?|[A-Z]{3} )?-?[0-9][0-9.,'\u2019 \xa0\u202f]*(?:[$€£¥%]|[A-Z]{3}|kg)?[-)]?"
)
_DIGIT = re.compile("[0-9]")
_DECIMAL_MARKS = ".,"
_GROUPS_KEPT = 1000
_ROUNDING = 0.011

Sums = Mapping[tuple[int, str], float]
"""A figure for each column and decimal mark."""


def is_figure(text: str) -> bool:
    return _FIGURE.fullmatch(text) is not None


def figures_in(batch: pl.DataFrame, positions: Sequence[int]) -> Iterator[pl.Series]:
    """Read the columns as numbers, once with each decimal mark. Other text counts as 0."""
    for position, mark in keys_of(positions):
        text = batch[f"c{position}"]
        size = text.str.replace_all(f"[^0-9{mark}]", "").str.replace(",", ".", literal=True)
        sign = 1 - 2 * text.str.contains("[-\u2212(]").cast(pl.Int8)
        yield (size.cast(pl.Float64, strict=False) * sign).fill_null(0)


def keys_of(positions: Sequence[int]) -> list[tuple[int, str]]:
    return [(position, mark) for position in positions for mark in _DECIMAL_MARKS]


def is_sure_total(row: Row) -> bool:
    """Nothing is called `Subtotal` or `Total:`, so the figures need not add up."""
    label, *others = row.texts.values()
    are_figures = all(is_figure(text) or is_unit(text) for text in others)
    return are_figures and any(map(is_figure, others)) and _SURE.fullmatch(label) is not None


def may_be_total(row: Row) -> bool:
    """Tell whether the row is worth the adding up of its columns."""
    label, *others = row.texts.values()
    if label.startswith("*"):
        return bool(_BARE.fullmatch(label) or _QUALIFIED.fullmatch(label)) and any(
            map(is_figure, others)
        )
    is_labelled = _BARE.fullmatch(label) or _QUALIFIED.fullmatch(label)
    if not is_labelled and 0 in row.texts:
        return False
    rest = others if is_labelled else [label, *others]
    follow_figures = all(
        is_figure(text) or (is_unit(text) and is_figure(before))
        for before, text in zip(["", *rest], rest, strict=False)
    )
    return bool(rest) and follow_figures


@dataclass(frozen=True)
class Position:
    """What the records above a row add up to."""

    records: int
    sums: Sums


class Totals:
    """Judges the rows that may be totals, from the top down."""

    def __init__(self, first_records: Sequence[Row]) -> None:
        self._first_records = first_records
        self._group_starts: deque[Position] = deque(maxlen=_GROUPS_KEPT)

    def start_group(self, position: Position) -> None:
        self._group_starts.appendleft(position)

    def is_total(self, row: Row, own: Sums, above: Position, last: Row, *, ends: bool) -> bool:
        """`last` is the record above the row, and `ends` says that none follows it."""
        at, label = next(iter(row.texts.items()))
        has_gap = any(position not in row.texts for position in last.texts)
        if is_figure(label):
            return ends and has_gap and self._adds_up(row, own, above, fewest=2)
        if label.startswith("*"):
            # SAP repeats what the rows of the group have in common.
            words = {n: text for n, text in row.texts.items() if n != at and not is_figure(text)}
            if any(last.texts.get(n) != text and not is_unit(text) for n, text in words.items()):
                return False
        is_bare = _BARE.fullmatch(label) is not None
        if not has_gap:
            has_words = not all(map(is_figure, list(row.texts.values())[1:]))
            names_group = any(text in label.split() for text in last.texts.values())
            is_placed = (ends and is_bare) or names_group or label.startswith("*")
            return is_placed and not has_words and self._adds_up(row, own, above, fewest=2)
        if ends and is_bare and label[0] != "*" and self._holds_codes(at):
            return True
        return self._adds_up(row, own, above, fewest=1)

    def _holds_codes(self, position: int) -> bool:
        """Tell whether a word would be out of place in the column."""
        texts = [row.texts.get(position, "") for row in self._first_records]
        return len(texts) > 1 and all(map(_DIGIT.search, texts))

    def _adds_up(self, row: Row, own: Sums, above: Position, fewest: int) -> bool:
        """Tell whether a figure is the sum of its column, from the top or from an earlier total."""
        figures = {
            key: value
            for key, value in own.items()
            if value and is_figure(row.texts.get(key[0], ""))
        }
        return any(
            abs(above.sums[key] - start.sums.get(key, 0) - value)
            <= _ROUNDING + abs(above.sums[key]) * 1e-11
            for start in (*self._group_starts, Position(0, {}))
            if above.records - start.records >= fewest
            for key, value in figures.items()
        )
