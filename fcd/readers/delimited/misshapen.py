"""Some misshapen rows have no surplus cells, and a search finds that they are no whole records.

A short row may be a record whose last cells are empty, or a piece of one that an unquoted line
break has cut. Two rows whose cells would fit into one are held, unless the second has a key.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from string import digits

import polars as pl

from fcd.readers.delimited.layout import TextLayout
from fcd.readers.grid.row import OTHER_DELIMITERS, is_whole_row
from fcd.tables.faults import RowFault
from fcd.tables.skipped import SkipReason
from fcd.tables.table import LACKING, ROW, SURPLUS, Parts

# A number, a date, an identifier or initials, as opposed to words.
_CODE = r"^\s*(?:[-+]?[0-9][-0-9.,:/]*|[-./_A-Za-z]*[0-9][-./_0-9A-Za-z]*|[A-Z]{2,3})\s*$"
_MOSTLY = 0.9
_LONG_CODE = 16
_NEIGHBOURS = 5
"""No row further away has a say about a row."""
_CELLS, _KIND, _IS_ONE_CELL, _IS_OWN = "cells", "kind", "is_one_cell", "is_own"


class MisshapenRows:
    """The search marks the pieces of cut records, and the rows that stand in one cell."""

    def __init__(self, layout: TextLayout, *, allows_short_rows: bool) -> None:
        self._dialect, self._named, self._width = layout.dialect, layout.named, len(layout.names)
        self._allows_short_rows = allows_short_rows
        self._keys = [f"c{position}" for position in range(self._named)]
        self._first_rows = layout.first_rows
        self.faults: dict[int, RowFault] = {}

    @cached_property
    def _keyed_share(self) -> float:
        return _share_of_codes(row.cells[0] for row in self._first_rows if row.filled > 1)

    @property
    def _is_keyed(self) -> bool:
        return self._keyed_share >= 0.5

    def search(self, parts: Parts, skipped: Mapping[int, SkipReason]) -> None:
        """Fill `faults`. The parts still have the skipped rows, as a piece may look like one."""
        for rows in _with_neighbours(self._rows(parts, skipped)):
            if not self._allows_short_rows and rows.select(self._is_doubtful().any()).item():
                candidates = rows.filter(rows[_KIND].is_null() | self._may_be_piece())
                for number in self._pieces(candidates):
                    self.faults.setdefault(number, RowFault.CUT)

    def marked_in(self, parts: Parts) -> Parts:
        if not self.faults:
            return parts
        numbers = pl.Series(list(self.faults), dtype=pl.Int64)
        marks = pl.Series([fault.surplus for fault in self.faults.values()], dtype=pl.String)
        mark = pl.col(ROW).replace_strict(numbers, marks, default=None).alias(SURPLUS)

        def marked(keys: Collection[str]) -> Iterator[pl.DataFrame]:
            for part in parts(keys):
                yield part.with_columns(pl.coalesce(SURPLUS, mark) if SURPLUS in part else mark)

        return marked

    def _rows(self, parts: Parts, skipped: Mapping[int, SkipReason]) -> Iterator[pl.DataFrame]:
        """Give what the search needs of each row, and hold those that stand in one cell."""
        numbers = pl.Series(list(skipped), dtype=pl.Int64)
        kinds = pl.Series([kind.value for kind in skipped.values()], dtype=pl.String)
        others, marks = pl.col(self._keys[1:]), [self._dialect.delimiter, *OTHER_DELIMITERS]
        may_be_row = pl.all_horizontal(others.is_null(), pl.col(SURPLUS, _KIND).is_null())
        for part in parts({ROW, SURPLUS, LACKING, *self._keys}):
            absent = {key: pl.lit(None) for key in (SURPLUS, LACKING) if key not in part}
            rows = part.with_columns(**absent).with_columns(
                pl.col(ROW).replace_strict(numbers, kinds, default=None).alias(_KIND),
                (self._named - pl.col(LACKING).cast(pl.Int32).fill_null(0)).alias(_CELLS),
            )
            singles = rows.filter(may_be_row).filter(pl.col("c0").str.contains_any(marks))
            texts = singles.select(ROW, "c0", _CELLS).iter_rows()
            held = [number for number, text, cells in texts if self._holds_a_row(text, cells)]
            self.faults |= dict.fromkeys(held, RowFault.ONE_CELL)
            yield rows.select(
                *(ROW, _KIND, _CELLS, pl.col(ROW).is_in(held).alias(_IS_ONE_CELL)),
                first=pl.col("c0").fill_null(""),
                last=self._keys[-1],
                is_split=pl.col(SURPLUS).is_not_null()
                | pl.col("c1").str.starts_with(" ").fill_null(False),
                is_prose=pl.all_horizontal(others.str.starts_with(" ")).fill_null(False),
            )

    def _holds_a_row(self, text: str, cells: int) -> bool:
        is_short = cells < self._named
        if self._dialect.is_list(text):
            is_as_wide = len(self._dialect.split(text)) >= self._named
            is_odd = self._is_keyed and not re.match(_CODE, text)
            return is_as_wide + is_odd + (is_short or self._named > 2) >= 2
        # One delimiter among words says little: they are more likely the end of a cut cell.
        is_telling = self._named > 2 or (is_short and bool(re.match(_CODE, text)))
        return is_telling and is_whole_row(text, self._named)

    def _is_doubtful(self) -> pl.Expr:
        return (pl.col(_CELLS) < self._named) | pl.col("is_prose")

    def _ends_in_a_code(self) -> pl.Expr:
        """Tell whether the row's last cell is like its column, which is one that has no lines."""
        is_code = pl.col("last").str.contains(_CODE).fill_null(False)
        whole = (row.cells for row in self._first_rows if len(row.cells) >= self._named)
        return is_code & (_share_of_codes(cells[self._named - 1] for cells in whole) > _MOSTLY)

    def _may_be_piece(self) -> pl.Expr:
        """Tell of skipped rows whether they fill up the record above, or stand in mid-table."""
        kind, cells, row = pl.col(_KIND), pl.col(_CELLS), pl.col(ROW)
        is_next = (row == row.shift() + 1) & kind.shift().is_null()
        fills_up = (cells > 1) & (cells.shift() + cells - 1).is_between(self._named, self._width)
        is_line = kind.is_in([SkipReason.PAGE.value, SkipReason.DASHES.value]) & (cells == 1)
        is_between = (row.shift(-1) == row + 1) & kind.shift(-1).is_null()
        is_last_line = is_line & is_between & ~self._ends_in_a_code().shift()
        return is_next & (is_last_line | (fills_up & (cells.shift() < self._named)))

    def _pieces(self, rows: pl.DataFrame) -> pl.Series:
        """Give each row that may go on with the record above it, and that one."""
        cells, row, first = pl.col(_CELLS), pl.col(ROW), pl.col("first")
        is_code, is_one_cell = pl.col("is_code"), pl.col(_IS_ONE_CELL)
        is_under_short = cells.shift() < self._named
        fits = (cells.shift() + cells - 1 <= self._width) & (is_under_short | (cells < self._named))
        # A writer that does not quote line breaks does not quote delimiters either.
        lacks_key = ~is_code & (first != "") & is_code.shift() & pl.lit(self._is_keyed)
        overflows = is_under_short & (lacks_key | pl.col("is_split"))
        goes_on = fits | overflows | (lacks_key & self._is_doubtful())
        is_whole = is_code & ~is_code.shift() & (cells == self._named)
        is_apart = pl.any_horizontal(
            is_one_cell.shift() | (is_one_cell & ~is_under_short),
            is_whole & (self._keyed_share > _MOSTLY),
            _starts_with_a_key(fills_up=cells.shift() + cells - 1 == self._named),
        )
        # Words under a code are a note, or the start of the next record, where they can be.
        is_between = (row == row.shift() + 1) & row.shift(-1).is_not_null() & self._is_keyed
        is_above_whole = self._ends_in_a_code().shift() & ~is_code & ~is_between
        found = _with_keys(rows).select(
            row,
            above=pl.when(~is_above_whole).then(row.shift()),
            is_piece=goes_on & ~is_apart & pl.col(_IS_OWN),
        )
        return found.filter("is_piece").select(row.append(pl.col("above")).drop_nulls()).to_series()


def _with_keys(rows: pl.DataFrame) -> pl.DataFrame:
    """Add a first cell's code as it sorts, so that `V9` precedes `V10`, and with 0 for digits."""
    first = rows["first"]
    is_code = first.str.contains(_CODE)
    code = pl.select(pl.when(is_code).then(first.str.strip_chars())).to_series()
    stem = code.str.strip_chars_end(digits)
    key = stem + code.str.strip_prefix(stem).str.zfill(20)
    form = code.str.replace_many(dict.fromkeys(digits, "0"))
    return rows.with_columns(is_code=is_code, key=key, form=form)


def _starts_with_a_key(*, fills_up: pl.Expr) -> pl.Expr:
    """Tell whether the row starts with a code that goes on with the keys of the rows around it."""
    key, form = pl.col("key"), pl.col("form")
    above, below = (pl.coalesce(key.shift(step), key.shift(2 * step)) for step in (1, -1))
    is_next = key.cast(pl.Int64, strict=False) == above.cast(pl.Int64, strict=False) + 1
    # A postcode may have as many digits as the keys, but seldom their first two.
    start = pl.col("first").str.head(2)
    may_be_postcode = fills_up & form.str.contains("^0{4,6}$") & (start != start.shift())
    is_alike = ((form == form.shift()) | (form == form.shift(2))) & ~may_be_postcode
    length = form.str.len_bytes()
    rises = (above < key) & (key < below).fill_null(is_alike | is_next)
    # A short number may as well be that of a house or a town.
    return pl.any_horizontal(
        rises & (is_next | ~form.str.contains("^0{1,3}$")),
        (above == key) & (key == below),
        (length >= _LONG_CODE) & (length == length.shift()),
        is_alike & form.str.contains("^.{4}") & ~form.str.contains("^0{4,5}$"),
    ).fill_null(False)


def _with_neighbours(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Give each row once as a batch's own, with the rows that stand above and below it."""
    rows = None
    for batch in batches:
        own = batch.with_columns(pl.lit(True).alias(_IS_OWN))
        if rows is not None:
            waits = pl.int_range(pl.len()) >= pl.len().cast(pl.Int64) - _NEIGHBOURS
            yield rows.with_columns(pl.col(_IS_OWN) & ~waits)
            own = pl.concat([rows.with_columns(pl.col(_IS_OWN) & waits).tail(2 * _NEIGHBOURS), own])
        rows = own
    if rows is not None:
        yield rows


def _share_of_codes(cells: Iterable[str]) -> float:
    are_codes = [re.match(_CODE, cell) is not None for cell in cells if cell.strip()]
    return sum(are_codes) / max(len(are_codes), 1)
