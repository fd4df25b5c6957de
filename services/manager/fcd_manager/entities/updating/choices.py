"""A chosen golden value ends when its version is taken back, or its record leaves the entity."""

import json
from collections.abc import Collection, Mapping

import polars as pl
from sqlmodel import Session, update

from fcd_manager.entities.storage import stored_decisions
from fcd_manager.entities.storage.merges import present_id
from fcd_manager.entities.storage.stored_sets import StoredSet
from fcd_manager.entities.tables import EntityDecision
from fcd_manager.history.storage import revisions
from fcd_manager.results.identity import KEY
from fcd_runtime.callers import FCD_ITSELF
from fcd_runtime.storage.database import changed

_Place = tuple[int | None, int | None]


class Choices:
    """These are the choices that are in force as a round begins."""

    def __init__(
        self, stored: StoredSet, arrived: pl.DataFrame, buckets: Mapping[str, set[int] | None]
    ) -> None:
        """Take the records that have changed, and the buckets in which history has."""
        self._stored = stored
        self._all = stored_decisions.choices_in_force(stored.session, stored.name)
        self._moved: dict[int, _Place] = {}
        self._taken_back: list[EntityDecision] = []
        before = stored.held("number", [choice.record for choice in self._all])
        self._follow_keys(before, arrived)
        for (feed,), rows in before.group_by("feed"):
            numbers = set(rows["number"])
            own = [choice for choice in self._all if choice.record in numbers]
            # A choice may have been made while the round that met its retraction was under way.
            has_new = any(choice.turn > stored.state.matched_turn for choice in own)
            places = self._retracted(feed, None if has_new else buckets.get(feed, ()))
            self._taken_back += [
                c for c in own if self._moved.get(c.number, (c.block, c.position)) in places
            ]

    @property
    def taken_back(self) -> set[int]:
        """Name the records whose chosen values are taken back."""
        return {choice.record for choice in self._taken_back}

    def store(self, session: Session, moved: pl.Series, strayed: pl.Series) -> None:
        """End choices, after the round has stored where these records have `moved`."""
        name = self._stored.name
        for number, (block, position) in self._moved.items():
            own = update(EntityDecision).filter_by(entity_set=name, number=number)
            changed(session, own.values(block=block, position=position))
        chosen = [choice.record for choice in self._all]
        if not (moved := moved.filter(moved.is_in(chosen))).len():
            return
        after, numbers = StoredSet.named(session, name), set(moved)
        entity_of = dict(after.held("number", numbers).select("number", "entity").rows())
        taken_back = {choice.number for choice in self._taken_back}
        for choice in (each for each in self._all if each.record in numbers):
            has_left = entity_of.get(choice.record) != present_id(after, choice.entity or 0)
            ends = has_left or choice.number in taken_back or choice.record in strayed
            if ends and (ended := session.get(EntityDecision, (name, choice.number))):
                ended.undone_by, ended.value = ended.undone_by or FCD_ITSELF.title, None

    def _follow_keys(self, before: pl.DataFrame, arrived: pl.DataFrame) -> None:
        """History enters a version again under a respelt key, and retracts only that one later."""
        respelt = arrived.join(before.select("number", was="key"), on="number")
        respelt = respelt.filter(pl.col("key") != pl.col("was")).drop_nulls("content")
        rows = {row["number"]: row for row in respelt.to_dicts()}
        for choice in self._all:
            row = rows.get(choice.record)
            if row and json.loads(row["content"]).get(f"c{choice.term}") == choice.value:
                self._moved[choice.number] = row["block"], row["position"]

    def _retracted(self, feed: str, buckets: Collection[int] | None) -> set[_Place]:
        if buckets is not None and not buckets:
            return set()
        session = self._stored.session
        retracted = revisions.retractions_of(session, feed)
        if buckets is not None:
            retracted = retracted.filter(revisions.buckets_of(retracted[KEY]).is_in(list(buckets)))
        found = revisions.of_numbers(session, feed, retracted.rows())
        return set(found.select("block", "position").rows())
