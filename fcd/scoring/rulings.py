"""A ruling is what a steward or an earlier message has decided about a single record.

The records stay as they were sent. Their rulings travel beside them, a row for each, and are laid
over a batch whenever it is read.
"""

from enum import StrEnum

import polars as pl

from fcd.cleaning.columns import KEPT, beside
from fcd.tables.table import RECORD, TIDY


class RulingKind(StrEnum):
    FIX = "fix"
    """The column whose key is `name` takes `value`; a repeated term takes it as a JSON array."""
    WAIVER = "waiver"
    """The check whose id is `name` does not apply where it would fail."""
    DISCARD = "discard"
    """The record is quarantined, and no other is compared with it."""
    CLASH = "clash"
    """The check whose id is `name` fails against records elsewhere. `value` has its parameters."""
    ADMITTED = "admitted"
    """This version of the record has passed before, and passes whatever the checks say today."""


SCHEMA = pl.Schema(
    {
        RECORD: pl.Int64(),
        "kind": pl.String(),
        "name": pl.String(),
        "value": pl.String(),
        "id": pl.String(),
    }
)
NO_RULINGS = pl.DataFrame(schema=SCHEMA)

DISCARDED, ADMITTED = "discarded", "admitted"
DISCARD_FINDING = "record.discarded"


def waiver_column(check_id: str) -> str:
    return f"waived {check_id}"


def clash_column(check_id: str) -> str:
    return f"clash {check_id}"


def with_rulings(batch: pl.DataFrame, rulings: pl.DataFrame) -> pl.DataFrame:
    """Lay the rulings over a batch. Every batch of a message gets the same further columns."""
    if rulings.is_empty():
        return batch
    ordered = rulings.sort("kind", "name")
    for (kind, name), alike in ordered.group_by("kind", "name", maintain_order=True):
        alike = alike.unique(RECORD, keep="first", maintain_order=True)
        is_ruled = pl.col(RECORD).is_in(alike[RECORD].implode())
        value = pl.col(RECORD).replace_strict(
            alike[RECORD], alike["value"], default=None, return_dtype=pl.String
        )
        match kind:
            case RulingKind.FIX if name in batch.columns:
                batch = _fixed(batch, name, is_ruled, value)
            case RulingKind.WAIVER:
                batch = batch.with_columns(is_ruled.alias(waiver_column(name)))
            case RulingKind.DISCARD:
                batch = batch.with_columns(is_ruled.alias(DISCARDED))
            case RulingKind.ADMITTED:
                batch = batch.with_columns(is_ruled.alias(ADMITTED))
            case RulingKind.CLASH:
                batch = batch.with_columns(value.alias(clash_column(name)))
    return batch


def _fixed(batch: pl.DataFrame, key: str, is_fixed: pl.Expr, value: pl.Expr) -> pl.DataFrame:
    """Replace cells, and drop what the source said of them, such as that they were typed."""
    if isinstance(batch.schema[key], pl.List):
        value = value.str.json_decode(pl.List(pl.String))
    changes = {key: value, TIDY: pl.lit(False), f"{key}.exact": pl.lit(False)}
    changes |= {f"{key}.provenance": pl.lit(None), f"{key}.paired": pl.lit(None)}
    is_kept = (is_fixed & value.eq_missing(pl.col(key))).alias(beside(key, KEPT))
    return batch.with_columns(
        *(
            pl.when(is_fixed).then(new).otherwise(pl.col(name)).alias(name)
            for name, new in changes.items()
            if name in batch.columns
        ),
        is_kept,
    )
