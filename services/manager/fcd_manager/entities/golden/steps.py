"""A step is the next message of a golden feed, with the state that the feed has after it.

What is sent is always the difference between the set and the digests of what was sent before. The
set's changes only tell where to look. Without them, a walk looks at every entity.
"""

from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlmodel import col, select

from fcd.tables.table import DELETE, ENTITY
from fcd_manager.entities.golden.rows import FACTS, golden_rows
from fcd_manager.entities.showing.masking import SetMasking
from fcd_manager.entities.storage import changes, records
from fcd_manager.feeds.golden import GoldenState, SentEntity
from fcd_manager.feeds.tables import Feed
from fcd_runtime.storage.bulk import among, read_frame

MOST_ENTITIES = 10_000
_SENT = {name: FACTS[name] for name in ("entity", "digest", "feeds")}


@dataclass(frozen=True)
class Step:
    state: dict[str, Any]
    records: pl.DataFrame = field(default_factory=pl.DataFrame)
    """These are the message's rows, with its deletions. Without any, nothing is sent."""
    sensitive: list[str] = field(default_factory=list)
    sent: pl.DataFrame = field(default_factory=pl.Schema(_SENT).to_frame)
    removed: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Stepper:
    """A stepper reads from one snapshot, and stores nothing."""

    masking: SetMasking
    feed: Feed
    state: GoldenState
    most_bytes: int

    def next_step(self) -> Step | None:
        stored, state = self.masking.stored, self.state
        if withdrawn := self._with_withdrawn_values():
            return Step({}, _deletions(withdrawn), removed=withdrawn)
        following = changes.after(stored.session, stored.name, state.last_change)
        first = following[0].number if following else stored.state.last_change + 1
        is_pruned = state.walked is None and first != state.last_change + 1
        if state.feeds != stored.feeds or is_pruned:
            carried = sorted({*state.carried, *stored.feeds})
            start = {"walked": 0, "last_change": stored.state.last_change}
            return Step(start | {"feeds": stored.feeds, "carried": carried})
        if owed := state.owed[:MOST_ENTITIES]:
            step, done = self._difference(owed, is_owed=True)
            step.state["owed"] = [each for each in state.owed if each > done]
        elif state.walked is not None:
            if not (ids := self._ids_after(state.walked)):
                return Step({"walked": None})
            step, done = self._difference(ids)
            step.state["walked"] = done
        elif following:
            sizes = accumulate(len(each.entities) for each in following)
            taken = following[: len(list(takewhile(lambda n: n <= MOST_ENTITIES, sizes))) or 1]
            ids = sorted({entity for each in taken for entity in each.entities})
            step, done = self._difference(ids)
            if done == ids[-1]:
                step.state["last_change"] = taken[-1].number
        else:
            return None
        return step

    def _ids_after(self, last: int) -> list[int]:
        stored, entity = self.masking.stored, col(SentEntity.entity)
        sent = select(entity).filter_by(feed=self.feed.name).where(entity > last).order_by(entity)
        present = records.entities_after(stored.session, stored.name, last, MOST_ENTITIES)
        return sorted({*present, *stored.session.exec(sent.limit(MOST_ENTITIES))})[:MOST_ENTITIES]

    def _with_withdrawn_values(self) -> list[int]:
        """Find what must be removed before it is sent anew.

        The receiver keeps an old golden record if the new one is quarantined or refused.
        """
        stored, state = self.masking.stored, self.state
        gone = set(state.carried) - set(stored.feeds)
        is_changing = state.feeds != stored.feeds or state.walked is not None
        if not (gone and is_changing and (self.feed.rule_set or state.problem)):
            return []
        kinds = select(SentEntity.feeds).filter_by(feed=self.feed.name).distinct()
        theirs = [each for each in stored.session.exec(kinds) if gone.intersection(each.split())]
        own = select(SentEntity.entity).filter_by(feed=self.feed.name)
        own = own.where(col(SentEntity.feeds).in_(theirs)).order_by(col(SentEntity.entity))
        return list(stored.session.exec(own.limit(MOST_ENTITIES)))

    def _difference(self, ids: list[int], *, is_owed: bool = False) -> tuple[Step, int]:
        """Compare these entities, as far as one message holds them, and give the last id done."""
        session, made = self.masking.stored.session, golden_rows(self.masking, ids)
        own = sa.select(*(getattr(SentEntity, name) for name in _SENT))
        own = own.filter_by(feed=self.feed.name).where(among(session, SentEntity.entity, ids))
        before = read_frame(session, own, _SENT)
        facts = made.facts.with_row_index("row").join(
            before, on="entity", how="left", suffix=" before", maintain_order="left"
        )
        if not is_owed:
            facts = facts.filter(pl.col("digest").ne_missing(pl.col("digest before")))
        fitting = facts.filter(
            (pl.col("size").cum_sum() <= self.most_bytes) | (pl.int_range(pl.len()) == 0)
        )
        done = ids[-1] if fitting.height == facts.height else fitting["entity"][-1]
        ended = set(ids if is_owed else before["entity"]) - set(made.facts["entity"])
        removed = sorted(each for each in ended if each <= done)
        if self.feed.rule_set:  # the receiver keeps the earlier one if this one is quarantined
            both = pl.concat_str("feeds", "feeds before", separator=" ", ignore_nulls=True)
            feeds = both.str.split(" ").list.unique().list.sort().list.join(" ")
            fitting = fitting.with_columns(feeds=feeds)
        rows = made.records[fitting["row"]]
        if removed:
            rows = pl.concat([rows, _deletions(removed)], how="diagonal")
        return Step({}, rows, made.sensitive, fitting.select(list(_SENT)), removed), done


def _deletions(entities: list[int]) -> pl.DataFrame:
    return pl.DataFrame({ENTITY: list(map(str, entities)), DELETE: "true"})
