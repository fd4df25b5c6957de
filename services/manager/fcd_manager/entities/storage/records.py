"""A set's records are read and written as frames, which have the columns of `SetRecord`."""

from collections.abc import Collection, Sequence
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlmodel import Session, col, delete

from fcd.matching.records import FORM, IDENTITY, ONLY_ONE, SOURCE, Records, qualifier_key, value_key
from fcd.rules.match import MatchSettings
from fcd_manager.entities.tables import SetRecord
from fcd_manager.history.storage.revisions import buckets_of
from fcd_manager.results.identity import digests
from fcd_runtime.storage.bulk import among, insert_frame, read_frame
from fcd_runtime.storage.database import changed

SCHEMA = pl.Schema(
    {
        "number": pl.Int64(),
        "feed": pl.String(),
        "key": pl.String(),
        "bucket": pl.Int64(),
        "block": pl.Int64(),
        "position": pl.Int64(),
        "at": pl.Int64(),
        "content": pl.String(),
        "slipped": pl.String(),
        "form": pl.Int64(),
        "spellings": pl.String(),
        "entity": pl.Int64(),
    }
)
NONE = pl.DataFrame(schema=SCHEMA)
IS_HELD = pl.col("content").is_not_null()
"""This is false for a record that has left its receiver's table."""

_ROWS_AT_ONCE = 50_000
_SELECTED = sa.select(*(getattr(SetRecord, name) for name in SCHEMA))


def blank(*columns: str) -> list[pl.Expr]:
    return [pl.lit(None, SCHEMA[name]).alias(name) for name in columns]


def of_all(session: Session, name: str, **equal: Any) -> pl.DataFrame:
    return read_frame(session, _SELECTED.filter_by(entity_set=name, **equal), SCHEMA)


def with_any(
    session: Session, name: str, column: str, values: Collection[int], **equal: Any
) -> pl.DataFrame:
    """Read the records that have one of these numbers, entities, forms or buckets."""
    if not len(values):
        return NONE
    theirs = among(session, getattr(SetRecord, column), sorted(set(values)))
    return read_frame(session, _SELECTED.filter_by(entity_set=name, **equal).where(theirs), SCHEMA)


def with_keys(session: Session, name: str, feed: str, keys: Sequence[str]) -> pl.DataFrame:
    near = with_any(session, name, "bucket", buckets_of(keys).to_list(), feed=feed)
    return near.filter(pl.col("key").is_in(list(keys)))


def entities_with(session: Session, name: str, numbers: Collection[int]) -> set[int]:
    own = sa.select(col(SetRecord.entity)).filter_by(entity_set=name)
    found = session.connection().scalars(own.where(among(session, SetRecord.number, numbers)))
    return set(filter(None, found))


def entities_after(session: Session, name: str, after: int, most: int) -> list[int]:
    """List the set's ids in their order."""
    entity = col(SetRecord.entity)
    own = sa.select(entity).filter_by(entity_set=name).where(entity > after).distinct()
    return list(session.connection().scalars(own.order_by(entity).limit(most)))


def insert(session: Session, name: str, rows: pl.DataFrame) -> None:
    for some in rows.select(list(SCHEMA)).sort("number").iter_slices(_ROWS_AT_ONCE):
        insert_frame(session, SetRecord, some.with_columns(entity_set=pl.lit(name)))


def remove(session: Session, name: str, numbers: pl.Series) -> None:
    for (some,) in numbers.sort().to_frame().iter_slices(_ROWS_AT_ONCE):
        theirs = among(session, SetRecord.number, some.to_list())
        changed(session, delete(SetRecord).filter_by(entity_set=name).where(theirs))


def as_content(values: pl.DataFrame) -> pl.Series:
    """Write each row as JSON, in one way whatever the columns' order and the empty ones are."""
    in_order = sorted(values.columns, key=lambda name: int(name[1:]))
    return values.select(_as_json(pl.struct(in_order)).alias("content")).to_series()


def as_stored_forms(forms: pl.DataFrame) -> pl.DataFrame:
    """Give the kernel's forms as the columns `form` and `spellings`."""
    spellings = _as_json(pl.struct(pl.exclude(FORM)))
    return forms.select(form=pl.col(FORM).reinterpret(signed=True), spellings=spellings)


def forms_in(rows: pl.DataFrame, settings: MatchSettings) -> pl.DataFrame:
    """Reverse `as_stored_forms`."""
    keys = (key(at) for at in range(len(settings.terms)) for key in (value_key, qualifier_key))
    columns = pl.Struct(dict.fromkeys((ONLY_ONE, *keys), pl.String))
    spellings = pl.col("spellings").str.json_decode(columns).struct.unnest()
    return rows.select(pl.col("form").reinterpret(signed=False).alias(FORM), spellings)


def _as_json(cells: pl.Expr) -> pl.Expr:
    # A value's own quotes are escaped, so no value holds this pattern.
    text = cells.struct.json_encode().str.replace_all(r'"[a-z0-9_.]+":null,?', "")
    return text.str.replace(r",\}$", "}")


def as_records(rows: pl.DataFrame, terms: Sequence[str]) -> Records:
    """Give held records as the kernel takes them."""
    columns = pl.Struct({f"c{at}": pl.String for at in range(len(terms))})
    values = rows["content"].str.json_decode(columns).struct.unnest() if terms else pl.DataFrame()
    identities = digests(rows["feed"] + "/" + rows["key"]).reinterpret(signed=False)
    own = [rows["feed"].alias(SOURCE), identities.alias(IDENTITY)]
    return Records(tuple(terms), pl.DataFrame([*values, *own]))
