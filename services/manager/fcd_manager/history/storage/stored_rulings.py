"""The stewards' rulings are read here, and matched with the records that they are about."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import polars as pl
from sqlalchemy import select
from sqlmodel import Session, update

from fcd.scoring import rulings as kernel
from fcd.scoring.check import SHAPE_CHECK, Check
from fcd.scoring.program import Program
from fcd.scoring.rulings import NO_RULINGS, RulingKind, with_rulings
from fcd.tables.table import RECORD, SURPLUS, Column, Shape, nulls
from fcd.values.text import json_array, map_distinct, name_key
from fcd_manager.history.tables import IN_FORCE, Ruling
from fcd_manager.results.identity import (
    DIGEST,
    KEY,
    SURPLUS_TERM,
    terms_behind,
    texts_of,
    value_digests,
    with_inputs_of_repairs,
)
from fcd_runtime.storage.bulk import among, read_frame, update_all
from fcd_runtime.storage.database import changed

SCHEMA = pl.Schema(
    {
        **dict.fromkeys(["id", KEY, "kind", "name", "value", "decision"], pl.String()),
        **dict.fromkeys(["sent", "whole", "made_at", "until"], pl.Int64()),
    }
)
RULINGS = select(*(getattr(Ruling, name) for name in SCHEMA))

_NO_FIXES = pl.DataFrame(schema={**SCHEMA, RECORD: pl.Int64()})
IS_FIX = pl.col("kind") == RulingKind.FIX.value
IS_WAIVER = pl.col("kind") == RulingKind.WAIVER.value

ANY_VALUE = "*"
FOUND = "found digest"

# A waiver's `value` names the terms that its check reads, and `sent` is a digest of what they held.
# It holds for those values, unless it is for any.
COVERS = ((pl.col("value") == ANY_VALUE) | (pl.col("sent") == pl.col(FOUND))).fill_null(False)


def in_force(session: Session, feed: str, keys: Collection[str] | None = None) -> pl.DataFrame:
    query = RULINGS.filter_by(feed=feed, ended_at=IN_FORCE)
    if keys is not None:
        query = query.where(among(session, Ruling.key, keys))
    return read_frame(session, query, SCHEMA)


def end(session: Session, ids: Collection[str], at: int, decision: str | None = None) -> None:
    if ids:
        theirs = update(Ruling).where(among(session, Ruling.id, ids))
        changed(session, theirs.values(ended_at=at, ended_by=decision))


def move(session: Session, feed: str, new_keys: Mapping[str, str]) -> None:
    """Let the rulings in force follow their records to other keys."""
    theirs = in_force(session, feed, new_keys.keys()).select("id", KEY).iter_rows()
    if rows := [{"id": ruling, KEY: new_keys[key]} for ruling, key in theirs]:
        update_all(session, Ruling, rows, {})


def meeting(in_effect: pl.DataFrame, records: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """Give each ruling its record's number, and tell in `holds` whether the values let it hold."""
    met = in_effect.join(records.select(KEY, RECORD, DIGEST), on=KEY)
    is_same_copy = (pl.col("whole") == pl.col(DIGEST)).fill_null(True)
    is_same_record = is_same_copy & (pl.col("sent") == pl.col(DIGEST))
    parts = [met.filter(~IS_FIX, ~IS_WAIVER).with_columns(holds=is_same_record)]
    for (term,), fixes in met.filter(IS_FIX).group_by("name"):
        theirs = fixes.select(RECORD).join(records, on=RECORD, maintain_order="left")
        is_same_value = fixes["sent"] == value_digests(theirs, shape, [term])
        parts.append(fixes.with_columns(holds=is_same_copy & is_same_value))
    if (waived := met.filter(IS_WAIVER)).height:
        wider, rulings = as_rulings(pl.concat(parts).filter("holds", IS_FIX), shape)
        theirs = records.join(waived, on=RECORD, how="semi")
        found = beside_values(waived, with_rulings(filled_up(theirs, wider), rulings), wider)
        parts.append(found.with_columns(holds=is_same_copy & COVERS).drop(FOUND))
    return pl.concat(parts)


def filled_up(records: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """Add the columns that a fix has added to the shape, without values."""
    present = set(records.columns)
    absent = {key: dtype for key, dtype in shape.schema.items() if key not in present}
    return records.hstack([nulls(key, absent[key], records.height) for key in absent])


def applying(
    in_effect: pl.DataFrame, records: pl.DataFrame, shape: Shape, clock: int
) -> tuple[Shape, pl.DataFrame]:
    """Give the shape, with any column that a fix adds, and the rulings as scoring takes them."""
    if in_effect.is_empty():
        return shape, NO_RULINGS
    is_current = pl.col("until").is_null() | (pl.col("until") > clock)
    return as_rulings(meeting(in_effect, records, shape).filter("holds", is_current), shape)


def fixes_of(session: Session, revisions: pl.DataFrame) -> pl.DataFrame:
    """Read the fixes that these revisions were judged with, each beside its record's number."""
    fixed = revisions.select(RECORD, id=pl.col("fixes").str.split(" ")).drop_nulls()
    if fixed.is_empty():
        return _NO_FIXES
    named = fixed.explode("id", empty_as_null=False)
    fixes = read_frame(session, RULINGS.where(among(session, Ruling.id, set(named["id"]))), SCHEMA)
    return fixes.join(named, on="id")


def as_rulings(met: pl.DataFrame, shape: Shape) -> tuple[Shape, pl.DataFrame]:
    """Do as `applying` does, for rulings that stand beside their records' numbers already."""
    if met.is_empty():
        return shape, NO_RULINGS
    shape = _widened(shape, sorted(set(met.filter(IS_FIX)["name"])))
    columns = {name_key(column.name): column for column in shape.columns}
    parts = [met.filter(~IS_FIX)]
    for (term,), fixes in met.filter(IS_FIX).group_by("name"):
        column, values = columns.get(name_key(term)), fixes["value"]
        if column and column.repeated:
            values = map_distinct(values, _as_array, pl.String()).alias("value")
        parts.append(fixes.with_columns(values, name=pl.lit(column.key if column else SURPLUS)))
    return shape, pl.concat(parts).select(list(kernel.SCHEMA)).sort(RECORD, "id")


def end_outdated(session: Session, feed: str, changes: pl.DataFrame, shape: Shape) -> None:
    """End the fixes and discards of records for which the provider has sent something else."""
    resent = changes.filter(pl.col("was").is_not_null())
    if resent.is_empty():
        return
    in_effect = in_force(session, feed, resent[KEY].to_list())
    outdated = outdated_by(in_effect, resent, shape).join(resent.select(RECORD, "at"), on=RECORD)
    for (at,), ended in outdated.group_by("at"):
        end(session, ended["id"].to_list(), at)


def outdated_by(in_effect: pl.DataFrame, records: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """Find the fixes and discards that the records end. A term that is left out has not changed."""
    sent = {SURPLUS_TERM, *(name_key(each.name) for each in shape.columns if not each.is_added)}
    met = meeting(in_effect.filter(~IS_WAIVER), records, shape).filter(~pl.col("holds"))
    left_out = [term for term in set(met.filter(IS_FIX)["name"]) if name_key(term) not in sent]
    return met.filter(~(IS_FIX & pl.col("name").is_in(left_out)))


def _widened(shape: Shape, terms: Iterable[str]) -> Shape:
    columns, known = list(shape.columns), {*map(name_key, texts_of(shape)), SURPLUS_TERM}
    for term in terms:
        if name_key(term) not in known:
            known.add(name_key(term))
            position = max((each.position + 1 for each in columns), default=0)
            columns.append(Column(term, position, is_added=True))
    return shape if len(columns) == len(shape.columns) else replace(shape, columns=tuple(columns))


def _as_array(text: str) -> str:
    """Read a steward's value as a JSON array: several are written so, and one as it is."""
    try:
        values = json.loads(text)
    except (ValueError, RecursionError):
        values = None
    is_array = isinstance(values, list) and all(isinstance(each, str) for each in values)
    return json_array(values if is_array else [text])


def terms_text(check: Check, program: Program) -> str:
    """Give the `value` of a waiver of this check. A misshapen row is waived with all its cells."""
    is_whole = check.id == SHAPE_CHECK
    terms = texts_of(program.shape) if is_whole else terms_behind(check, check.reads, program)
    read = {source for term in check.reads for source in (term.identity, *term.sources)}
    read = with_inputs_of_repairs(program, read)
    further = (column.name for column in program.shape.columns if column.key in read)
    return json.dumps(list(dict.fromkeys([*terms, *further])))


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
