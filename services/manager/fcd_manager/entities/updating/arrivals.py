"""A member's receiver's table is compared with the set's records, where history has changed."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from fcd.values.text import name_key
from fcd_dictionary.terms.vocabularies import versions_of
from fcd_manager.entities.storage import records
from fcd_manager.entities.storage.records import IS_HELD
from fcd_manager.entities.storage.stored_sets import StoredSet
from fcd_manager.entities.storage.terms import Reading, SetTerm, Translation
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.checking.rescoring import BoundRecords
from fcd_manager.history.receivers_table import HELD_AS, ReceiversTable, stacked
from fcd_manager.history.showing.sensitive_terms import Sensitivity
from fcd_manager.history.storage import revisions, writer
from fcd_manager.history.tables import ValueBlock
from fcd_manager.results.identity import KEY, key_columns, values_of_shared_keys

_PLACE = ["block", "position"]
_VERSION = ["key", *_PLACE, "at"]
_READ = [*_VERSION, "content", "slipped"]
_OWN = ["number", "form", "entity"]


class Arrivals(NamedTuple):
    changed: pl.DataFrame
    """These records are as they will be, but for form and entity. A new one has no number."""
    forgotten: pl.DataFrame
    """History no longer knows these stored records."""


@dataclass
class MemberReader:
    """A reader adds to the set's terms and to the feed's reading, which its caller stores."""

    store: RecordStore
    stored: StoredSet
    feed: str

    def __post_init__(self) -> None:
        session = self.stored.session
        self._table = ReceiversTable(self.store, session, session.get_one(Feed, self.feed))
        self._reading: Reading = self.stored.readings[self.feed]
        self._received_keys: list[pl.DataFrame] = []

    def arrivals(self, buckets: Collection[int] | None) -> Arrivals:
        """Find what differs in these buckets, or in all."""
        session, name, feed, reading = (
            self.stored.session,
            self.stored.name,
            self.feed,
            self._reading,
        )
        under = self._read_under()
        reads_all = under != reading.under or reading.shares_keys
        if reads_all or buckets is None:
            known, before = (
                revisions.of_all(session, feed),
                records.of_all(session, name, feed=feed),
            )
        else:
            buckets = self._table.buckets_with(buckets)
            known = revisions.of_buckets(session, feed, buckets)
            before = records.with_any(session, name, "bucket", buckets, feed=feed)
        versions = self._table.versions_in(known)
        held = versions.select(pl.col(HELD_AS).alias("key"), *_PLACE, "at")
        if not reads_all:
            same = held.join(before.filter(IS_HELD), on=_VERSION, how="semi")
            versions = versions.join(same, left_on=HELD_AS, right_on="key", how="anti")
        reading.under, reading.shares_keys = under, False
        read = self._read(versions)
        if reading.shares_keys:
            if not reads_all:
                return self.arrivals(None)
            held = read = self._without_covered(read)
        return self._compared(read, before, before.join(held, on="key", how="anti"), known)

    def _compared(
        self, read: pl.DataFrame, before: pl.DataFrame, left: pl.DataFrame, known: pl.DataFrame
    ) -> Arrivals:
        """Give each record that was read the number that it has, also under an earlier key."""
        read = read.join(before, on=_READ, how="anti", nulls_equal=True)
        numbered = read.join(before.select("key", *_OWN), on="key", how="left")
        if (movable := left.filter(IS_HELD)).height:
            past = read.join(known.select(*_PLACE, sent=KEY), on="sent", suffix=" once")
            once = ["block once", "position once"]
            moves = past.join(movable.select(*_PLACE, *_OWN), left_on=once, right_on=_PLACE)
            moves = moves.join(before, on="key", how="anti").sort("number", "key")
            moves = moves.unique("key", keep="first", maintain_order=True)
            moves = moves.unique("number", keep="first").select("key", *_OWN)
            numbered, left = (
                numbered.update(moves, on="key"),
                left.join(moves, on="number", how="anti"),
            )
        numbered = numbered.sort(_PLACE)
        buckets = revisions.buckets_of(numbered["key"].to_list())
        numbered = numbered.with_columns(
            buckets, *records.blank("spellings"), feed=pl.lit(self.feed)
        )
        unknown = left.join(known, on=KEY, how="anti").join(known, on=_PLACE, how="anti")
        gone = left.filter(IS_HELD).join(unknown, on="number", how="anti")
        gone = gone.with_columns(records.blank("content", "slipped", "spellings"))
        return Arrivals(pl.concat([numbered.select(gone.columns), gone]), unknown)

    def _read_under(self) -> str:
        """Give a digest of all that decides how a stored version reaches the receiver."""
        session = self.stored.session
        if writer.last_plan(session, self.feed) is None:
            return ""
        planner = self._table.rescorer.planner
        route, own = planner.route, self.stored.given.vocabulary
        vocabularies = versions_of(session, {*route.vocabularies, *filter(None, [own])})
        rules = route.feed.rule_set, planner.rule_version, route.feed.clean
        parts = rules, route.sender, route.receiver, own, sorted(vocabularies)
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]

    def _read(self, versions: pl.DataFrame) -> pl.DataFrame:
        self._received_keys = []
        none = records.NONE.select(*_READ, sent="key")
        return pl.concat([none, *map(self._read_batch, self._table.bind_versions(versions))])

    def _read_batch(self, bound: BoundRecords) -> pl.DataFrame:
        program, terms, reading = bound.program, self.stored.terms, self._reading
        received = self._table.as_received(bound, program.columns)
        if values_of_shared_keys(program):
            reading.shares_keys = True
        keys = [program.columns.index(each) for each in key_columns(program.plan, program.columns)]
        self._received_keys.append(
            pl.DataFrame([bound.records[HELD_AS], *map(received.to_series, keys)])
        )
        lexicon = program.plan.receiver or program.plan.sender
        names = {*received.columns, *filter(None, (each.concept for each in program.columns))}
        vocabularies = lexicon.vocabulary if lexicon else None, self.stored.given.vocabulary
        translation = Translation.of(self.stored.session, names, *vocabularies)
        values: dict[int, pl.Series] = {}
        for output, column in zip(program.outputs, received, strict=True):
            concept = output.column.concept or translation.concept_of(column.name)
            term = SetTerm(column.name, concept, column.dtype == pl.List(pl.String))
            at = terms.take(term, translation, values)
            values[at] = translation.texts(column, concept).alias(f"c{at}")
            sources = [output.column.name]
            if output.column not in program.shape.columns:  # it is derived
                inputs = program.steps.inputs_of([output.value])
                sources += [each.name for each in program.shape.columns if each.key in inputs]
            earlier = reading.sources.get(f"c{at}", ())
            reading.sources[f"c{at}"] = sorted({*earlier, *map(name_key, sources)})
        reading.key = sorted({*reading.key, *(f"c{list(values)[each]}" for each in keys)})
        content = records.as_content(pl.DataFrame(list(values.values())))
        facts = bound.records.select(pl.col(HELD_AS).alias("key"), *_PLACE, "at")
        return facts.hstack([content, self._slipped(bound), bound.records[KEY].alias("sent")])

    def _slipped(self, bound: BoundRecords) -> pl.Series:
        """Note what is sensitive in these records, and name the columns that it has slipped to."""
        reading, table = self._reading, self._table
        plan = table.session.get_one(ValueBlock, (self.feed, bound.records["block"][0])).plan
        found = Sensitivity.of(self.store, table.session, table.feed, plan, bound.shape)
        reading.sensitive = sorted({*reading.sensitive, *found.terms})
        reading.has_sensitive_key |= found.covers_key
        if not found.terms:
            return pl.Series("slipped", dtype=pl.String).extend_constant(None, bound.records.height)
        in_each = found.terms_in(bound.records)
        texts = {
            terms: " ".join(
                column
                for column, sources in reading.sources.items()
                if not (terms - found.terms).isdisjoint(sources)
            )
            for terms in set(in_each)
        }
        return pl.Series("slipped", [texts[terms] or None for terms in in_each], pl.String)

    def _without_covered(self, read: pl.DataFrame) -> pl.DataFrame:
        """Keep the latest of the records that the receiver has under one key."""
        keys = stacked(self._received_keys).drop(HELD_AS)
        order = read.select(pl.arg_sort_by(_PLACE)).to_series()
        is_keyless = keys[order].select(pl.all_horizontal(pl.all().is_null())).to_series()
        return read[order].filter(keys[order].to_struct().is_last_distinct() | is_keyless)
