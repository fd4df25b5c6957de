"""A table has named columns, and batches of records that can be read more than once.

In a batch, columns go by position (`c0`, `c1`), so no name of a user's can break a query.
"""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Self

import polars as pl

from fcd.errors import InputError, Place
from fcd.tables.few import Cells
from fcd.tables.skipped import Reading, with_skipped
from fcd.values.formulas import is_held_for_one, without_guard
from fcd.values.text import SPACES, as_json_array, json_array, map_distinct, name_key

RECORD = "record"
"""This column numbers the records from 1."""
ROW = "row"
"""This column says where a record stands in its source: in which row, or line of JSON or XML."""
SURPLUS = "surplus"
"""This holds the cells past the last column or a `RowFault` as a JSON array, or else null."""
LACKING = "lacking"
"""This column counts the cells that a row of delimited text lacks. It is null in a whole row."""

TIDY = "tidy"
"""This is true where the reader has seen that every value is clean, and that none is a formula."""
CLOCK = "clock"
"""This column holds the time at which a record is judged, so a replay gives the same result."""
OFFSET = "offset"
"""In a batch of several messages, this counts the records before each record's message."""

# What scoring adds to a batch.
COMPLETENESS = "completeness"
ACCURACY = "accuracy"
PASSED = "passed"
FINDINGS = "findings"

BATCH_RECORDS = 50_000

OWN_COLUMNS = ("dq_record", "dq_completeness", "dq_accuracy", "dq_findings", "dq_surplus")
DELETE = "dq_delete"
"""In this column a sender marks a row as the deletion of its record."""
ENTITY, ENTITY_KEYS, REPLACES = ENTITY_TERMS = ("dq_entity", "dq_keys", "dq_replaces")
"""A golden record has its entity's id, its records' keys, and the ids that were merged into it."""


@dataclass(frozen=True)
class Column:
    name: str
    position: int
    repeated: bool = False
    """The column's values are lists."""
    has_exact: bool = False
    """Some cells were typed at the source, and have one reading. `exact_key` marks them."""
    has_provenance: bool = False
    """Some cells name their own provenance event, under `provenance_key`."""
    concept: str | None = None
    """Encoding gives the column this identifier of the dictionary."""
    is_added: bool = False
    """A steward's fix has added the column to what was sent."""
    has_paired: bool = False
    """Some items hold lists. Under `paired_key`, an item's one value is beside each of theirs."""

    @property
    def key(self) -> str:
        return f"c{self.position}"

    @property
    def exact_key(self) -> str:
        return f"{self.key}.exact"

    @property
    def provenance_key(self) -> str:
        return f"{self.key}.provenance"

    @property
    def paired_key(self) -> str:
        return f"{self.key}.paired"

    @property
    def schema(self) -> dict[str, pl.DataType]:
        """Give the columns that this one takes in a batch."""
        schema: dict[str, pl.DataType] = {
            self.key: pl.List(pl.String) if self.repeated else pl.String()
        }
        if self.has_exact:
            schema[self.exact_key] = pl.Boolean()
        if self.has_provenance:
            schema[self.provenance_key] = pl.String()
        if self.has_paired:
            schema[self.paired_key] = pl.List(pl.String)
        return schema


@dataclass(frozen=True)
class Shape:
    """A shape is all that scoring needs to know of a table before it sees a record."""

    columns: tuple[Column, ...] = ()
    has_surplus: bool = False
    was_scored: bool = False
    """The input held FCD's own columns, so it is an earlier result."""
    is_encoded: bool = False
    has_short_rows: bool = False

    @property
    def schema(self) -> dict[str, pl.DataType]:
        schema: dict[str, pl.DataType] = {ROW: pl.Int64(), TIDY: pl.Boolean()}
        for column in self.columns:
            schema |= column.schema
        if self.has_surplus:
            schema[SURPLUS] = pl.String()
        if self.has_short_rows:
            schema[LACKING] = pl.Int32()
        return schema

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Hash the columns once, since a shape is part of several keys for each message."""
        return hash(self.columns)


Parts = Callable[[Collection[str]], Iterable[pl.DataFrame]]
"""The function gives the batches. It may omit columns that are not asked for or are all null."""


@dataclass
class Table:
    shape: Shape
    parts: Parts
    part_count: int
    reading: Reading = field(default_factory=dict)
    """The report tells what the reader chose and counted from this."""
    warnings: list[str] = field(default_factory=list)
    context: object = None
    """This came with the records, as the message around them does."""
    cells: Cells | None = None
    """The records stand here once more, if the reader had them as lists anyway."""
    deletions: "Deletions | None" = None
    """These rows delete a record. They are not among the batches."""
    is_update: bool = False
    """The file itself proves that it is no snapshot."""
    is_partial: bool = False
    """The records hold only some of their terms."""
    flat_names: Collection[str] | None = None
    """In a format that nests, these columns have a slash of their own and are no paths."""
    numbered_by: Column | None = None
    """The input's own `dq_record` is no term, but `parts` gives it under this column's key."""

    @property
    def remarks(self) -> list[str]:
        """Give the warnings and the skipped rows, for a reading that has no report."""
        return with_skipped(self.warnings, self.reading)

    def batches(self, keys: Collection[str] | None = None) -> Iterator[pl.DataFrame]:
        """Yield the records in order and numbered, with all columns or those under `keys`."""
        schema = {
            key: dtype
            for key, dtype in self.shape.schema.items()
            if keys is None or key in keys or key in (ROW, TIDY)
        }
        first = 1
        for part in self.parts(schema):
            numbers = pl.int_range(first, first + part.height, eager=True).alias(RECORD)
            if part.height:
                yield pl.DataFrame([numbers, *conformed(part, schema)])
            first += part.height

    def with_parts(
        self,
        parts: Callable[["Table", Collection[str]], Iterable[pl.DataFrame]],
        shape: Shape | None = None,
    ) -> Self:
        """Give a table whose records and deletions are what `parts` makes of this one's."""
        deletions = self.deletions and self.deletions.with_parts(parts, shape)
        own = partial(parts, self)
        return replace(self, shape=shape or self.shape, parts=own, cells=None, deletions=deletions)

    def positions(self, records: pl.Series) -> pl.Series:
        """Tell where these stood among both records and deletions. All is counted from 0."""
        if self.deletions is None:
            return records
        return records + self.deletions.preceding.search_sorted(records, "right")

    def collect(self) -> pl.DataFrame:
        """Give every record at once, under the columns' own names."""
        empty = pl.DataFrame(schema={RECORD: pl.Int64(), **self.shape.schema})
        records = pl.concat([empty, *self.batches()])
        return pl.DataFrame({column.name: records[column.key] for column in self.shape.columns})


@dataclass
class Deletions(Table):
    """A table's deletions have its shape, and are numbered among themselves."""

    preceding: pl.Series = field(kw_only=True)
    """So many of the table's records stand before each deletion. Several may share a `ROW`."""

    def __len__(self) -> int:
        return len(self.preceding)

    def positions(self, records: pl.Series) -> pl.Series:
        return records + self.preceding.gather(records)


def make_table(
    columns: Sequence[Column],
    parts: Parts,
    part_count: int,
    place: Place,
    *,
    has_surplus: bool = False,
) -> Table:
    """Make a table of the columns that are terms. `place` is where their names stand."""
    refuse_repeated_names([column.name for column in columns], place)
    own = [column.name for column in columns if name_key(column.name) in OWN_COLUMNS]
    terms = tuple(column for column in columns if column.name not in own)
    was_scored = bool(own)
    earlier = next((column for column in columns if name_key(column.name) == "dq_surplus"), None)
    if earlier and _holds_surplus(parts, earlier):
        # Else a row that is still misshapen would pass the next time, and lose these cells.
        parts, has_surplus = partial(_with_earlier_surplus, parts, earlier), True
        own.remove(earlier.name)
    if was_scored:
        names = without_guard(pl.Series([column.name for column in terms], dtype=pl.String))
        terms = tuple(replace(each, name=name) for each, name in zip(terms, names, strict=True))
        findings = next((c for c in columns if name_key(c.name) == "dq_findings"), None)
        parts = partial(_without_guards, parts, terms, findings)
    table = Table(Shape(terms, has_surplus, was_scored), parts, part_count)
    table.numbered_by = next((c for c in columns if name_key(c.name) == "dq_record"), None)
    if own:
        cause = f"FCD's own columns are replaced, not scored: {', '.join(own)}"
        table.warnings.append(place.describe(cause))
    return table


def with_records_as_rows(table: Table) -> Table:
    """Number the rows as the records, where their place in the file would mean nothing."""

    def parts(own: Table, keys: Collection[str]) -> Iterator[pl.DataFrame]:
        for batch in own.batches(keys):
            rows = own.positions(batch[RECORD] - 1) + 1
            yield batch.with_columns(rows.alias(ROW)).drop(RECORD)

    return table.with_parts(parts)


def _without_guards(
    parts: Parts, terms: Sequence[Column], findings: Column | None, keys: Collection[str]
) -> Iterator[pl.DataFrame]:
    """Remove the guards that `quarantined.csv` puts before the formulas of held records."""
    for part in parts({*keys, findings.key} if findings else keys):
        is_held = pl.repeat(True, part.height, eager=True)
        if findings and not findings.repeated:
            is_held = is_held_for_one(_conform(part, findings.key, pl.String()))
        texts = [part[each.key] for each in terms if each.key in part and is_held.any()]
        changed = [bare for each in texts if (bare := without_guard(each, is_held)) is not each]
        yield part.with_columns(*changed, pl.lit(False).alias(TIDY)) if changed else part


def _holds_surplus(parts: Parts, column: Column) -> bool:
    return any(_earlier_surplus(part, column).count() for part in parts({ROW, column.key}))


def _with_earlier_surplus(
    parts: Parts, column: Column, keys: Collection[str]
) -> Iterator[pl.DataFrame]:
    for part in parts({*keys, column.key}):
        earlier, new = _earlier_surplus(part, column), _conform(part, SURPLUS, pl.String())
        both = earlier.str.strip_suffix("]") + "," + new.str.strip_prefix("[")
        yield part.with_columns(both.fill_null(earlier).fill_null(new).alias(SURPLUS))


def _earlier_surplus(part: pl.DataFrame, column: Column) -> pl.Series:
    cells = _conform(part, column.key, pl.String())
    if isinstance(cells.dtype, pl.List):
        cells = part.select(as_json_array(pl.col(column.key))).to_series()
    return map_distinct(cells, _as_surplus, pl.String())


def _as_surplus(text: str) -> str | None:
    """Give a JSON array, also where a steward left other text, or None if nothing is left."""
    try:
        cells = json.loads(text)
    except (ValueError, RecursionError):
        cells = None
    if not isinstance(cells, list) or not all(isinstance(cell, str) for cell in cells):
        return json_array([text]) if text.strip(SPACES) else None
    return text.strip(SPACES) if "".join(cells).strip(SPACES) else None


def refuse_repeated_names(names: Iterable[str], place: Place, advice: str = "") -> None:
    positions: dict[str, int] = {}
    for position, name in enumerate(names, start=1):
        first = positions.setdefault(name_key(name), position)
        if first != position:
            cause = f"columns {first} and {position} are both named '{name.strip()}'"
            raise InputError(f"{cause}; rename one{advice}", place)


def nulls(name: str, dtype: pl.DataType, count: int) -> pl.Series:
    return pl.Series(name, [None], dtype).new_from_index(0, count)


def conformed(part: pl.DataFrame, schema: Mapping[str, pl.DataType]) -> Iterator[pl.Series]:
    """Give the schema's columns. Those that the part lacks share their memory."""
    present = dict(zip(part.columns, part.get_columns(), strict=True))
    gap = cache(partial(nulls, "", count=part.height))
    for key, dtype in schema.items():
        if key not in present:
            yield gap(dtype).alias(key)
        else:
            yield _conform(part, key, dtype) if type(dtype) is pl.List else present[key]


def _conform(part: pl.DataFrame, key: str, dtype: pl.DataType) -> pl.Series:
    """Give a column, with nulls or as lists if the reader learnt of that only in a later batch."""
    values: pl.Series | None = part.get_column(key, default=None)
    if values is None:
        return nulls(key, dtype, part.height)
    if isinstance(dtype, pl.List) and not isinstance(values.dtype, pl.List):
        single = pl.when(pl.col(key).is_not_null()).then(pl.concat_list(pl.col(key)))
        return values.to_frame().select(single.alias(key)).to_series()
    return values
