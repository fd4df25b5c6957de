"""Records are judged again under today's rules and a steward's orders, each against its batch."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl
from sqlmodel import Session, col, select

from fcd.errors import ConflictError, FcdError, NotFoundError
from fcd.scoring.absent_terms import refuse_absent_terms
from fcd.scoring.rulings import NO_RULINGS, RulingKind
from fcd.tables.table import ACCURACY, COMPLETENESS, FINDINGS, PASSED, RECORD, Shape
from fcd_manager.feeds.tables import StoredMessage
from fcd_manager.history.checking import claims
from fcd_manager.history.checking.batches import clashes_in_batch
from fcd_manager.history.checking.rescoring import BoundRecords, Rescorer
from fcd_manager.history.receivers_table import ReceiversTable
from fcd_manager.history.retractions import retracted_by
from fcd_manager.history.showing.masking import Masking
from fcd_manager.history.storage import revisions, stored_records, stored_rulings, writer
from fcd_manager.history.storage.revisions import REVISION
from fcd_manager.history.storage.stored_cases import with_case_facts
from fcd_manager.history.storage.stored_records import StoredRecords
from fcd_manager.history.storage.writer import HistoryWriter
from fcd_manager.history.tables import OPEN, Case, Cause, RecordState, Ruling
from fcd_manager.quarantine.draft import RulingDraft
from fcd_manager.quarantine.orders import NotApplicableError, Order
from fcd_manager.results.identity import DIGEST, FIRST_COPY, KEY, MESSAGE, NUMBER, is_keyed, keys_in
from fcd_manager.results.repairs import repair_digests
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import microseconds

_FAULTS_SHOWN = 20
_ENDINGS = (Cause.UNDONE, Cause.WAIVER_ENDED, Cause.DISCARD_ENDED)
"""A ruling can end whatever has become of the rules. Only a new one needs today's."""


@dataclass(frozen=True)
class Rejudged:
    """Rejudged records share a plan, a batch and a cause, and were judged again together."""

    bound: BoundRecords
    changes: pl.DataFrame
    """The changes come with the records' values."""
    findings: pl.DataFrame


class _NewState(NamedTuple):
    revision: int
    state: str
    is_released: bool = False


class Recheck:
    """A recheck works out all that the orders would come to. It stores nothing."""

    def __init__(self, masking: Masking, orders: Mapping[str, Order]) -> None:
        store, session, feed = masking.store, masking.session, masking.feed
        self.store, self.caller, self.feed, self._masking = store, masking.caller, feed, masking
        self.history = HistoryWriter(session, feed.name)
        self.rescorer = Rescorer(store, session, feed)
        heads = stored_records.current(session, feed.name, list(orders))
        self.versions = {version.key: version for version in masking.versions(heads)}
        in_force = stored_rulings.in_force(session, feed.name, orders.keys())
        undone = {order.decision for order in orders.values() if order.decision}
        replaced = select(Ruling).filter_by(feed=feed.name).where(col(Ruling.ended_by).in_(undone))
        earlier = session.exec(replaced) if undone else ()
        self.draft = RulingDraft(self.caller, feed, self.rescorer.clock, in_force, earlier)
        self.skipped: dict[str, str] = {}
        """Each skipped order has its reason here, by key."""
        batches = self._take_orders(session, orders)
        self.orders = orders = {
            key: orders[key] for key in orders if key in self.draft.audit_details
        }
        self.heads = heads.filter(pl.col(KEY).is_in(list(orders)))
        self._mark_duplicates(session)
        regrouped = list(stored_records.numbered(self._regrouped(session, batches)))
        self._bind_waivers(regrouped, in_force)
        ended, made, rulings = self._rulings(in_force)
        all_bound = [self.rescorer.bind(stored, rulings) for stored in regrouped]
        self._refuse_taken_keys(session, all_bound)
        self.claims = claims.claims_of(feed, all_bound)
        self.claims_met = claims.clashes_of(session, feed.name, self.claims, orders.keys())
        clashes = pl.concat([self._clashes_in_batches(session, all_bound), self.claims_met])
        self.rejudged = [self._judge(bound.with_clashes(clashes)) for bound in all_bound]
        changed = {
            key: _NewState(number, state, state == RecordState.PASSED)
            for each in self.rejudged
            for key, number, state in each.changes.select(KEY, "number", "state").iter_rows()
        }
        before = ((key, self.versions[key]) for key in orders)
        self.states = {key: _NewState(v.number, v.facts["state"]) for key, v in before} | changed
        """Each record has here, by key, what becomes of it."""
        unchanged = self.heads.filter(~pl.col(KEY).is_in(list(changed)))
        retracted = retracted_by(ReceiversTable(store, session, feed), ended, made, rulings)
        self.retracted = retracted.join(unchanged, on=REVISION, how="anti")

    def _rulings(self, in_force: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        """Give those that the draft ends, those that it makes, and all that are then in force."""
        is_ended = pl.col("id").is_in(self.draft.ended)
        made = pl.DataFrame(self.draft.made, stored_rulings.SCHEMA)
        return in_force.filter(is_ended), made, pl.concat([in_force.filter(~is_ended), made])

    def _bind_waivers(self, batches: Sequence[StoredRecords], in_force: pl.DataFrame) -> None:
        _, made, rulings = self._rulings(in_force)
        new = made.filter(stored_rulings.IS_WAIVER, pl.col("sent").is_null())
        for stored in batches if new.height else ():
            bound = self.rescorer.bind(stored, rulings.filter(~stored_rulings.IS_WAIVER))
            own = new.join(bound.records.select(KEY, RECORD), on=KEY)
            found = stored_rulings.beside_values(own, bound.ruled, bound.shape)
            self.draft.bind_waivers(dict(found.select("id", stored_rulings.FOUND).iter_rows()))

    def _mark_duplicates(self, session: Session) -> None:
        discards = [each for each in self.draft.made if each["kind"] == RulingKind.DISCARD]
        keys = [each["key"] for each in discards]
        found = claims.keys_with_duplicates(session, self.rescorer, keys) if keys else ()
        for discard in discards:
            discard["is_duplicate"] = discard["key"] in found

    def _take_orders(self, session: Session, orders: Mapping[str, Order]) -> list[StoredRecords]:
        """Draft the orders, or raise with every one that fails and may not be skipped."""
        batches = {id(version.stored): version.stored for version in self.versions.values()}
        programs = {n: self.rescorer.program(each.plan, each.shape) for n, each in batches.items()}
        decided = (v for key, v in self.versions.items() if orders[key].cause not in _ENDINGS)
        for plan, shape in {(each.stored.plan, each.stored.shape) for each in decided}:
            program = self.rescorer.bound_plan(plan, shape).program  # it raises if they do not fit
            if any(order.cause is not Cause.DISCARDED for order in orders.values()):
                refuse_absent_terms(program, is_whole=False)
        shared = claims.keys_with_copies(session, self.feed.name, orders.keys())
        faults: list[FcdError] = []
        for key, order in orders.items():
            version = self.versions.get(key)
            try:
                if version:
                    program = programs[id(version.stored)]
                    self.draft.take(order, version, program, has_copies=key in shared)
                elif order.may_skip:
                    self.draft.end_for_vanished(order)
                    self.skipped[key] = "it has vanished"
                else:
                    raise NotFoundError("the feed has no such record, or it has vanished")
            except FcdError as error:
                if order.may_skip and isinstance(error, NotApplicableError):
                    self.skipped[key] = str(error)
                else:
                    title = version.title if version else key
                    faults.append(type(error)(f"'{title}': {error}", order.place))
        if faults:
            lines = list(map(str, faults[:_FAULTS_SHOWN]))
            if faults[_FAULTS_SHOWN:]:
                lines.append(f"and {len(faults) - _FAULTS_SHOWN:,} more")
            raise type(faults[0])("\n".join([*lines, "nothing was changed"]))
        return list(batches.values())

    def _regrouped(
        self, session: Session, batches: Sequence[StoredRecords]
    ) -> Iterator[StoredRecords]:
        cases = select(Case.key, Case.batch).filter_by(feed=self.feed.name, closed_in=OPEN)
        own = dict(session.exec(cases.where(among(session, Case.key, self.orders.keys()))).all())
        facts = pl.DataFrame(
            [(key, own.get(key), order.cause.value) for key, order in self.orders.items()],
            schema=dict.fromkeys([KEY, "batch", "cause"], pl.String),
            orient="row",
        )
        alike: dict[tuple[str, Shape, str, str], list[pl.DataFrame]] = defaultdict(list)
        for stored in batches:
            records = stored.records.join(facts, on=KEY)
            records = records.with_columns(batch=pl.coalesce("batch", MESSAGE))
            for (batch, cause), part in records.group_by("batch", "cause"):
                alike[stored.plan, stored.shape, batch, cause].append(part)
        for (plan, shape, batch, _), parts in sorted(alike.items(), key=lambda each: each[0][2:]):
            size = session.exec(select(StoredMessage.records).filter_by(id=batch)).one()
            records = pl.concat(parts).with_columns(batch_records=pl.lit(size, pl.Int64))
            yield StoredRecords(plan, shape, records.sort(MESSAGE, NUMBER))

    def _refuse_taken_keys(self, session: Session, all_bound: Sequence[BoundRecords]) -> None:
        """Refuse a fix that gives a record another's key: the receiver would confuse the two."""
        for bound in filter(lambda each: is_keyed(each.program.plan), all_bound):
            fixed_keys = keys_in(bound.program, bound.ruled)
            keys = bound.records.select(KEY, sent=FIRST_COPY, fixed=fixed_keys)
            new = {
                fixed: own
                for own, sent, fixed in keys.iter_rows()
                if fixed not in (None, sent) and self.orders[own].values
            }
            for taken in stored_records.current(session, self.feed.name, new)[KEY] if new else ():
                own, other = self._masking.titles([new[taken], taken])
                cause = f"another record has the key '{other}'; discard one of them"
                raise ConflictError(f"'{own}': {cause}", self.orders[new[taken]].place)

    def _clashes_in_batches(
        self, session: Session, all_bound: Sequence[BoundRecords]
    ) -> pl.DataFrame:
        together: dict[str, list[BoundRecords]] = defaultdict(list)
        first_snapshot = None
        for bound in filter(lambda each: each.comparing, all_bound):
            batch = bound.records["batch"][0]
            is_snapshot = session.exec(select(StoredMessage.is_snapshot).filter_by(id=batch)).one()
            # Whichever snapshot a case began in, its batch is the feed's records of today.
            if is_snapshot and is_keyed(bound.program.plan):
                batch = first_snapshot = first_snapshot or batch
            together[batch].append(bound)
        found = [
            clashes_in_batch(self.store, session, self.rescorer, theirs, batch)
            for batch, theirs in together.items()
        ]
        return pl.concat([NO_RULINGS, *found])

    def _judge(self, bound: BoundRecords) -> Rejudged:
        scored = bound.scored(self.store)
        verdicts = scored.records.select(PASSED, FINDINGS, COMPLETENESS, ACCURACY)
        outdated = {*revisions.SCHEMA, *verdicts.columns} - {KEY, DIGEST}
        seen = bound.records.drop(outdated, strict=False).hstack(verdicts)
        seen = seen.hstack(repair_digests(bound.program, scored.frame))
        findings = scored.findings_for(bound.program)
        seen = writer.with_verdicts(seen, bound.rulings, findings)
        # No revision is later than a steward's, though another manager's clock may say so.
        at = max(microseconds(bound.clock), *self.heads["at"].top_k(1))
        seen = seen.with_columns(at=pl.lit(at, pl.Int64))
        changes = writer.changes_in(writer.beside_heads(seen, self.heads))
        return Rejudged(bound, with_case_facts(changes, bound.program), findings)
