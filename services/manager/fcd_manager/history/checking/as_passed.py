"""A version keeps the repairs with which it was judged, whatever the feed's rules say later.

Or one that has passed only as cleaned would reach the receiver unrepaired. Its key alone follows
the present cleaning, so that the provider can go on replacing and deleting it.
"""

from dataclasses import replace

import polars as pl
from sqlmodel import Session

from fcd.rules.model import Severity
from fcd.scoring.program import Program
from fcd.scoring.rulings import NO_RULINGS
from fcd.tables.table import CLOCK, TIDY, Column, Shape
from fcd.values.dates import MOMENT
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.history.checking.rescoring import BoundRecords
from fcd_manager.history.storage import stored_rulings
from fcd_manager.history.storage.revisions import IS_PASSED
from fcd_manager.history.storage.stored_records import StoredRecords
from fcd_manager.results.identity import is_keyed, key_parts
from fcd_manager.results.repairs import key_cleaning, repaired_keys
from fcd_runtime.storage.columns import now


def as_judged(store: RecordStore, session: Session, stored: StoredRecords) -> BoundRecords:
    """Bind revisions to their own plan, fixes and clocks."""
    fixes = stored_rulings.fixes_of(session, stored.records)
    shape, rulings = stored_rulings.as_rulings(fixes, stored.shape)
    records = stored.records.with_columns(pl.col("at").cast(MOMENT).alias(CLOCK))
    program = store.program_as_sent(stored.plan, shape)
    return BoundRecords.of(program, shape, records, rulings, now())


def as_passed(
    store: RecordStore, judged: BoundRecords, keyed_by: Program, program: Program
) -> BoundRecords:
    """Bind records `as_judged` to a program, with their own repairs and the keys of `keyed_by`.

    If the program would repair them otherwise, they come repaired, and it is kept from cleaning.
    """
    bound = replace(judged, program=program, records=judged.records.drop(CLOCK))
    own, cleaned = judged.program, judged.ruled
    spellings = [(each.plan.cleans, key_cleaning(each.plan)) for each in (own, keyed_by)]
    if is_keyed(keyed_by.plan) and spellings[0] != spellings[1]:
        cleaned = _with_keys_of(keyed_by, judged)
    changing = {*repaired_keys(own), *repaired_keys(keyed_by), *repaired_keys(program)}
    if _filled(program, bound.shape) == _filled(own, bound.shape) and all(
        key in cleaned.columns and cleaned[key].equals(bound.ruled[key]) for key in changing
    ):
        return bound
    shape = replace(bound.shape, columns=(*bound.shape.columns, *_filled(own, bound.shape)))
    records = bound.records.with_columns(cleaned[key] for key in shape.schema)
    plain = store.program_without_cleaning(program.plan, shape)
    return BoundRecords(plain, shape, records, NO_RULINGS, bound.clock)


def _filled(program: Program, shape: Shape) -> list[Column]:
    """Give the columns that the rules' fixes add to those of the shape."""
    return [column for column in program.shape.columns if column.key not in shape.schema]


def _with_keys_of(program: Program, judged: BoundRecords) -> pl.DataFrame:
    """Give the cleaned records this program's keys. A passed one gets no key that would fail."""
    own, theirs = judged.ruled, replace(judged, program=program).ruled
    is_worse = _has_bad_key(program, theirs) & ~_has_bad_key(judged.program, own)
    stays = is_worse & judged.records.select(IS_PASSED).to_series()
    columns = (each for each in judged.shape.columns if each.key in key_parts(program))
    keys = [key for column in columns for key in column.schema]
    cells = (pl.when(stays).then(key).otherwise(pl.lit(theirs[key])).alias(key) for key in keys)
    return own.with_columns(*cells, pl.lit(False).alias(TIDY))


def _has_bad_key(program: Program, cleaned: pl.DataFrame) -> pl.Series:
    parts = key_parts(program)
    checks = [
        check
        for check in program.checks
        if check.terms and not check.grouping and check.severity is not Severity.WARN
        if all(term.identity in parts for term in check.terms)
    ]
    if not checks:
        return pl.repeat(False, cleaned.height, eager=True)

    def build(frame: pl.LazyFrame) -> pl.LazyFrame:
        fails = pl.any_horizontal(check.outcome.eq_missing(False) for check in checks)
        return program.steps.append(frame, {"bad key": fails}).select("bad key")

    return program.run("bad key", build, cleaned).to_series()
