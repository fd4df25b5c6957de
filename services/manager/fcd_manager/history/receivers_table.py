"""The receiver's table holds the latest passed version of every current record.

The receiver knows a record only by the key that it was given. So the copies that were sent under
one key are one row there, and a record whose key a steward has fixed stands under the new key.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import polars as pl
from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from fcd.errors import FcdError
from fcd.scoring.outputs import if_passed, values_of
from fcd.scoring.program import Program
from fcd.scoring.rulings import RulingKind
from fcd.tables.table import CLOCK, Column, Shape
from fcd.values.text import name_key
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.checking.as_passed import as_judged, as_passed
from fcd_manager.history.checking.rescoring import BoundRecords, Rescorer
from fcd_manager.history.storage import revisions, stored_records, writer
from fcd_manager.history.storage.revisions import (
    IS_PASSED,
    IS_VANISHED,
    REVISION,
    REVISION_SCHEMA,
    retractions_of,
)
from fcd_manager.history.storage.stored_records import StoredRecords
from fcd_manager.history.storage.value_blocks import shape_from_json
from fcd_manager.history.tables import Ruling, UncoveredRecord, ValueBlock
from fcd_manager.results.changes import NO_KEYS, RECORD_KEY
from fcd_manager.results.identity import (
    FIRST_COPY,
    KEY,
    is_keyed,
    key_columns,
    key_sources,
    keys_in,
)
from fcd_runtime.storage.bulk import insert_absent

HELD_AS, IS_LATEST = "held as", "is latest"

PlanOf = Callable[[StoredRecords], str]

_RULED_NAMES = (
    select(Ruling.name).filter_by(feed=bindparam("feed"), kind=bindparam("kind")).distinct()
)
_NO_FIXED_KEYS = pl.DataFrame(schema={**REVISION_SCHEMA, "fixed key": pl.String})
_NO_VERSIONS = pl.DataFrame(schema={**revisions.SCHEMA, HELD_AS: pl.String, IS_LATEST: pl.Boolean})


class Removal(NamedTuple):
    keys: pl.DataFrame
    """The receiver must drop these keys."""
    uncovered: list[str]
    """These records take the place of one that is gone, since a value map gives them its key."""


class ReceiversTable:
    """The table is worked out from one state of a feed's history. After a change, make another."""

    def __init__(self, store: RecordStore, session: Session, feed: Feed) -> None:
        self.store, self.session, self.feed = store, session, feed
        self._has_mapped_keys = False

    def revisions_of(self, keys: Collection[str] | None) -> pl.DataFrame:
        """Read all the revisions that bear on these keys' rows; without keys, on any row."""
        session, feed, fixed = self.session, self.feed.name, self._fixed_keys
        if keys is None:
            return revisions.of_all(session, feed)
        return revisions.with_copies(session, feed, {*keys, *fixed[KEY], *fixed["fixed key"]})

    def buckets_with(self, buckets: Collection[int]) -> list[int]:
        """Add to these buckets those that bear on their rows, since a fix has changed a key."""
        fixed = self._fixed_keys
        return sorted({*buckets, *revisions.buckets_of([*fixed[KEY], *fixed["fixed key"]])})

    def versions(self, keys: Collection[str] | None) -> pl.DataFrame:
        return self.versions_in(self.revisions_of(keys))

    def versions_under(self, keys: Collection[str]) -> pl.DataFrame:
        """Give only the versions that these records are held as, or that are held as these keys."""
        wanted = pl.DataFrame({KEY: list(keys)}, {KEY: pl.String}).select(FIRST_COPY)[KEY].implode()
        return self.versions(keys).filter(FIRST_COPY.is_in(wanted) | pl.col(HELD_AS).is_in(wanted))

    def versions_in(self, known: pl.DataFrame) -> pl.DataFrame:
        """Choose the revision that the receiver holds under each key.

        `HELD_AS` is that key, and `IS_LATEST` is false where a newer version is held back.
        """
        if known.is_empty() or (passed := known.filter(IS_PASSED)).is_empty():
            return _NO_VERSIONS
        if (retracted := self._retracted).height:
            passed = passed.join(retracted, on=REVISION, how="anti")
        if known["number"].max() == 1 and self._fixed_keys.is_empty():
            held = passed.with_columns(FIRST_COPY.alias(HELD_AS), pl.lit(True).alias(IS_LATEST))
        else:
            held = self._still_standing(revisions.latest(passed), known)
        if (held[HELD_AS] != held[KEY]).any():
            held = held.sort(IS_LATEST, "block", "position").unique(HELD_AS, keep="last")
        return held.select(_NO_VERSIONS.columns)

    def fixed_to(self, heads: pl.DataFrame, keys: pl.Series) -> pl.Series:
        """Name those of the records to which a steward's fix gives a key of this list."""
        fixed = self._fixed_keys.filter(pl.col("fixed key").is_in(keys))
        return heads.join(fixed, on=REVISION, how="semi")[KEY]

    def fixed_keys_of(self, keys: Collection[str]) -> list[str]:
        """Give the other keys that stewards' fixes have ever given these records."""
        return self._fixed_keys.filter(pl.col(KEY).is_in(list(keys)))["fixed key"].to_list()

    def bind_versions(
        self, versions: pl.DataFrame, plan: PlanOf | None = None
    ) -> Iterator[BoundRecords]:
        """Bind the versions to a plan, or else today's, with the fixes and repairs they had."""
        for stored, judged, program in self._with_programs(versions, plan):
            keyed_by = program if plan else self._program_for(stored, judged.shape, self._keyed_by)
            if any(each.plan.cleans for each in (judged.program, keyed_by, program)):
                yield as_passed(self.store, judged, keyed_by, program)
            else:
                yield replace(judged, program=program, records=judged.records.drop(CLOCK))

    def bind_for_todays_checks(self, versions: pl.DataFrame) -> Iterator[BoundRecords]:
        """Bind the versions to today's rules and cleaning, with the fixes that they had."""
        for _, judged, program in self._with_programs(versions, None):
            yield replace(judged, program=program, records=judged.records.drop(CLOCK))

    def _with_programs(
        self, versions: pl.DataFrame, plan: PlanOf | None
    ) -> Iterator[tuple[StoredRecords, BoundRecords, Program]]:
        for stored in stored_records.values_of(self.store, self.session, self.feed.name, versions):
            judged = replace(as_judged(self.store, self.session, stored), clock=self.rescorer.clock)
            yield stored, judged, self._program_for(stored, judged.shape, plan)

    def _keyed_by(self, stored: StoredRecords) -> str:
        return self._last_plan or stored.plan

    @cached_property
    def _last_plan(self) -> str | None:
        return writer.last_plan(self.session, self.feed.name)

    def keys_of(self, versions: pl.DataFrame, plan: PlanOf | None = None) -> pl.DataFrame:
        """Give the versions' keys in the receiver's terms. Without a key, none can be named."""
        named = self._spellings_of(versions, plan)
        return named.unique(RECORD_KEY, maintain_order=True).sort(RECORD_KEY)

    def keys_as_spelt_by(self, versions: pl.DataFrame, plan: str) -> pl.DataFrame:
        """Give the versions' values in the terms of today's key, as an earlier plan gave them."""
        todays = self.store.plans.get(self._last_plan or plan)
        frames = [
            self.as_received(bound, columns).hstack([bound.records[KEY].alias(RECORD_KEY)])
            for bound in self.bind_versions(versions, lambda _: plan)
            if (columns := key_columns(todays, bound.program.columns))
        ]
        return stacked(frames) if frames else NO_KEYS

    def outdated_keys(self, known: pl.DataFrame, plan: str) -> pl.DataFrame:
        """Give each key that a passed revision may have gone out with, and that it has lost."""
        passed = known.filter(IS_PASSED)
        new = self._spellings_of(passed, None)
        old = [self._spellings_of(passed, each) for each in (lambda _: plan, own_plan)]
        lost = [keys_not_among(each, new) for each in old if each.schema == new.schema]
        return keys_not_among(pl.concat([new.clear(), *lost]), new)

    def _spellings_of(self, versions: pl.DataFrame, plan: PlanOf | None) -> pl.DataFrame:
        frames = []
        for bound in self.bind_versions(versions, plan):
            keys = keys_in(bound.program, bound.ruled).alias(RECORD_KEY)
            if columns := key_columns(bound.program.plan, bound.program.columns):
                frames.append(self.as_received(bound, columns).hstack([keys]))
                mapped = self.store.decode(bound.program).values
                self._has_mapped_keys |= any(column.key in mapped for column in columns)
        return stacked(frames).drop_nulls(RECORD_KEY) if frames else NO_KEYS

    def removal_of(self, gone: pl.DataFrame, pending: pl.DataFrame | None = None) -> Removal:
        """Find what follows from versions that are gone. `pending` ones are yet to be stored."""
        if (keys := self.keys_of(gone)).is_empty():
            return Removal(keys, [])
        as_given = self.keys_of(gone, own_plan)
        # A value map may have changed, and may give any two records one key.
        is_mapped = self._has_mapped_keys
        known = self.revisions_of(None if is_mapped else keys[RECORD_KEY].to_list())
        held = self.versions_in(known if pending is None else pl.concat([known, pending]))
        if as_given.schema == keys.schema and not as_given.equals(keys):
            keys = pl.concat([keys, as_given]).unique(maintain_order=True)
        if not is_mapped:
            return Removal(keys.filter(~pl.col(RECORD_KEY).is_in(held[HELD_AS].implode())), [])
        others = self.keys_of(held)
        return Removal(keys_not_among(keys, others), _under(keys, others, held))

    def uncovered_by(self, gone: pl.DataFrame) -> list[str]:
        """Name the other records that the receiver would hold under these versions' keys."""
        keys = self.keys_of(gone)
        if not self._has_mapped_keys:
            return []
        held = self.versions(None).join(gone, on=KEY, how="anti")
        return _under(keys, self.keys_of(held), held)

    def as_received(self, bound: BoundRecords, wanted: Sequence[Column]) -> pl.DataFrame:
        """Give some of the program's columns under the receiver's names and with its values."""
        program, decoding = bound.program, self.store.decode(bound.program)
        values = if_passed(values_of(program.outputs) | dict(decoding.values))
        chosen = {column.key: values[column.key] for column in wanted}
        frame = program.run(
            ("received", *chosen),
            lambda records: program.steps.select(records, chosen),
            bound.ruled,
        )
        names = {column.key: column.name for column in decoding.columns}
        return pl.DataFrame([frame[each].alias(names[each]) for each in chosen])

    @cached_property
    def rescorer(self) -> Rescorer:
        return Rescorer(self.store, self.session, self.feed)

    def _program_for(self, stored: StoredRecords, shape: Shape, plan: PlanOf | None) -> Program:
        own = self.store.program_as_sent(stored.plan, shape)
        with suppress(FcdError):  # other rules may not fit these columns
            if plan:
                return self.store.program_as_sent(plan(stored), shape)
            todays = self.rescorer.bound_plan(stored.plan, shape).program
            if is_keyed(todays.plan) or not is_keyed(own.plan):
                return todays
        return own

    def _still_standing(self, passed: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
        """Leave out the revisions whose record has vanished since, or has lost its fixed key."""
        last = {"gone_in": pl.col("number").max(), "gone_at": pl.col("at").max()}
        gone = known.filter(IS_VANISHED).group_by(KEY).agg(**last)
        heads = revisions.latest(known).join(self._fixed_keys, on=REVISION, how="left")
        held = (
            passed.join(self._fixed_keys, on=REVISION, how="left")
            .with_columns(pl.coalesce("fixed key", FIRST_COPY).alias(HELD_AS))
            .join(heads.select(KEY, head="number", todays_key="fixed key"), on=KEY)
            .join(gone.select(KEY, "gone_in"), on=KEY, how="left")
            .join(gone.select(pl.col(KEY).alias(HELD_AS), "gone_at"), on=HELD_AS, how="left")
        )
        is_fixed = pl.col("fixed key").is_not_null()
        # A copy's version stays as long as anything is sent under its key.
        is_gone = (
            pl.when(is_fixed | (pl.col(KEY) == pl.col(HELD_AS)))
            .then(pl.col("gone_in") > pl.col("number"))
            .otherwise(pl.col("gone_at") >= pl.col("at"))
        )
        has_lost_key = is_fixed & pl.col("fixed key").ne_missing(pl.col("todays_key"))
        standing_ones = held.filter(~is_gone.fill_null(False), ~has_lost_key)
        return standing_ones.with_columns((pl.col("number") == pl.col("head")).alias(IS_LATEST))

    @cached_property
    def _retracted(self) -> pl.DataFrame:
        return retractions_of(self.session, self.feed.name)

    @cached_property
    def _fixed_keys(self) -> pl.DataFrame:
        """Give the few revisions in which a fix changes the key, each with its new key."""
        if not (fixes := self._fixes_of_keys()):
            return _NO_FIXED_KEYS
        theirs = revisions.of_keys(self.session, self.feed.name, set(fixes.values()))
        found = [_NO_FIXED_KEYS]
        for bound in self.bind_versions(theirs.filter(revisions.has_any_fix(fixes))):
            fixed = keys_in(bound.program, bound.ruled).alias("fixed key")
            found.append(bound.records.select(REVISION).hstack([fixed]))
        return pl.concat(found).filter(pl.col("fixed key") != FIRST_COPY)

    def _fixes_of_keys(self) -> dict[str, str]:
        """Map the id of each fix of a term of the key to the key of its record."""
        session, fixes = self.session, {"feed": self.feed.name, "kind": RulingKind.FIX.value}
        if not (names := session.connection().scalars(_RULED_NAMES, fixes).all()):
            return {}
        blocks = select(ValueBlock.plan, ValueBlock.shape).filter_by(feed=self.feed.name)
        latest = session.exec(blocks.order_by(col(ValueBlock.number).desc()).limit(1)).first()
        if latest is None:
            return {}
        sources = key_sources(self.store.program_as_sent(latest[0], shape_from_json(latest[1])))
        if not (names := [name for name in names if name_key(name) in sources]):
            return {}
        theirs = select(Ruling.id, Ruling.key).filter_by(**fixes)
        return dict(session.exec(theirs.where(col(Ruling.name).in_(names))).all())


def own_plan(stored: StoredRecords) -> str:
    return stored.plan


def note_uncovered(session: Session, feed: str, keys: Sequence[str]) -> None:
    insert_absent(session, UncoveredRecord, [{"feed": feed, KEY: key} for key in keys])


def _under(keys: pl.DataFrame, others: pl.DataFrame, held: pl.DataFrame) -> list[str]:
    """For each of the keys, name the held version that came last under it, if there is one."""
    if not set(terms := keys.drop(RECORD_KEY).columns) <= set(others.columns):
        return []
    order = held.sort("block", "position").select(pl.col(HELD_AS).alias(RECORD_KEY))
    theirs = order.join(others, on=RECORD_KEY, maintain_order="left")
    theirs = theirs.join(keys, on=terms, how="semi", nulls_equal=True, maintain_order="left")
    return theirs.unique(terms, keep="last")[RECORD_KEY].to_list()


def keys_not_among(keys: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """Compare two frames of keys as the receiver does, by their terms' values."""
    terms = keys.drop(RECORD_KEY).columns
    if terms and set(terms) <= set(others.columns):
        keys = keys.join(others, on=terms, how="anti", nulls_equal=True, maintain_order="left")
    return keys.unique(terms or None, maintain_order=True)


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Put frames of terms below each other. A term that repeats in one is a list in all."""
    names = {name_key(name): name for frame in frames for name in frame.columns}
    lists = (column for frame in frames for column in frame if column.dtype == pl.List(pl.String))
    repeated = {name_key(column.name) for column in lists}

    def conformed(column: pl.Series) -> pl.Series:
        key = name_key(column.name)
        if key in repeated and column.dtype == pl.String:
            as_list = pl.when(pl.first().is_not_null()).then(pl.concat_list(pl.first()))
            column = column.to_frame().select(as_list).to_series()
        return column.alias(names[key])

    return pl.concat((pl.DataFrame(list(map(conformed, each))) for each in frames), how="diagonal")
