"""Where cleaning is off, a sample of the failing records shows how much it would mend.

To clean them all would take as long as the cleaning that nobody has asked for.
"""

from collections.abc import Sequence

import polars as pl

from fcd.checks.kind import Dimension
from fcd.errors import LimitError
from fcd.scoring.check import Check
from fcd.scoring.program import Program
from fcd.tables.queries import evaluate
from fcd.tables.table import CLOCK, RECORD

COUNTED_IN_FULL = 10_000
"""Of the records after so many, one stands for `_STRIDE`."""
_STRIDE = 211


def failing_sample(program: Program, scored: pl.DataFrame) -> pl.DataFrame:
    """Pick those of a batch's failing records that are tried."""
    checks, number = _checks_of_values(program), pl.col(RECORD)
    picked = scored.select(RECORD, CLOCK, *program.shape.schema, *(each.column for each in checks))
    picked = picked.filter((number <= COUNTED_IN_FULL) | (number % _STRIDE == 0))
    failing = picked.filter(pl.any_horizontal(False, *(each.failed for each in checks)))
    # A copy lets the batch go, whose buffers the picked texts would hold on to.
    copy = failing.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest())
    return pl.read_ipc_stream(copy.getvalue())


def repairable_failures(program: Program, samples: Sequence[pl.DataFrame]) -> int:
    """Count the failures that cleaning would mend, apart from those between records."""
    failing = pl.concat(samples) if samples else pl.DataFrame()
    if failing.is_empty():
        return 0
    checks = [each for each in _checks_of_values(program) if not failing[each.column].all()]
    cleaner = program.possible_cleaner
    keys = cleaner.inputs_of(program.steps.inputs_of(each.outcome for each in checks))
    unread = [key for column in program.shape.columns for key in column.schema if key not in keys]
    mended = pl.sum_horizontal(each.failed & each.outcome.ne_missing(False) for each in checks)
    weight = pl.when(pl.col(RECORD) > COUNTED_IN_FULL).then(_STRIDE).otherwise(1)
    try:
        cleaned = cleaner.apply(failing.drop(unread).rechunk()).lazy()
        return int(evaluate(program.steps.select(cleaned, {"n": (mended * weight).sum()})).item())
    except LimitError:  # a fix that nobody has asked for must not end the run
        return 0


def _checks_of_values(program: Program) -> list[Check]:
    alone = (each for each in program.checks if each.terms and not each.grouping)
    return [each for each in alone if each.dimension is not Dimension.STRUCTURE]
