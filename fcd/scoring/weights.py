"""A record's weight bounds the bytes that a program makes of it. Batches are cut by weight.

Each part of an expression knows how many copies of a value it can hold, so a derived text is
bounded before it is made. Only replacements are measured, since their bound is far from the usual
case.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import accumulate

import polars as pl

from fcd.errors import LimitError, Place
from fcd.expressions.sizes import NOTHING
from fcd.scoring.program import Program
from fcd.scoring.scorer import with_clock
from fcd.tables.batching import CELL_BYTES, evenly
from fcd.tables.table import ROW, Table

BATCH_BYTES = 64 * 2**20
_RECORD_BYTES = 256 * 2**20
_MOST_GROWTH = 100
_CHECK_BYTES = 32
_QUICK_WIDTH = 1000
_LIMIT = "(the limit on derived values)"


def is_slow_to_start(program: Program) -> bool:
    """Tell whether even one record would hold up a lane."""
    return program.width > _QUICK_WIDTH


class Weights:
    """The weights measure a table's records, and refuse those that would grow too far."""

    def __init__(self, program: Program, table: Table, file: str = "") -> None:
        self._program, self.whole, self._file = program, table, file
        self._steps = steps = program.steps
        self._read = {name for names in steps.growth for name in names}
        self._cells = CELL_BYTES * len(table.shape.schema)
        self._fixed = self._cells + _CHECK_BYTES * len(program.checks)
        self._has_lists = any(map(steps.holds_lists, self._read))
        self.total = 0
        """The records that have come by in the last pass weigh so much."""

    def at_most(self, records: int, size: int) -> float:
        """Bound the weight of records that have `size` bytes in all, without reading them."""
        if self._has_lists or self._steps.guards:
            return math.inf
        made = sum((growth.made for growth in self._steps.growth.values()), NOTHING)
        return records * (self._fixed + made.constant) + size * made.copies

    @property
    def table(self) -> Table:
        """Give the table in batches that are light enough."""
        return replace(self.whole, parts=self._parts, cells=None)

    def _parts(self, keys: Collection[str]) -> Iterator[pl.DataFrame]:
        self.total = sent = kept = 0
        is_fixed = self.at_most(0, 1) == 0 and not any(
            growth.kept.constant for growth in self._steps.growth.values()
        )
        for batch in self.whole.batches(keys if is_fixed else {*keys, *self._read}):
            if is_fixed:
                self.total += (weight := int(self.at_most(batch.height, 0)))
                yield from evenly(batch, weight / BATCH_BYTES)
                continue
            sizes = self._program.run("sizes", self._sizes, batch.select(ROW, *sorted(self._read)))
            sent, kept = sent + int(sizes["sent"].sum()), kept + int(sizes["kept"].sum())
            self._refuse_if_huge(sizes, is_bomb=kept > max(_RECORD_BYTES, _MOST_GROWTH * sent))
            self.total += int(sizes["made"].sum())
            heights = (sizes["made"].cum_sum() // BATCH_BYTES).rle().struct.field("len")
            for start, height in zip(accumulate(heights, initial=0), heights, strict=False):
                yield self._guarded(batch.slice(start, height))

    def _sizes(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        steps, made, kept = self._steps, [], []
        for names, growth in steps.growth.items():
            lists = [pl.col(name).list.len() for name in names if steps.holds_lists(name)]
            items, longest = pl.max_horizontal(1, *lists), steps.longest(names)
            fixed = growth.made.constant + CELL_BYTES * len(names)
            made.append(items * (growth.made.copies * longest + fixed))
            kept.append(items * (growth.kept.copies * longest + growth.kept.constant))
        texts = (
            (pl.col(name).list.join(" ") if steps.holds_lists(name) else pl.col(name))
            for name in self._read
        )
        return frame.with_columns(
            made=pl.sum_horizontal(self._fixed, *made),
            kept=pl.sum_horizontal(kept),
            sent=pl.sum_horizontal(float(self._cells), *(t.str.len_bytes() for t in texts)),
        )

    def _refuse_if_huge(self, sizes: pl.DataFrame, *, is_bomb: bool) -> None:
        if (rows := sizes.filter(pl.col("made") > _RECORD_BYTES)[ROW]).len():
            cause = f"the rules' SQL could make more than {_RECORD_BYTES:,} bytes of this record"
            raise LimitError(f"{cause} {_LIMIT}", Place(self._file, rows[0]))
        if is_bomb:
            cause = f"the derived terms could be more than {_MOST_GROWTH} times the records' size"
            raise LimitError(f"{cause} {_LIMIT}", Place(self._file))

    def _guarded(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Run the measured limits, since a server must know before it accepts the message."""
        if guards := {f"guard {n}": guard for n, guard in enumerate(self._steps.guards)}:
            clocked = with_clock(batch, datetime.now(UTC))
            self._program.run("guards", lambda frame: self._steps.select(frame, guards), clocked)
        return batch
