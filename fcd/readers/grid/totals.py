"""Totals are told from records. A firm may be called Total, so a label alone seldom decides."""

import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from fcd.readers.grid.row import Row
from fcd.tables.skipped import SkipReason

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

# These are compiled on use, since that takes longer than reading a small file.
_SURE = rf"(?i)(?:{_SURE_WORDS}) ?:?|(?:{WORDS}) ?:"
_BARE = rf"(?i){WORDS}|\*+"
_QUALIFIED = rf"(?i)(?:{WORDS}|\*+)[ :].*|.* (?:{WORDS}):?"
_FIGURE = re.compile(
    r"[-+\u2212(]?(?:[$€£¥] ?|[A-Z]{3} )?-?[0-9][0-9.,'\u2019 \xa0\u202f]*"
    r"(?:[$€£¥%]|[A-Z]{3}|kg)?[-)]?"
)
_FILLER = re.compile(r"-+|[0-9]+ (?:items|rows|records|lines|Positionen|Zeilen)")
_DIGIT = re.compile("[0-9]")
_DECIMAL_MARKS = ".,"
_GROUPS_KEPT = 1000
_ROUNDING = 0.011

_Sums = Sequence[float]
"""There is a figure for each column that is added up, with each decimal mark."""

_MEASURES = (
    r"[kmµμcd]?(?:g|m|l)[23²³]?|t|to|lbs?|oz|in|inch|ft|yd|gal|ha|qm|cbm|[kM]?(?:W|Wh|V|A|N|Pa|Hz)"
    r"|m?Ah|mA|Nm|m?bar|psi|rpm|dB|°[CF]?|K|%|‰|ppm|m?s|sec|min|h|hrs?|d|[KMGT]B"
    r"|pcs?|pce|ea|pieces?|units?|stk?|stück|hours?|days?|weeks?|months?|years?|tage?|jahre?"
    r"|(?:kilo|milli|centi|zenti)?(?:gram(?:me?)?|met(?:er|re)|lit(?:er|re))s?|tonnes?|percent"
)
_CURRENCIES = (
    "[$€£¥]|[kT]?(?:EUR|USD)|Euro|GBP|CHF|JPY|CNY|SEK|NOK|DKK|PLN|CZK|HUF|RON|TRY|CAD|AUD|NZD|INR"
    "|BRL|MXN|ZAR|SGD|HKD|KRW|AED|SAR|RUB"
)
_ONE = rf"(?:{_MEASURES}|{_CURRENCIES})\.?"
_UNIT = rf"(?:in )?(?!n/a)(?:{_ONE}|1(?=/))(?: ?/ ?(?:100 ?)?{_ONE})?"
_WRITTEN = rf"(?i)[\[(]? ?{_UNIT} ?[\])]?"


def is_unit(text: str) -> bool:
    return re.fullmatch(_WRITTEN, text) is not None


def has_label(row: Row) -> bool:
    label = next(iter(row.texts.values()))
    return bool(re.fullmatch(_BARE, label) or re.fullmatch(_QUALIFIED, label))


def is_sure_total(row: Row, columns: Collection[int]) -> bool:
    """Tell whether a row is a total even if its figures do not add up.

    That is one with empty cells, and a label such as `Subtotal` or stars left of all `columns`.
    """
    (position, label), *cells = row.texts.items()
    others = [text for _, text in cells]
    if all(column in row.texts for column in columns):
        return False
    if position < min(columns) and not label.strip("*"):
        return any(map(_is_figure, others))
    return re.fullmatch(_SURE, label) is not None and _are_amounts(others)


def may_be_total(row: Row, margin: int) -> bool:
    """Tell whether the row is worth the adding up of its columns."""
    label, *others = row.texts.values()
    if not has_label(row):
        return min(row.texts) > margin and _are_amounts([label, *others])
    return any(map(_is_figure, others)) if label.startswith("*") else _are_amounts(others)


def _is_figure(text: str) -> bool:
    return _FIGURE.fullmatch(text) is not None


def _are_amounts(texts: Sequence[str]) -> bool:
    """Tell whether these are figures, perhaps with their units."""
    return any(map(_is_figure, texts)) and all(
        _is_figure(text)
        or _FILLER.fullmatch(text)
        or re.fullmatch(_CURRENCIES, text)
        or (is_unit(text) and _is_figure(before))
        for before, text in zip(["", *texts], texts, strict=False)
    )


@dataclass(frozen=True)
class _SumsAbove:
    """The sums are what the records above a row add up to."""

    records: int
    sums: _Sums


class TotalsFinder:
    """The finder walks down the doubtful and the skipped rows, and keeps the records' sums."""

    def __init__(self, first_records: Sequence[Row], doubtful: Iterable[Row], width: int) -> None:
        self._first_records = first_records
        columns = {at for row in doubtful for at, text in row.texts.items() if _is_figure(text)}
        self._readings = [(at, mark) for at in columns if at < width for mark in _DECIMAL_MARKS]
        zeros = [0.0] * len(self._readings)
        self._top = self._above = self._left_out = _SumsAbove(0, zeros)
        self._carried: _Sums = zeros
        self._own: _Sums = zeros
        self._group_starts: deque[_SumsAbove] = deque(maxlen=_GROUPS_KEPT)
        self._last = Row([])
        self._index, self._was_left_out, self._has_totals = -1, False, False

    def add_up(self, batch: pl.DataFrame, places: pl.Series) -> Iterator[tuple[_Sums, _Sums]]:
        """Take in the next batch. Give each place's figures, and the sums down to it."""
        columns = [_figures(batch[f"c{position}"], mark) for position, mark in self._readings]
        pairs = list(zip(columns, self._carried, strict=True))
        own = [column.gather(places).to_list() for column in columns]
        sums = [(column.cum_sum().gather(places) + so_far).to_list() for column, so_far in pairs]
        self._carried = [so_far + float(column.sum()) for column, so_far in pairs]
        return (([e[n] for e in own], [e[n] for e in sums]) for n in range(len(places)))

    def go_to(self, index: int, above: Row, own: _Sums, sums: _Sums) -> None:
        if not (self._was_left_out and index == self._index + 1):
            self._last = above
        self._index, self._own, self._was_left_out = index, own, False
        left_out = self._left_out
        of_records = [a - b - c for a, b, c in zip(sums, own, left_out.sums, strict=True)]
        self._above = _SumsAbove(index - left_out.records, of_records)

    def leave_out(self, kind: SkipReason) -> None:
        """Note that the present row is no record."""
        sums = [a + b for a, b in zip(self._left_out.sums, self._own, strict=True)]
        self._left_out, self._was_left_out = _SumsAbove(self._left_out.records + 1, sums), True
        self._has_totals |= kind is SkipReason.TOTAL
        if kind in (SkipReason.TOTAL, SkipReason.HEADER):
            self._group_starts.appendleft(self._above)

    def is_total(self, row: Row, *, ends: bool) -> bool:
        """Judge the present row. `ends` says that no record follows it."""
        (at, label), *others = row.texts.items()
        last = self._last.texts
        has_gap = any(position not in row.texts for position in last)
        words = [
            (n, text) for n, text in others if not (_is_figure(text) or _FILLER.fullmatch(text))
        ]
        if not has_label(row):
            return has_gap and self._adds_up(row, fewest=2)
        # Behind its stars, SAP repeats what the rows of the group have in common.
        if any(last.get(n) != text and not is_unit(text) for n, text in words):
            return False
        is_last = ends and re.fullmatch(_BARE, label) is not None
        is_sure, has_stars = re.fullmatch(_SURE, label) is not None, label[0] == "*"
        is_out_of_place = self._holds_codes(at, fewest=2) and not has_stars
        if is_out_of_place and (is_sure or (is_last and has_gap)):
            return True
        names_group = any(f" {text} " in f" {label.rstrip(':')} " for text in last.values())
        is_marked = is_sure or has_stars or names_group
        if not has_gap:
            return (is_marked or is_last) and not words and self._adds_up(row, fewest=2)
        if is_marked or self._has_totals or self._holds_codes(at, fewest=1):
            return self._adds_up(row, fewest=1)
        # Among names, `Total Energies` is one more, and so is `Total` under one equal figure.
        return re.fullmatch(_BARE, label) is not None and self._adds_up(row, fewest=2)

    def _holds_codes(self, position: int, fewest: int) -> bool:
        """Tell whether a word would be out of place in the column."""
        texts = [row.texts.get(position, "") for row in self._first_records]
        return len(texts) >= fewest and all(map(_DIGIT.search, texts))

    def _adds_up(self, row: Row, fewest: int) -> bool:
        """Tell whether half of the figures are sums, from the top or from an earlier total."""
        above, own = self._above, self._own
        figures = {
            n: position
            for n, (position, mark) in enumerate(self._readings)
            if own[n] and _is_written_with(row.texts.get(position, ""), mark)
        }
        for start in (*self._group_starts, self._top):
            if above.records - start.records < fewest:
                continue
            summed = {
                position
                for n, position in figures.items()
                if abs(above.sums[n] - start.sums[n] - own[n])
                <= _ROUNDING + abs(above.sums[n]) * 1e-11
            }
            if summed and 2 * len(summed) >= len(set(figures.values())):
                return True
        return False


def _is_written_with(text: str, mark: str) -> bool:
    """Tell whether this is a figure, and the other mark can be one between its thousands."""
    other = re.escape(_DECIMAL_MARKS.replace(mark, ""))
    return _is_figure(text) and not re.search(f"{other}(?![0-9]{{2}}[0-9,])", text)


def _figures(texts: pl.Series, mark: str) -> pl.Series:
    """Read the texts as numbers with this decimal mark. Any other text counts as 0."""
    size = texts.str.replace_all(f"[^0-9{mark}]", "").str.replace(",", ".", literal=True)
    sign = 1 - 2 * texts.str.contains("[-\u2212(]").cast(pl.Int8)
    return (size.cast(pl.Float64, strict=False) * sign).fill_null(0)
