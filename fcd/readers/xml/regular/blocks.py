"""A message is cut into blocks that end with a record, and each is searched for regular records."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import cast

import polars as pl

from fcd.errors import Place
from fcd.limits import Limits
from fcd.readers.xml.regular import element_form, property_form
from fcd.readers.xml.regular.pairs import IrregularError
from fcd.tables.collector import Collector, Record
from fcd.tables.table import ROW, TIDY, Table
from fcd.values.text import SPACES, name_key

BLOCK_BYTES = 2**21

_PREFIX = rb"(?:[A-Za-z_][\w.-]{0,99}:)?"
_START_TAG = re.compile(rb"<(%b)data>" % _PREFIX)
_END_TAG = re.compile(rb"</%bdata>" % _PREFIX)

_BATCH_CELLS = 300_000
_MOST_RUNS = 8  # this bounds a batch of long values
_RARE = 0.01


@dataclass(frozen=True)
class RecordRun:
    """A run is a block's regular records, from first to last. They may yet be in a comment."""

    first_tag_end: int
    first_record_end: int
    end: int
    line_ends: int
    """So many line ends follow the first record."""
    lines: pl.Series
    """Each record starts on its line here, counted from 0."""
    columns: dict[str, pl.Series]
    are_tidy: bool


def blocks_of(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Cut the text after records, or else at a tag. The last block takes what follows them."""
    content = b""
    for chunk in chunks:
        if len(content) >= BLOCK_BYTES:
            end = _last_record_end(content) or max(content.rfind(b"<"), 0) or len(content)
            yield content[:end]
            content = content[end:]
        content += chunk
    yield content


def run_in(block: bytes, limits: Limits) -> RecordRun | None:
    """Give the block's records, or None if any needs a parser, if only to say what is wrong."""
    start = _START_TAG.search(block)
    if start is None:
        return None
    end_tag = b"</%bdata>" % start[1]
    if (first_end_tag := block.find(end_tag, start.end())) < 0:
        return None
    first_record_end, end = first_end_tag + len(end_tag), block.rindex(end_tag) + len(end_tag)
    is_of_properties = b"property-value" in block[start.end() : first_record_end]
    split = property_form.split if is_of_properties else element_form.split
    try:
        text = pl.Series([block[start.start() : end]]).cast(pl.String)
        pairs = split(text, start[1].decode())
        columns = pairs.columns()
    except (IrregularError, pl.exceptions.ComputeError):  # the cast fails if it is not UTF-8
        return None
    longest = cast(int | None, pairs.values.str.len_bytes().max()) or 0
    if longest > limits.value_bytes or len(columns) > limits.terms or limits.depth < 1:
        return None
    last_record = block.rindex(start[0], 0, end)
    in_first = block.count(b"\n", start.end(), first_record_end)
    line_ends = pairs.lines[-1] + block.count(b"\n", last_record, end) - in_first
    return RecordRun(
        start.end(), first_record_end, end, line_ends, pairs.lines, columns, pairs.are_tidy
    )


def _last_record_end(content: bytes) -> int:
    end = len(content)
    while (name := content.rfind(b"data>", 0, end)) > 0:
        end = max(content.rfind(b"<", 0, name), 0)
        if tag := _END_TAG.match(content, end):
            return tag.end()
    return 0


class RunCollector(Collector):
    """This collector builds one table of the records that lxml has read and the runs between.

    Runs that follow one another share a batch, since scoring pays for each batch.
    """

    def __init__(self, file: str, limits: Limits) -> None:
        super().__init__(file, limits)
        self.has_runs = False
        self._runs: list[pl.DataFrame] = []
        self._runs_are_tidy = True
        self._tidy_batches: set[int] = set()
        self._records = 0
        self._repeats: Counter[str] = Counter()
        self._first_repeats: dict[str, int] = {}

    def add(self, record: Record) -> None:
        self._flush_runs()
        self._records += 1
        for name, value in record.values.items():
            if isinstance(value, list):
                self._repeats[name] += 1
                self._first_repeats.setdefault(name, record.row)
        super().add(record)

    def add_run(self, run: RecordRun, first_line: int) -> None:
        self._flush()
        self.has_runs = True
        self._records += len(run.lines)
        columns = {ROW: run.lines + first_line}
        for name, values in run.columns.items():
            is_kept = name_key(name) in self._kept or _has_a_value(values)
            columns[self.declare(name, keep=is_kept).key] = values
        if sum(map(len, self._runs)) * len(self._columns) >= _BATCH_CELLS:
            self._flush_runs()  # this run has brought many terms
        self._runs.append(pl.DataFrame(columns))
        self._runs_are_tidy &= run.are_tidy
        cells = sum(frame.height for frame in self._runs) * len(self._columns)
        if cells >= _BATCH_CELLS or len(self._runs) >= _MOST_RUNS:
            self._flush_runs()

    def _table(self) -> Table:
        self._flush_runs()
        table = super()._table()
        unmarked, tidy_batches = table.parts, self._tidy_batches

        def parts(keys: Collection[str]) -> Iterator[pl.DataFrame]:
            for index, part in enumerate(unmarked(keys)):
                tidy = pl.Series(TIDY, [index in tidy_batches]).new_from_index(0, part.height)
                yield part.hstack([tidy])

        table.parts = parts
        table.warnings += self._about_rare_repeats()
        return table

    def _about_rare_repeats(self) -> Iterator[str]:
        """Warn of a term that seldom repeats: one slip makes it a list in every record."""
        for name, count in self._repeats.items():
            if count <= _RARE * self._records:
                cause = f"'{name}' is repeated here, and in only {count:,} of {self._records:,}"
                place = Place(self._file, self._first_repeats[name])
                yield place.describe(f"{cause} records; that makes it a list in all of them")

    def _flush_runs(self) -> None:
        if not self._runs:
            return
        index = self._spool.append(pl.concat(self._runs, how="diagonal", rechunk=True))
        if self._runs_are_tidy:
            self._tidy_batches.add(index)
        self._runs, self._runs_are_tidy = [], True


def _has_a_value(values: pl.Series) -> bool:
    if (values[0] or "").strip(SPACES):  # mostly, and then no query need start
        return True
    return (values.str.strip_chars().str.len_bytes() > 0).any()
