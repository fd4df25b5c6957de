"""A round takes all that has changed for a set, matches it, and stores the outcome.

It is prepared from one snapshot, outside any transaction, and stored in one. If another round has
been stored meanwhile, nothing of this one is.
"""

import time
from dataclasses import asdict
from datetime import timedelta
from typing import Any

import polars as pl
from sqlmodel import Session, delete, update

from fcd_manager.entities.storage import changes, golden, merges, pairs, records, stored_decisions
from fcd_manager.entities.storage.index import INDEXED_BY
from fcd_manager.entities.storage.records import IS_HELD
from fcd_manager.entities.storage.stored_decisions import DecidedPairs
from fcd_manager.entities.storage.stored_sets import StoredSet, settings_of
from fcd_manager.entities.tables import EntityDecision, EntityEvent, IndexPage, SetState
from fcd_manager.entities.updating.arrivals import MemberReader
from fcd_manager.entities.updating.choices import Choices
from fcd_manager.entities.updating.grouping import GROUP, Grouping, group_all
from fcd_manager.entities.updating.ids import with_ids
from fcd_manager.entities.updating.neighbourhood import Neighbourhood
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.history.storage import watchers
from fcd_runtime.runner import OutdatedError
from fcd_runtime.storage.bulk import among, insert_frame
from fcd_runtime.storage.columns import microseconds, now
from fcd_runtime.storage.database import changed

_FORM = pl.col("number"), pl.col("form"), pl.col("spellings").hash()
_NO_GROUPS = pl.DataFrame(schema={**records.SCHEMA, GROUP: pl.Int64})

DRIFT_SHARE = 0.1
"""When this share of the records has changed since the last full match, there is another."""
_MOST_CHANGED = 20_000
_LEAST_REST_SECONDS, _REST_FOR_A_SECOND = 60, 500
"""Any drift ends after a rest: at least so long, and so many times as long as a full match."""


def is_full_match_due(stored: StoredSet) -> bool:
    state = stored.state
    is_outdated = state.settings is not None and not stored.is_indexed
    is_time = state.due_at is not None and state.due_at <= now()
    return is_outdated or is_time or state.is_long_due or state.edition != state.matched_edition


class Round:
    def __init__(self, store: RecordStore, stored: StoredSet) -> None:
        """Read what has changed. Nothing is matched yet."""
        self._stored, self._began = stored, time.monotonic()
        session, name, state = stored.session, stored.name, stored.state
        self._untaken = watchers.untaken(session, name)
        due: dict[str, Any] = dict.fromkeys(stored.feeds, ()) if is_full_match_due(stored) else {}
        arrived, forgotten = [records.NONE], [records.NONE]
        for feed, buckets in sorted((due | self._untaken.buckets).items()):
            if feed in stored.feeds:
                arrivals = MemberReader(store, stored, feed).arrivals(buckets)
                arrived.append(arrivals.changed)
                forgotten.append(arrivals.forgotten)
        for feed in state.readings.keys() - set(stored.feeds):
            forgotten.append(records.of_all(session, name, feed=feed))
        is_new = pl.col("number").is_null()
        numbers = pl.col("number").fill_null(is_new.cum_sum().cast(pl.Int64) + state.last_record)
        rows, self._forgotten = pl.concat(arrived).with_columns(numbers), pl.concat(forgotten)
        self._arrived = rows["number"]
        self._drift = rows.height + self._forgotten.filter(IS_HELD).height
        self._choices = Choices(stored, rows, self._untaken.buckets)
        decided = self._choices.taken_back
        if state.turn != state.matched_turn:
            decided |= stored_decisions.records_decided_after(session, name, state.matched_turn)
        others = stored.held("number", decided)
        others = others.join(pl.concat([rows, self._forgotten]), on="number", how="anti")
        self._changed = pl.concat([rows, others])

    @property
    def is_needed(self) -> bool:
        state = self._stored.state
        return bool(self._untaken.ids) or state.turn != state.matched_turn or self.is_full

    @property
    def is_full(self) -> bool:
        stored, state = self._stored, self._stored.state
        if is_full_match_due(stored):
            return True
        if self._changed.is_empty() and self._forgotten.is_empty():
            return False
        is_much = (
            self._drift > _MOST_CHANGED or state.drift + self._drift > DRIFT_SHARE * state.records
        )
        return is_much or not stored.is_indexed

    @property
    def size(self) -> int:
        return self._stored.state.records + self._drift

    def match(self) -> None:
        stored, changing = self._stored, pl.concat([self._changed, self._forgotten])
        session, name, after = stored.session, stored.name, self._changed.filter(IS_HELD)
        self._left = changing["entity"].drop_nulls()
        decided, grouping = DecidedPairs.of(session, name), None
        if changing.is_empty() and not self.is_full:
            grouping = Grouping(_NO_GROUPS, pairs.NONE, stored.state.forms, None, None)
        elif not self.is_full:
            numbers = changing.drop_nulls("entity")["number"].to_list()
            before = records.with_any(session, name, "number", numbers)
            grouping = Neighbourhood(stored, decided, before, after).grouping()
        self._was_full = grouping is None
        if grouping is None:
            staying = records.of_all(session, name).filter(IS_HELD)
            staying = staying.join(changing, on="number", how="anti")
            self._forms = staying.select(_FORM)
            grouping = group_all(stored, pl.concat([staying, after]).sort("number"), decided)
        else:
            self._forms = grouping.rows.select(_FORM)
        self._grouping = grouping
        self._merges = self._merges_at_stake(changing["number"])
        self._named = with_ids(
            grouping.rows, self._left, stored.state.last_entity, self._arrived, self._merges
        )
        self._rows = grouping.rows.with_columns(self._named.entity, was=grouping.rows["entity"])
        is_changed = pl.col("number").is_in(self._changed["number"].implode())
        self._is_moved = is_changed | pl.col("entity").ne_missing(pl.col("was"))
        self._touched = self._touched_entities()
        theirs = self._rows.filter(pl.col("entity").is_in(self._touched.implode()))
        settings = grouping.settings or settings_of(stored.given.match)
        self._origins = golden.origins_of(stored, theirs, settings)

    def store(self, session: Session) -> None:
        """Store the outcome of `match`. Raise `OutdatedError` if another round came first."""
        name, state, grouping = self._stored.name, self._stored.state, self._grouping
        own = update(SetState).filter_by(entity_set=name)
        if not changed(
            session, own.filter_by(version=state.version).values(version=state.version + 1)
        ):
            raise OutdatedError
        watchers.forget(session, name, self._untaken.ids)
        self._store_records(session)
        golden.replace_origins(session, name, self._touched, self._origins)
        scope = pl.concat(
            each["number"] for each in (grouping.rows, self._changed, self._forgotten)
        )
        pairs.replace(session, name, None if self._was_full else scope, grouping.pairs)
        if grouping.index:
            grouping.index.store(session)
        elif self._was_full:
            changed(session, delete(IndexPage).filter_by(entity_set=name))
        events = self._named.events.with_columns(
            number=pl.int_range(1, pl.len() + 1) + state.last_event,
            entity_set=pl.lit(name),
            cause=pl.lit(self._cause()),
            at=pl.lit(microseconds(now())),
        )
        insert_frame(session, EntityEvent, events)
        merges.amend(session, name, self._named.amended)
        last_change = changes.append(session, name, state.last_change, self._touched)
        changed(session, own.values(last_change=last_change, **self._state()))
        moved = pl.concat([self._changed["number"], self._rows.filter(self._is_moved)["number"]])
        self._choices.store(session, moved, self._named.strayed)

    def _merges_at_stake(self, changing: pl.Series) -> pl.DataFrame:
        """Read the merges that bear on the entities whose records part, change or leave."""
        rows, entity = self._grouping.rows.drop_nulls("entity"), pl.col("entity")
        split = rows.select("entity", GROUP).unique().filter(entity.is_duplicated())["entity"]
        theirs = rows.filter(entity.is_in(pl.concat([split, self._left]).implode()))
        known = changing.filter(changing <= self._stored.state.last_record)
        return merges.leading_to(self._stored, pl.concat([theirs["number"], known]))

    def _store_records(self, session: Session) -> None:
        """Write the records that differ from the stored ones."""
        name, state = self._stored.name, self._stored.state
        respelt = self._rows.select(_FORM)
        respelt = respelt.join(self._forms, on=respelt.columns, how="anti", nulls_equal=True)
        is_respelt = pl.col("number").is_in(respelt["number"].implode())
        gone = self._changed.filter(~IS_HELD).with_columns(records.blank("form", "entity"))
        parts = self._rows.filter(self._is_moved | is_respelt), gone
        written = pl.concat(each.select(list(records.SCHEMA)) for each in parts)
        numbers = pl.concat([written["number"], self._forgotten["number"]])
        records.remove(session, name, numbers.filter(numbers <= state.last_record))
        records.insert(session, name, written)
        if self._forgotten.height:
            theirs = among(session, EntityDecision.record, self._forgotten["number"].to_list())
            changed(session, delete(EntityDecision).filter_by(entity_set=name).where(theirs))

    def _touched_entities(self) -> pl.Series:
        """Name the entities whose records, keys or golden values may be different now."""
        ids, moved = self._rows["entity"], self._rows.filter(self._is_moved)
        touched = [moved["entity"], moved["was"].drop_nulls(), self._left]
        touched.append(self._standing_in())
        old, new = self._stored.settings, self._grouping.settings
        if self._was_full and (new is None or (old.golden, old.terms) != (new.golden, new.terms)):
            touched.append(ids.filter(ids.is_duplicated()))
        return pl.concat(touched).unique()

    def _standing_in(self) -> pl.Series:
        """Name the entities to which a merged id leads while its record is out of the table."""
        is_out = ~IS_HELD | pl.col("entity").is_null()
        turning = pl.concat([self._changed.filter(is_out), self._forgotten])["number"]
        others = self._merges.filter(pl.col("record").is_in(turning.implode()))["other"].unique()
        return pl.Series([merges.present_id(self._stored, each) for each in others], dtype=pl.Int64)

    def _cause(self) -> str:
        state = self._stored.state
        if self._drift:
            return "records"
        return "decision" if state.turn != state.matched_turn else "full match"

    def _state(self) -> dict[str, Any]:
        stored, state, grouping = self._stored, self._stored.state, self._grouping
        named, rows = self._named, grouping.rows
        earlier = pl.concat([rows["entity"].drop_nulls(), self._left]).n_unique()
        values = {
            "matched_turn": state.turn,
            "last_record": max(state.last_record, *self._changed["number"].top_k(1), 0),
            "last_entity": named.last_entity,
            "last_event": state.last_event + named.events.height,
            "records": state.records + self._changed.filter(IS_HELD).height - len(self._left),
            "entities": state.entities + named.entity.n_unique() - earlier,
            "forms": grouping.forms,
            "terms": stored.terms.to_documents(),
            "readings": {feed: asdict(reading) for feed, reading in stored.readings.items()},
        }
        if not self._was_full:
            rest = max(_LEAST_REST_SECONDS, _REST_FOR_A_SECOND * state.match_seconds)
            due_at = now() + timedelta(seconds=rest)
            values |= {"due_at": due_at} if self._drift and not state.due_at else {}
            return values | {"drift": state.drift + self._drift}
        return values | {
            "matched_edition": state.edition,
            "drift": 0,
            "due_at": None,
            "is_long_due": False,
            "matched_at": now(),
            "match_seconds": time.monotonic() - self._began,
            "settings": grouping.settings and grouping.settings.to_document(),
            "indexed_by": INDEXED_BY,
            "page_bits": grouping.index.bits if grouping.index else 0,
            "problem": grouping.problem,
        }
