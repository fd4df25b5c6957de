"""Finds the rows under a header that are no records. In doubt, a row is a record."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import polars as pl

from fcd.readers.grid import totals
from fcd.readers.grid.header import VALUE
from fcd.readers.grid.row import Row
from fcd.readers.grid.units import is_unit
from fcd.tables.skipped import Kind, Reading, reading_of
from fcd.tables.table import ROW, SURPLUS, Parts, nulls
from fcd.values.text import SPACES, name_key

_ROWS = (
    r"(?:rows?|records?|row\(s\)|record\(s\)|lines?|zeilen?|datensätze|sätze|lignes?|filas?"
    r"|registros?|righe|rijen)"
)
_DONE = (
    "(?:selected|affected|returned|fetched|exported|found|retrieved|processed|in set|ausgewählt"
    "|betroffen|exportiert|sélectionnées?|affectées?|seleccionadas|selezionate)"
)
_NUMBER = "[0-9][0-9,. ]*"
_FOOTER = (
    rf"\({_NUMBER}{_ROWS}(?: {_DONE})?\)|(?:{_NUMBER}|no ){_ROWS} {_DONE}\.?(?: \(.*\))?"
    rf"|(?:(?:total|number of|anzahl(?: der)?) {_ROWS}|(?:row|record) ?count)[ :=]+{_NUMBER}"
    rf"|{_ROWS}(?: {_DONE})?: ?{_NUMBER}|total:? {_NUMBER}{_ROWS}\.?"
    r"|[-*= ]*end of (?:report|file|list|data|export)[-*=. ]*|```"
    r"|(?:completion time|elapsed): [0-9].*"
    r"|(?:report )?(?:generated|exported|printed|erstellt|gedruckt)(?: on| at| by| am)?:? .*[0-9].*"
)
_PAGE = (
    r"[- ]*(?:page|seite|página|pagina|sida|strona):? ?[0-9]+"
    r"(?: ?(?:of|von|de|di|sur|van|av|z|/) ?[0-9]+)?[- ]*"
)
_COUNT = rf"({_NUMBER}){_ROWS}\.?|(?:trailer|trl|eof|count|anzahl|{_ROWS})[ :]+({_NUMBER})"
_IS_FOOTER, _IS_PAGE, _IS_COUNT = (re.compile(each, re.I) for each in (_FOOTER, _PAGE, _COUNT))
_NO_UNIT = re.compile(
    r"[\[(]?[-\u2013]*[\])]?|(?:units?|einheit(?:en)?|unités?|uom):?", re.IGNORECASE
)

# The filled cells of each row that is worth a closer look match this, when they are joined by tabs.
_SUSPECT = (
    (
        rf"(?i)^(?:(?:{totals.WORDS})(?:[ :\t]|$)|[^\t]* (?:{totals.WORDS}):?\t|\*"
        rf"|(?:{_FOOTER}|{_PAGE}|{_COUNT}|[-=+|: \t]+)$)"
    )
    .replace("[ :=]", r"[ :=\t]")
    .replace("[ :]+", r"[ :\t]+")
    .replace(",. ]", r",. \t]")
)
_TRIMMED = SPACES + "\ufeff\f"
_RECORDS_COMPARED = 20
_INDEX = "index"


@dataclass(frozen=True)
class SkippedRows:
    by_part: Mapping[int, Mapping[int, Kind]]
    """For each part, the kind of each row by its number."""

    @property
    def reading(self) -> Reading:
        return reading_of([row for rows in self.by_part.values() for row in sorted(rows.items())])

    def left_out_of(self, parts: Parts) -> Parts:
        def remaining(keys: Collection[str]) -> Iterator[pl.DataFrame]:
            for index, part in enumerate(parts(keys)):
                rows = self.by_part.get(index)
                yield part.filter(~pl.col(ROW).is_in(list(rows))) if rows else part

        return remaining if any(self.by_part.values()) else parts


def find_skipped_rows(
    parts: Parts,
    width: int,
    headers: Sequence[Sequence[str]],
    declared: Mapping[int, Kind] | None = None,
) -> SkippedRows:
    """`headers` are the header's rows as written. The file itself marks the `declared` rows."""
    search = _Search(parts, width, headers, declared or {})
    return SkippedRows(search.run())


@dataclass
class _Suspect:
    part: int
    index: int
    """Its place among all rows, from 0."""
    row: Row
    kind: Kind | None


class _Search:
    def __init__(
        self,
        parts: Parts,
        width: int,
        headers: Sequence[Sequence[str]],
        declared: Mapping[int, Kind],
    ) -> None:
        self._parts, self._declared = parts, declared
        self._keys = [f"c{position}" for position in range(width)]
        rows = [Row([cell.strip(_TRIMMED) for cell in cells], 0) for cells in headers]
        # In a single column, the header's word may well be a value.
        self._headers = [_names(row) for row in rows] if any(r.filled > 1 for r in rows) else []
        self._named = {position for row in rows for position in row.texts}
        self._first: list[Row] = []
        self._suspects: list[_Suspect] = []
        self._rows = 0

    def run(self) -> dict[int, dict[int, Kind]]:
        for number, batch in enumerate(self._batches()):
            self._look_through(number, batch)
        taken = {each.row.end for each in self._suspects}
        records = [row for row in self._first if row.end not in taken]
        self._find_units(records)
        self._find_counts()
        self._find_totals(records)
        found: dict[int, dict[int, Kind]] = {}
        for each in self._suspects:
            if each.kind:
                found.setdefault(each.part, {})[each.row.end] = each.kind
        return found

    def _batches(self) -> Iterator[pl.DataFrame]:
        keys = [*self._keys, SURPLUS]
        for part in self._parts({ROW, *keys}):
            cells = [
                part[key] if key in part else nulls(key, pl.String(), len(part)) for key in keys
            ]
            trimmed = pl.col(keys).str.strip_chars(_TRIMMED)
            yield pl.DataFrame([part[ROW], *cells]).with_columns(
                pl.when(trimmed != "").then(trimmed)
            )

    def _look_through(self, number: int, batch: pl.DataFrame) -> None:
        line = pl.concat_str(self._keys, separator="\t", ignore_nulls=True)
        signs = [line.str.contains(_SUSPECT), pl.col(ROW).is_in(list(self._declared))]
        for header in self._headers:
            if names := [(at, name) for at, name in header.items() if at < len(self._keys)]:
                position, name = names[0]
                plain = pl.col(f"c{position}").str.to_lowercase().str.replace_all(r"\W", "")
                signs.append(plain == re.sub(r"\W", "", name))
        is_unlabelled = pl.col("c0").is_null() & line.str.contains(r"^[^\t]{0,4}[0-9]")
        is_suspect = pl.any_horizontal(signs).fill_null(False)
        # A row of units follows a header, and a total without a label ends the rows.
        index = pl.col(_INDEX)
        is_near_header = is_suspect.shift(1, fill_value=True) | is_suspect.shift(2, fill_value=True)
        wanted = is_suspect | is_near_header | (is_unlabelled & (index >= index.max() - 3))
        numbered = batch.with_row_index(_INDEX, self._rows)
        self._first += islice(
            self._rows_of(batch.head(_RECORDS_COMPARED)), _RECORDS_COMPARED - len(self._first)
        )
        chosen = numbered.filter(wanted)
        for at, row in zip(chosen[_INDEX], self._rows_of(chosen), strict=True):
            if row.filled:
                kind = self._declared.get(row.end) or self._kind_of(row, is_first=not at)
                if kind or _is_units(row) or _count_in(row) or totals.may_be_total(row):
                    self._suspects.append(_Suspect(number, at, row, kind))
        self._rows += batch.height

    def _rows_of(self, batch: pl.DataFrame) -> Iterator[Row]:
        for number, *cells, surplus in batch.select(ROW, *self._keys, SURPLUS).iter_rows():
            yield Row([*(cell or "" for cell in cells), *([surplus] if surplus else [])], number)

    def _kind_of(self, row: Row, *, is_first: bool) -> Kind | None:
        """Give the kind of a row that shows what it is, wherever it stands."""
        if _names(row) in self._headers:
            return Kind.HEADER
        is_single = len(self._named) < 2
        if row.is_rule:
            spans = self._named <= row.texts.keys() or list(row.texts) == [0]
            return Kind.DASHES if spans and (is_first or not is_single) else None
        # A comma in a footer's number has split it, if commas are the delimiter.
        text = " ".join(row.texts.values())
        is_alone = list(row.texts) == [0] or (list(row.texts) == [0, 1] and _is_split(row))
        if is_alone and _IS_FOOTER.fullmatch(text) and (not is_single or text[-1] in ").`"):
            return Kind.FOOTER
        if row.filled == 1 and not is_single and _IS_PAGE.fullmatch(text):
            return Kind.PAGE
        return Kind.TOTAL if totals.is_sure_total(row) else None

    def _find_units(self, records: Sequence[Row]) -> None:
        under_header = 0
        for each in self._suspects:
            is_placed = each.index == under_header
            if is_placed and not each.kind and _is_units(each.row):
                units = [at for at, text in each.row.texts.items() if not _NO_UNIT.fullmatch(text)]
                if all(_holds_numbers(records, at) for at in units):
                    each.kind = Kind.UNITS
            if each.kind is Kind.HEADER or (is_placed and each.kind is Kind.DASHES):
                under_header = each.index + 1

    def _find_counts(self) -> None:
        """`30 records` is a footer if it is the last row, and true."""
        skipped = sum(each.kind is not None for each in self._suspects)
        for each in self._suspects:
            if not each.kind and each.index == self._rows - 1 and len(self._named) > 1:
                records = each.index - skipped
                if _count_in(each.row) in (records, records + 2):  # some count header and trailer
                    each.kind = Kind.FOOTER

    def _find_totals(self, records: Sequence[Row]) -> None:
        doubtful = [e for e in self._suspects if not e.kind and totals.may_be_total(e.row)]
        if not doubtful:
            return
        figures = {
            at for e in doubtful for at, text in e.row.texts.items() if totals.is_figure(text)
        }
        positions = sorted(at for at in figures if at < len(self._keys))
        keys = totals.keys_of(positions)
        judge, last = totals.Totals(records), Row([], 0)
        left_out, skipped = dict.fromkeys(keys, 0.0), 0
        end = self._end_of_records()
        previous: _Suspect | None = None
        for each, before, own, running in self._added_up(positions):
            if not (previous and previous.kind and previous.index == each.index - 1):
                last = before
            previous = each
            sums = {key: running[key] - own[key] - left_out[key] for key in keys}
            above = totals.Position(each.index - skipped, sums)
            is_open = not each.kind and totals.may_be_total(each.row)
            if is_open and judge.is_total(each.row, own, above, last, ends=each.index >= end):
                each.kind = Kind.TOTAL
            if each.kind:
                skipped += 1
                left_out = {key: left_out[key] + own[key] for key in keys}
            if each.kind in (Kind.TOTAL, Kind.HEADER):
                judge.start_group(above)

    def _end_of_records(self) -> int:
        """Give the index of the last row that is not known to be skipped."""
        end = self._rows - 1
        for each in reversed(self._suspects):
            if each.kind and each.index == end:
                end -= 1
        return end

    def _added_up(
        self, positions: Sequence[int]
    ) -> Iterator[tuple[_Suspect, Row, totals.Sums, totals.Sums]]:
        """Give each suspect with the row above it, its figures, and the sums down to it."""
        keys = totals.keys_of(positions)
        by_part: dict[int, list[_Suspect]] = {}
        for each in self._suspects:
            by_part.setdefault(each.part, []).append(each)
        carried, start, last = [0.0] * len(keys), 0, None
        for number, batch in enumerate(self._batches()):
            figures = list(totals.figures_in(batch, positions))
            if suspects := by_part.get(number):
                places = [each.index - start for each in suspects]
                shifted = pl.concat([batch.clear(1) if last is None else last, batch])
                own = _by_row(keys, (each.gather(places) for each in figures), len(places))
                sums = (
                    (each.cum_sum() + so_far).gather(places)
                    for each, so_far in zip(figures, carried, strict=True)
                )
                running = _by_row(keys, sums, len(places))
                yield from zip(suspects, self._rows_of(shifted[places]), own, running, strict=True)
            carried = [so_far + each.sum() for each, so_far in zip(figures, carried, strict=True)]
            start, last = start + batch.height, batch.tail(1) if batch.height else last


def _by_row(
    keys: Sequence[tuple[int, str]], columns: Iterable[pl.Series], rows: int
) -> Iterator[totals.Sums]:
    lists = [column.to_list() for column in columns]
    return ({key: each[at] for key, each in zip(keys, lists, strict=True)} for at in range(rows))


def _names(row: Row) -> dict[int, str]:
    return {position: name_key(text) for position, text in row.texts.items()}


def _is_split(row: Row) -> bool:
    first, second = row.texts.values()
    return (first[-1].isdigit() and second[:3].isdigit()) or (first[-1] == ":" and second.isdigit())


def _count_in(row: Row) -> int | None:
    match = _IS_COUNT.fullmatch(" ".join(row.texts.values())) if 0 in row.texts else None
    digits = re.sub("[^0-9]", "", match[1] or match[2]) if match else ""
    return int(digits) if 0 < len(digits) < 20 else None


def _is_units(row: Row) -> bool:
    units = [text for text in row.texts.values() if not _NO_UNIT.fullmatch(text)]
    return bool(units) and all(map(is_unit, units))


def _holds_numbers(records: Sequence[Row], position: int) -> bool:
    texts = [row.texts[position] for row in records if position in row.texts]
    return 2 * sum(VALUE.fullmatch(text) is not None for text in texts) > len(texts)
