"""A table is built from records that arrive one at a time, each with terms of its own."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from fcd.errors import InputError, Place
from fcd.limits import NO_LIMITS, Limits
from fcd.tables.batching import Spool, batch_records, cut_by_width
from fcd.tables.few import FEW_RECORDS, Cells, frame_of
from fcd.tables.table import ROW, SURPLUS, Column, Shape, Table, make_table
from fcd.values.text import SPACES, name_key

Value = str | list[str | None] | None
Terms = dict[str, Value]


class WithGaps(list[str | None]):
    """These values of items have gaps, some beside another term's further values of one item."""

    paired: list[str | None]
    """Here the item's own value fills those gaps."""


# Python objects weigh far more than columns, so batches are also cut by their filled cells.
_BATCH_CELLS = 300_000
_BATCH_CHARACTERS = 16 * 2**20
_ITEM_WEIGHT = 16
_SPARSE = 3


@dataclass(slots=True)
class Record:
    row: int
    values: dict[str, Value] = field(default_factory=dict)
    exact: Collection[str] = ()
    """The values of these terms were typed at the source."""
    provenance: Mapping[str, str] | None = None
    surplus: str | None = None

    @property
    def size(self) -> int:
        """Estimate the record's characters. An item of a list weighs more than its text."""
        size = 0
        for value in filter(None, self.values.values()):
            if isinstance(value, list):
                size += _ITEM_WEIGHT * len(value) + sum(map(len, filter(None, value)))
            else:
                size += len(value)
        return size

    def texts(self) -> Iterator[str]:
        for value in self.values.values():
            yield from filter(None, value if isinstance(value, list) else [value])


class Collector:
    """A reader adds its records to a collector, and `finish` gives the table."""

    def __init__(self, file: str, limits: Limits = NO_LIMITS) -> None:
        self._limits = limits
        self._file = file
        self._columns: dict[str, Column] = {}
        self._kept: set[str] = set()
        """These terms were declared or have had a value."""
        self._pending: list[Record] = []
        self._pending_size = self._pending_values = 0
        self._names: set[str] = set()
        """The records have brought these names, the pending ones included."""
        self._has_surplus = False
        self._spool = Spool()

    def declare(self, name: str, *, repeated: bool = False, keep: bool = True) -> Column:
        """Give a term its place, whether or not any record holds it.

        Without `keep`, it is dropped if it never has a value and other terms lie under it.
        """
        key = name_key(name)
        if keep:
            self._kept.add(key)
        if key not in self._columns:
            self._limits.enforce("terms", len(self._columns) + 1, Place(self._file))
            self._columns[key] = Column(name, len(self._columns), repeated)
        return self._columns[key]

    def add(self, record: Record) -> None:
        size = record.size
        if size * 4 > self._limits.value_bytes:  # a character has at most four bytes
            longest = max((len(t.encode(errors="replace")) for t in record.texts()), default=0)
            self._limits.enforce("value_bytes", longest, Place(self._file, record.row))
        if len(record.values) > self._limits.terms:
            raise self._limits.exceeded("terms", Place(self._file, record.row))
        self._pending.append(record)
        self._pending_size += size
        self._pending_values += len(record.values)
        self._names.update(record.values)
        is_heavy = self._pending_values >= _BATCH_CELLS or self._pending_size >= _BATCH_CHARACTERS
        if is_heavy or len(self._pending) >= batch_records(len(self._names)):
            self._flush()

    def finish(self) -> Table:
        return cut_by_width(self._table())

    def _table(self) -> Table:
        is_few = not len(self._spool) and 0 < len(self._pending) <= FEW_RECORDS
        few = self._take_pending() if is_few else {}
        self._flush()
        spool, terms = self._spool, self._terms()
        columns = [replace(column, position=position) for position, column in enumerate(terms)]
        new_keys = {ROW: ROW, SURPLUS: SURPLUS}
        for old, new in zip(terms, columns, strict=True):
            new_keys.update(zip(old.schema, new.schema, strict=True))
        few = {new_keys[key]: values for key, values in few.items() if key in new_keys}
        shape = Shape(tuple(columns), self._has_surplus)

        def parts(_keys: Collection[str]) -> Iterator[pl.DataFrame]:
            if few:
                yield frame_of(few, shape.schema)
            for part in spool:
                yield pl.DataFrame({new_keys[s.name]: s for s in part if s.name in new_keys})

        count, place = len(spool) + is_few, Place(self._file)
        table = make_table(columns, parts, count, place, has_surplus=self._has_surplus)
        if few and table.shape == shape:
            table.cells = {key: few.get(key) or [None] * len(few[ROW]) for key in shape.schema}
        return table

    def _terms(self) -> list[Column]:
        """List the columns, but none for a null, `[]` or empty element in place of an object."""
        parents = {key[:at] for key in self._columns for at, mark in enumerate(key) if mark == "/"}
        hollow = parents - self._kept
        return [column for key, column in self._columns.items() if key not in hollow]

    def _flush(self) -> None:
        if not (records := self._pending):
            return
        cells, schema = self._take_pending(), Shape(tuple(self._columns.values()), True).schema
        try:
            batch = [_series_of(values, schema[key]).alias(key) for key, values in cells.items()]
        except UnicodeEncodeError as error:
            raise self._half_a_character(records) from error
        self._spool.append(pl.DataFrame(batch))

    def _take_pending(self) -> Cells:
        records, self._pending = self._pending, []
        values, self._pending_size, self._pending_values = self._pending_values, 0, 0
        cells: Cells = {ROW: [record.row for record in records]}
        try:
            names = self._names_in(records)
            if len(names) * len(records) > _SPARSE * values:
                cells |= self._sparse_cells(records)
            else:
                for name in names:
                    cells |= self._cells_of(name, records)
            if len(records) <= FEW_RECORDS:  # they may never become a frame, which would notice
                "".join(text for record in records for text in record.texts()).encode()
        except UnicodeEncodeError as error:
            raise self._half_a_character(records) from error
        if any(record.surplus for record in records):
            self._has_surplus = True
            cells[SURPLUS] = [record.surplus for record in records]
        return cells

    def _names_in(self, records: list[Record]) -> list[str]:
        """List the terms of these records, after each has taken its column's first spelling."""
        names: dict[str, Value] = {}
        for record in records:
            names.update(record.values)
        spellings = {name: self.declare(name, keep=False).name for name in names}
        for name, first_spelling in spellings.items():
            name.encode()  # fails here, where the record can still be named
            if name != first_spelling:
                self._respell(records, name, first_spelling)
        return list(dict.fromkeys(spellings.values()))

    def _respell(self, records: list[Record], old: str, new: str) -> None:
        for record in records:
            if old not in record.values:
                continue
            if new in record.values:
                cause = f"'{new}' and '{old}' are one name, as case does not count; rename one"
                raise InputError(cause, Place(self._file, record.row))
            record.values[new] = record.values.pop(old)
            if old in record.exact:
                record.exact = [*record.exact, new]
            if record.provenance and old in record.provenance:
                record.provenance = {**record.provenance, new: record.provenance[old]}

    def _sparse_cells(self, records: list[Record]) -> Cells:
        """Look for each term only in the records that hold it."""
        holders: dict[str, list[int]] = defaultdict(list)
        for index, record in enumerate(records):
            for name in record.values:
                holders[name].append(index)
        cells: Cells = {}
        for name, indexes in holders.items():
            for key, values in self._cells_of(name, [records[at] for at in indexes]).items():
                cells[key] = column = [None] * len(records)
                for index, value in zip(indexes, values, strict=True):
                    column[index] = value
        return cells

    def _cells_of(self, name: str, records: list[Record]) -> Cells:
        values = [record.values.get(name) for record in records]
        column = self.declare(name, keep=any(map(_is_filled, values)))
        kinds = set(map(type, values))
        if column.repeated or kinds & {list, WithGaps}:
            column = replace(column, repeated=True)
            values = [[value] if isinstance(value, str) else value for value in values]
        cells: Cells = {column.key: values}
        if WithGaps in kinds:
            column = replace(column, has_paired=True)
            cells[column.paired_key] = [getattr(value, "paired", None) for value in values]
        exact = [name in record.exact for record in records]
        if any(exact):
            column = replace(column, has_exact=True)
            cells[column.exact_key] = exact
        if any(record.provenance and name in record.provenance for record in records):
            column = replace(column, has_provenance=True)
            events = [(record.provenance or {}).get(name) for record in records]
            cells[column.provenance_key] = events
        self._columns[name_key(name)] = column
        return cells

    def _half_a_character(self, records: list[Record]) -> InputError:
        def is_broken(record: Record) -> bool:
            texts = [*record.values, *record.texts()]
            return any("\ud800" <= character <= "\udfff" for character in "".join(texts))

        row = next((record.row for record in records if is_broken(record)), None)
        cause = "a text holds half of a surrogate pair, which is no character"
        return InputError(cause, Place(self._file, row))


def _is_filled(value: Value) -> bool:
    if isinstance(value, list):
        return any(map(_is_filled, value))
    return bool(value and value.strip(SPACES))


def _series_of(values: list[Any], dtype: pl.DataType) -> pl.Series:
    return _lists_of_text(values) if isinstance(dtype, pl.List) else pl.Series(values, dtype=dtype)


def _lists_of_text(lists: list[list[str | None] | None]) -> pl.Series:
    """Make lists from one flat series. Polars' own way is 20 times as slow."""
    flat = pl.Series([text for texts in lists if texts for text in texts], dtype=pl.String)
    sizes = pl.Series([None if texts is None else len(texts) for texts in lists], dtype=pl.Int64)
    owners = pl.DataFrame({"size": sizes}).with_row_index("owner")
    filled = owners.filter(pl.col("size") > 0)
    owner_of_each = filled.select(pl.col("owner").repeat_by("size").explode()).to_series()
    grouped = pl.DataFrame({"owner": owner_of_each, "texts": flat}).group_by("owner").agg("texts")
    joined = owners.join(grouped, on="owner", how="left", maintain_order="left")
    empty = pl.lit([], pl.List(pl.String))
    return joined.select(pl.when(pl.col("size") == 0).then(empty).otherwise("texts")).to_series()
