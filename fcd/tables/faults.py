"""A reader holds a row back for surplus cells, or for one of the faults that are listed here.

The fault takes the place of the surplus. So it fails `record.shape`, and stays with the record
in every format until someone empties `dq_surplus`.
"""

from enum import Enum

import polars as pl

from fcd.tables.table import ROW, SURPLUS, Table
from fcd.values.text import json_array

_TOO_WIDE = "the row has more cells than there are columns; is a delimiter unquoted?"


class RowFault(Enum):
    CUT = (
        "(cut)",
        (
            "the row may be a piece of a record; is a line break unquoted? "
            "If the file leaves out empty last cells, add --short-rows"
        ),
    )
    ONE_CELL = (
        "(one cell)",
        "the whole row stands in its first cell; is it in quotes, or has it another delimiter?",
    )
    ERROR = "(error)", "a cell holds the error of a formula, such as #N/A; mend the formula"
    LONG_NUMBER = (
        "(long number)",
        "a spreadsheet may have rounded a number of more than 15 digits; enter it as text",
    )
    NESTED = "(nested)", "an object stands where the rules check a value, or a text for an object"

    def __init__(self, word: str, reason: str) -> None:
        self.surplus = json_array([word])
        self.reason = reason


def has_fault() -> pl.Expr:
    return pl.col(SURPLUS).is_in([fault.surplus for fault in RowFault]).fill_null(False)


def shape_reason() -> pl.Expr:
    known = (
        pl.when(pl.col(SURPLUS) == each.surplus).then(pl.lit(each.reason)) for each in RowFault
    )
    return pl.coalesce(*known, pl.lit(_TOO_WIDE))


def reason_of(surplus: str, too_wide: str = _TOO_WIDE) -> str:
    return next((fault.reason for fault in RowFault if fault.surplus == surplus), too_wide)


def first_misfit(table: Table) -> str | None:
    """Say which row is the first to fail `record.shape`, and why."""
    for batch in table.batches([SURPLUS]) if table.shape.has_surplus else ():
        for row, surplus in batch.select(ROW, SURPLUS).drop_nulls().iter_rows():
            return f"in row {row}, {reason_of(surplus)}"
    return None
