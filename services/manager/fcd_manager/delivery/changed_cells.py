"""A result's changed cells are found by cleaning its message again, with its plan and rulings.

So no further copy of the values is stored, which erasure and expiry would have to reach.
"""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from fcd.cleaning.columns import SENT, beside
from fcd.lexicon import value_map
from fcd.scoring.changes import changes_in
from fcd.scoring.program import Program
from fcd.scoring.sensitive import MASK
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.results.stored_results import ResultSide
from fcd_runtime.bus.envelope import Envelope


def changed_cells(
    store: RecordStore, envelope: Envelope, side: ResultSide
) -> Iterator[pl.DataFrame]:
    """Yield the changes in each of the message's batches, in one side's terms and values."""
    senders = store.program_as_sent(envelope.plan, envelope.shape)
    batches = replace(store.as_sent(envelope, senders), rulings=store.rulings(envelope))
    if side is ResultSide.SENDER or senders.plan.receiver is None:
        yield from (changes_in(senders, batch) for batch in batches.plain())
        return
    receivers = store.plans.program(envelope.plan, senders.shape, for_receiver=True)
    differs = pl.col("before").ne_missing(pl.col("after")) | (pl.col("after") == MASK)
    for batch in batches.plain():
        yield changes_in(receivers, _in_receivers_values(senders, batch)).filter(differs)


def _in_receivers_values(program: Program, batch: pl.DataFrame) -> pl.DataFrame:
    plan, mapped = program.plan, []
    for column in program.shape.columns:
        if changes := value_map(plan.sender, plan.receiver, column.concept):
            for name in {column.key, beside(column, SENT)} & {*batch.columns}:
                each = pl.element().replace(changes)
                cells = pl.col(name)
                mapped.append(cells.list.eval(each) if column.repeated else cells.replace(changes))
    return batch.with_columns(mapped)
