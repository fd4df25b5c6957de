"""A waiver holds for the values that were waived, unless it is for any.

Its `value` names the terms that its check reads, and `sent` is a digest of what they held.
"""

import json

import polars as pl

from fcd.scoring.check import SHAPE_CHECK, Check
from fcd.scoring.program import Program
from fcd.tables.table import RECORD, Shape
from fcd_manager.history.identity import terms_behind, texts_of, value_digests

ANY_VALUE = "*"
FOUND = "found digest"

COVERS = ((pl.col("value") == ANY_VALUE) | (pl.col("sent") == pl.col(FOUND))).fill_null(False)


def terms_text(check: Check, program: Program) -> str:
    """A misshapen row is waived with all its cells."""
    is_whole = check.id == SHAPE_CHECK
    terms = texts_of(program.shape) if is_whole else terms_behind(check, check.reads, program)
    return json.dumps(list(terms))


def beside_values(waivers: pl.DataFrame, ruled: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """Give each waiver, which has its record's number, the digest of what is `FOUND` there.

    The records have their fixes, since those are the values that the check sees.
    """
    parts = [waivers.clear().with_columns(pl.lit(None, pl.Int64).alias(FOUND))]
    for (terms,), alike in waivers.group_by("value"):
        theirs = alike.select(RECORD).join(ruled, on=RECORD, maintain_order="left")
        names = json.loads(terms) if terms not in (None, ANY_VALUE) else []
        parts.append(alike.with_columns(value_digests(theirs, shape, names).alias(FOUND)))
    return pl.concat(parts)
