"""Rows under a header are skipped if they are no records. In doubt, a row is a record."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from fcd.errors import FcdError, InputError, Place
from fcd.readers.grid import signs, totals
from fcd.readers.grid.header import Header
from fcd.readers.grid.header_search import VALUE, shape_of
from fcd.readers.grid.row import Row
from fcd.tables.skipped import SkipReason
from fcd.tables.table import ROW, SURPLUS, Parts, nulls
from fcd.values.text import SPACES, name_key

_TRIMMED = SPACES + "\ufeff"
_RECORDS_COMPARED = 20
_LAST_ROWS = 5
_INDEX = "index"


class NeedsWholeFileError(FcdError):
    """Only the rest of the file can tell what a row of this segment is."""


@dataclass(frozen=True)
class Extent:
    """An extent says whether the rows at hand include the first and the last of their file."""

    has_start: bool = True
    has_end: bool = True


WHOLE = Extent()


def without_rows(parts: Parts, numbers: Iterable[int]) -> Parts:
    """Leave out the rows of these numbers. A part that holds none of them is not copied."""
    rows = sorted(numbers)

    def remaining(keys: Collection[str]) -> Iterator[pl.DataFrame]:
        for part in parts(keys):
            first, last = (part[ROW][0], part[ROW][-1]) if part.height else (0, 0)
            own = rows[bisect_left(rows, first) : bisect_right(rows, last)]
            yield part.filter(~pl.col(ROW).is_in(own)) if own else part

    return remaining if rows else parts


@dataclass
class _NotedRow:
    index: int
    """The index is the row's place among all rows, from 0."""
    row: Row
    kind: SkipReason | None


class SkippedRowSearch:
    def __init__(self, parts: Parts, header: Header, place: Place) -> None:
        self._parts, self._place = parts, place
        self._keys = [f"c{position}" for position in range(len(header.names))]
        self._pattern = signs.doubtful_line_pattern("\t", header)
        rows = [Row(list(cells)) for cells in header.rows]
        self._named = {position for row in rows for position in row.texts}
        self._margin = min(self._named, default=0)
        # In a single column, the header's word may well be a value.
        self._is_single = len(self._named) < 2
        self._headers = [] if self._is_single else [_names(row) for row in rows]
        self._titles = {_shape(cells) for cells in header.titles.values()}
        self._first: list[Row] = []
        self._noted: list[_NotedRow] = []
        self._rows = 0

    def run(self, marked: Mapping[int, SkipReason], extent: Extent) -> dict[int, SkipReason]:
        """Give the skipped rows by their numbers. The file itself shows the `marked` ones."""
        for batch in self._batches():
            self._look_through(batch, marked)
        taken = {each.row.end for each in self._noted}
        records = [row for row in self._first if row.end not in taken]
        self._find_beside_headers(records, extent)
        self._keep_sources_among_records(extent)
        doubtful = [each for each in self._noted if not each.kind]
        if extent == WHOLE:
            self._find_count()
            self._find_totals(records)
        elif any(self._needs_whole_file(each, extent) for each in doubtful):
            raise NeedsWholeFileError("a row may be a total", self._place)
        return {each.row.end: each.kind for each in self._noted if each.kind}

    def _batches(self) -> Iterator[pl.DataFrame]:
        keys = [*self._keys, SURPLUS]
        trimmed = pl.col(keys).str.strip_chars(_TRIMMED)
        for part in self._parts({ROW, *keys}):
            cells = [part[k] if k in part else nulls(k, pl.String(), part.height) for k in keys]
            yield pl.DataFrame([part[ROW], *cells]).with_columns(
                pl.when(trimmed != "").then(trimmed)
            )

    def _look_through(self, batch: pl.DataFrame, marked: Mapping[int, SkipReason]) -> None:
        self._first += self._rows_of(batch.head(_RECORDS_COMPARED - len(self._first)))
        line = pl.concat_str(self._keys, separator="\t", ignore_nulls=True)
        is_doubtful = batch.select(line.str.contains(self._pattern).fill_null(False)).to_series()
        # A row of units follows a header, and a total without a label ends the rows.
        follows = is_doubtful.shift(1, fill_value=True)
        is_late = pl.col(_INDEX) >= self._rows + batch.height - _LAST_ROWS
        is_wanted = is_late | is_doubtful | follows | pl.col(ROW).is_in(list(marked))
        chosen = batch.with_row_index(_INDEX, self._rows).filter(is_wanted)
        for index, row in zip(chosen[_INDEX], self._rows_of(chosen), strict=True):
            kind = marked.get(row.end) or (self._kind_of(row) if row.filled else None)
            if kind or (row.filled and self._is_doubtful(row)):
                self._noted.append(_NotedRow(index, row, kind))
        self._rows += batch.height

    def _rows_of(self, batch: pl.DataFrame) -> Iterator[Row]:
        for number, *cells in batch.select(ROW, *self._keys, SURPLUS).iter_rows():
            yield Row([cell or "" for cell in cells], number)

    def _kind_of(self, row: Row) -> SkipReason | None:
        """Give the kind of a row that shows what it is, wherever it stands."""
        if self._is_header(row):
            return SkipReason.HEADER
        if self._is_single:
            is_sure = (
                signs.is_footer(row, self._margin) and "".join(row.cells)[0] in "(`\\0123456789"
            )
            return SkipReason.FOOTER if is_sure else None
        if row.is_rule:
            spans = self._named <= row.texts.keys() or max(row.texts) <= self._margin
            return SkipReason.DASHES if spans else None
        if signs.is_footer(row, self._margin):
            return SkipReason.FOOTER
        if signs.is_page_line(row):
            return SkipReason.PAGE
        return SkipReason.TOTAL if totals.is_sure_total(row, self._named) else None

    def _is_header(self, row: Row) -> bool:
        names = _names(row)
        if names in self._headers:
            return True
        own = {name for at, name in names.items() if at < len(self._keys)}
        for theirs in (set(header.values()) for header in self._headers[-1:]):
            if len(own) > 1 and (own == theirs or len(own & theirs) >= max(3, len(own) - 1)):
                cause = "another header starts here, with other columns or in another order"
                advice = "keep each table in a file of its own"
                raise InputError(f"row {row.end}: {cause}; {advice}", Place(self._place.file))
        return False

    def _is_doubtful(self, row: Row) -> bool:
        """Tell whether the rows around it may show the row to be no record."""
        if self._is_single:
            return row.is_rule
        is_count = min(row.texts) <= self._margin and signs.count_in(row) is not None
        is_title = _shape(row.cells) in self._titles
        return is_count or is_title or bool(signs.units_in(row)) or self._may_be_total(row)

    def _may_be_total(self, row: Row) -> bool:
        return not self._is_single and totals.may_be_total(row, self._margin)

    def _needs_whole_file(self, noted: _NotedRow, extent: Extent) -> bool:
        is_late = noted.index >= self._rows - _LAST_ROWS
        if self._may_be_total(noted.row):
            return totals.has_label(noted.row) or (is_late and extent.has_end)
        return is_late or (noted.index < _LAST_ROWS and not extent.has_start)

    def _find_beside_headers(self, records: Sequence[Row], extent: Extent) -> None:
        """Find the units under a header, and the titles that each page repeats above it."""
        under = 0 if extent.has_start else None
        for each in self._noted:
            if each.index == under and not each.kind:
                units = signs.units_in(each.row)
                if units and all(_holds_numbers(records, position) for position in units):
                    each.kind = SkipReason.UNITS
                elif each.row.is_rule:
                    each.kind = SkipReason.DASHES
            is_underline = each.index == under and each.kind is SkipReason.DASHES
            if each.kind is SkipReason.HEADER or is_underline:
                under = each.index + 1
        above = None
        for each in reversed(self._noted):
            if each.index == above and not each.kind and _shape(each.row.cells) in self._titles:
                each.kind = SkipReason.PAGE
            if each.kind is SkipReason.HEADER or (each.index == above and each.kind):
                above = each.index - 1

    def _keep_sources_among_records(self, extent: Extent) -> None:
        """Keep `Source: phone` above a record: there it is likelier a note's end than a footer."""
        below = self._rows
        for each in reversed(self._noted):
            if each.kind is SkipReason.FOOTER and signs.is_source(each.row):
                if extent != WHOLE:
                    raise NeedsWholeFileError("a row may be a footer", self._place)
                each.kind = each.kind if each.index + 1 == below else None
            if each.kind is SkipReason.HEADER or (each.kind and each.index + 1 == below):
                below = each.index

    def _find_count(self) -> None:
        """`30 records` is a footer if it is the last row, and true."""
        if self._noted and (last := self._noted[-1]).index == self._rows - 1:
            records = last.index - sum(each.kind is not None for each in self._noted)
            # Some programs count the header and the trailer too.
            if not last.kind and signs.count_in(last.row) in (records, records + 2):
                last.kind = SkipReason.FOOTER

    def _find_totals(self, records: Sequence[Row]) -> None:
        end = self._rows - 1
        for each in reversed(self._noted):
            end -= bool(each.kind and each.index == end)
        doubtful = {
            each.index: each.row
            for each in self._noted
            if not each.kind
            and self._may_be_total(each.row)
            and (totals.has_label(each.row) or each.index == end)
        }
        if not doubtful:
            return
        finder = totals.TotalsFinder(records, doubtful.values(), len(self._keys))
        noted = iter(self._noted)
        indexes = pl.Series([each.index for each in self._noted], dtype=pl.Int64)
        start, last = 0, None
        for batch in self._batches():
            places = indexes.filter(indexes.is_between(start, start + batch.height - 1)) - start
            shifted = pl.concat([batch.clear(1) if last is None else last, batch])
            for above, sums in zip(
                self._rows_of(shifted[places]), finder.add_up(batch, places), strict=True
            ):
                each = next(noted)
                finder.go_to(each.index, above, *sums)
                if each.index in doubtful and finder.is_total(each.row, ends=each.index == end):
                    each.kind = SkipReason.TOTAL
                if each.kind:
                    finder.leave_out(each.kind)
            start, last = start + batch.height, batch.tail(1) if batch.height else last


def _names(row: Row) -> dict[int, str]:
    return {position: name for position, text in row.texts.items() if (name := name_key(text))}


def _shape(cells: Sequence[str]) -> str:
    """Give a title's text without what differs from page to page."""
    return shape_of(" ".join(" ".join(cells).split()))


def _holds_numbers(records: Sequence[Row], position: int) -> bool:
    texts = [row.texts[position] for row in records if position in row.texts]
    return 2 * sum(VALUE.fullmatch(text) is not None for text in texts) > len(texts)
