"""Why a reader holds a row back, where it is not for surplus cells.

The fault takes the place of the surplus. So it fails `record.shape`, and stays with the record
in every format until someone empties `dq_surplus`.
"""

from enum import Enum

import polars as pl

from fcd.tables.table import SURPLUS
from fcd.values.text import json_array

_TOO_WIDE = "the row has more cells than there are columns; is a delimiter unquoted?"


class Fault(Enum):
    CUT = "(cut)", "the row seems to be a piece of a record; is a line break unquoted?"
    ONE_CELL = (
        "(one cell)",
        "the whole row stands in its first cell; is it in quotes, or has it another delimiter?",
    )

    def __init__(self, word: str, reason: str) -> None:
        self.surplus = json_array([word])
        self.reason = reason


def has_fault() -> pl.Expr:
    return pl.col(SURPLUS).is_in([fault.surplus for fault in Fault]).fill_null(False)


def shape_reason() -> pl.Expr:
    known = (pl.when(pl.col(SURPLUS) == each.surplus).then(pl.lit(each.reason)) for each in Fault)
    return pl.coalesce(*known, pl.lit(_TOO_WIDE))


def reason_of(surplus: str) -> str:
    return next((fault.reason for fault in Fault if fault.surplus == surplus), _TOO_WIDE)
