"""The manager scores stored records itself, for a steward who waits for the answer."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import polars as pl
from sqlmodel import Session

from fcd.checks.kind import HINT, Keeps
from fcd.errors import FcdError
from fcd.rules.model import Party, Role
from fcd.scoring import groups
from fcd.scoring.check import Check
from fcd.scoring.findings import with_parameters
from fcd.scoring.program import Program
from fcd.scoring.rulings import NO_RULINGS, RulingKind, with_rulings
from fcd.scoring.scorer import ScoredBatch, with_clock
from fcd.tables.table import CLOCK, OFFSET, RECORD, Shape
from fcd_manager.feeds.planning import BoundPlan, Planner
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.routing import route_of_feed
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.storage.key_hashes import Handles
from fcd_manager.history.storage.stored_records import StoredRecords
from fcd_manager.history.storage.stored_rulings import applying, filled_up
from fcd_manager.results.identity import KEY
from fcd_runtime.storage.columns import microseconds, now

_NO_KEYS = pl.Series(dtype=pl.String)
_LAST_RECORD = 2**48
"""Witnesses, which are only compared with, have numbers above this one or below 1."""


@dataclass(frozen=True)
class BoundRecords:
    """Bound records are records as they were sent, with a program, their rulings and a clock."""

    program: Program
    shape: Shape
    records: pl.DataFrame
    rulings: pl.DataFrame
    clock: datetime
    """Records with a column of clocks go by their own."""
    has_todays_rules: bool = True

    @classmethod
    def of(
        cls,
        program: Program,
        shape: Shape,
        records: pl.DataFrame,
        rulings: pl.DataFrame,
        clock: datetime,
    ) -> "BoundRecords":
        return cls(program, shape, filled_up(records, shape), rulings, clock)

    @cached_property
    def ruled(self) -> pl.DataFrame:
        """Give the records as the checks see them: with their rulings, and then cleaned."""
        return self.program.cleaned(self.uncleaned)

    @property
    def uncleaned(self) -> pl.DataFrame:
        """Give the records as they were sent, but for their rulings."""
        held = {column.name: column for column in self.records}
        names = (RECORD, OFFSET, CLOCK, *self.shape.schema)
        ruled = with_rulings(pl.DataFrame([held[n] for n in names if n in held]), self.rulings)
        return ruled if CLOCK in held else with_clock(ruled, self.clock)

    @property
    def comparing(self) -> list[Check]:
        return [check for check in self.program.checks if check.grouping]

    def only(self, condition: pl.Expr) -> "BoundRecords":
        return replace(self, records=self.records.filter(condition))

    def compared_values(self, check: Check) -> pl.DataFrame:
        """Give the values by which the check compares records, beside the records' keys."""
        assert check.grouping
        values = groups.keys_of(self.program, check.grouping, self.ruled)
        return values.join(self.records.select(RECORD, KEY), on=RECORD, maintain_order="left")

    def with_clashes(self, clashes: pl.DataFrame) -> "BoundRecords":
        theirs = clashes.join(self.records, on=RECORD, how="semi")
        return replace(self, rulings=pl.concat([self.rulings, theirs]))

    def scored(self, store: RecordStore) -> ScoredBatch:
        """Score the records. A check that compares them fails only where a ruling is a clash."""
        batch = groups.with_failures(self.ruled, groups.find_failures(self.program, ()))
        return ScoredBatch.of(self.program, batch, store.stages, {})


class Rescorer:
    """A rescorer binds stored records to a feed's rules of today, or to others in their place."""

    def __init__(
        self,
        store: RecordStore,
        session: Session,
        feed: Feed,
        clock: datetime | None = None,
        instead: Sequence[Party] | None = None,
    ) -> None:
        self.store, self.feed, self.clock = store, feed, clock or now()
        self.planner = Planner(store, session, route_of_feed(session, feed))
        self._feeds_rules = self.planner.feeds_rules() if instead is None else list(instead)
        self._is_trial = instead is not None

    def bound_plan(self, plan: str, shape: Shape) -> BoundPlan:
        """Bind the feed's rules, and the other parties' that the records came under."""
        earlier = self.store.plans.get(plan)
        others = [party for party in earlier.parties if party.role is not Role.FEED]
        levels = {name: getattr(earlier, name) for name in ("min_completeness", "min_accuracy")}
        demanded = levels if any(levels.values()) else {}
        return self.planner.bind(self._feeds_rules + others, shape, demanded)

    def program(self, plan: str, shape: Shape) -> Program:
        """Bind today's rules or, if those do not fit, the ones that last judged the records."""
        return self.todays_program(plan, shape) or self.store.program_as_sent(plan, shape)

    def bind(self, stored: StoredRecords, in_force: pl.DataFrame) -> BoundRecords:
        shape, rulings = applying(in_force, stored.records, stored.shape, microseconds(self.clock))
        todays = self.todays_program(stored.plan, shape)
        program = todays or self.store.program_as_sent(stored.plan, shape)
        bound = BoundRecords.of(program, shape, stored.records, rulings, self.clock)
        return replace(bound, has_todays_rules=todays is not None)

    def todays_program(self, plan: str, shape: Shape) -> Program | None:
        """Bind today's rules, or give None if they do not fit these columns."""
        try:
            return self.bound_plan(plan, shape).program
        except FcdError:
            if self._is_trial:
                raise
            return None


def clashes_among(
    all_bound: Iterable[BoundRecords],
    witnesses: Iterable[BoundRecords] = (),
    beaten: Mapping[str, pl.Series] | None = None,
    handles: Handles | None = None,
) -> pl.DataFrame:
    """Find where the records fail the checks that compare them, with each other and witnesses.

    Where a check keeps one of several copies, that is a witness, unless it is in `beaten`: by
    check, the keys of those known not to be kept. With `handles`, a duplicate is named by one.
    """
    checks: dict[str, Check] = {}
    keys: dict[str, list[pl.DataFrame]] = defaultdict(list)
    for bound in all_bound:
        for check in bound.comparing:
            checks[check.id] = check
            keys[check.id].append(_keys_of(bound, check))
    count = 0
    for bound in witnesses if checks else ():
        for check in (each for each in bound.comparing if each.id in checks):
            is_beaten = pl.col(KEY).is_in((beaten or {}).get(check.id, _NO_KEYS).implode())
            keeps = check.grouping and check.grouping.keeps
            theirs = _keys_of(bound.only(~is_beaten) if keeps else bound, check)
            numbers = -1 - count - pl.col(RECORD).rle_id().cast(pl.Int64)
            numbers = _LAST_RECORD - numbers if keeps is Keeps.LAST else numbers
            keys[check.id].append(theirs.with_columns(numbers.alias(RECORD)))
        count += bound.records.height
    found = [_failing(checks[name], parts, handles) for name, parts in keys.items()]
    return pl.concat([NO_RULINGS, *found])


def _keys_of(bound: BoundRecords, check: Check) -> pl.DataFrame:
    keys = bound.compared_values(check)
    return keys.drop(OFFSET, strict=False) if check.grouping and check.grouping.reach else keys


def _failing(check: Check, parts: Sequence[pl.DataFrame], handles: Handles | None) -> pl.DataFrame:
    assert check.grouping
    if (keys := pl.concat(parts, how="diagonal")).height < 2:
        return NO_RULINGS
    is_own = pl.col(RECORD).is_between(1, _LAST_RECORD)
    failing = groups.one_for_each_record(check.grouping.decide(keys)).filter(is_own)
    if handles:
        failing = handles.name_duplicates(failing, keys, HINT)
    # The numbers here are no message's.
    failing = with_parameters(
        failing, lambda told: replace(told, record=None, is_stored=bool(told.record) or None), HINT
    )
    return as_clashes(failing.select(RECORD, name=pl.lit(check.id), value=HINT))


def as_clashes(failing: pl.DataFrame) -> pl.DataFrame:
    """Make rulings of failures, each of which has a check's `name` and parameters in `value`."""
    kind, no_id = pl.lit(RulingKind.CLASH.value).alias("kind"), pl.lit(None, pl.String)
    return failing.select(RECORD, kind, "name", "value", id=no_id)
