"""Carries out stewards' orders: all of them, or none.

The rulings, revisions, cases and audit entries, and the entries of the log that tell the receiver,
are stored in one transaction.
"""

from collections.abc import Iterator, Sequence

import polars as pl
from pydantic import BaseModel
from sqlmodel import Session

from fcd.access import Caller
from fcd.errors import ConflictError, FcdError, count_of
from fcd.storage import audit
from fcd.storage.bulk import insert_absent, insert_all
from fcd.storage.columns import microseconds
from fcd.tables.table import RECORD
from fcd_manager.audit_log import record_subject
from fcd_manager.context import Context
from fcd_manager.feeds.log import OvertakenError
from fcd_manager.history import claims, ledger, revisions, standing
from fcd_manager.history.identity import KEY
from fcd_manager.history.receivers_table import HELD_AS, IS_LATEST, REVISION, ReceiversTable
from fcd_manager.history.sheets import Content, shape_to_json
from fcd_manager.history.tables import Cause, Retraction, Ruling, Sheet, State
from fcd_manager.history.tombstones import tokenizer
from fcd_manager.history.versions import FindingView
from fcd_manager.publish.restating import Restatement
from fcd_manager.publish.turns import TakeTurn, in_turn
from fcd_manager.quarantine.orders import Order
from fcd_manager.quarantine.recheck import Recheck, Rejudged
from fcd_manager.tables import Feed


class RecordOutcome(BaseModel):
    key: str
    revision: int
    state: str
    is_released: bool = False
    findings: list[FindingView] = []


class Outcome(BaseModel):
    released: int
    """Records that now pass, and are delivered."""
    quarantined: int
    discarded: int
    removed: int = 0
    """The receiver is told to drop so many records. A dry run does not count them."""
    messages: list[str] = []
    """The ids under which the receiver hears of it."""
    warnings: list[str] = []
    records: list[RecordOutcome]


def carry_out(
    context: Context, caller: Caller, feed: Feed, orders: Sequence[Order], *, dry_run: bool = False
) -> Outcome:
    if feed.is_retired or not feed.is_agreed:
        raise ConflictError(f"the feed '{feed.name}' is closed, so it could deliver nothing")
    by_key: dict[str, Order] = {}
    for order in orders:
        if by_key.setdefault(order.key, order) is not order:
            raise FcdError(f"{order.quoted()} is named twice", order.place)
        for value in filter(None, order.values.values()):
            context.limits.enforce("value_bytes", len(value.encode()), order.place)

    def attempt(take_turn: TakeTurn) -> Outcome:
        claims.refresh(context, feed)
        with context.database.snapshot() as session:
            recheck = Recheck(context, session, caller, feed, by_key)
        outcome = _outcome_of(recheck)
        if left_out := len(by_key) - len(recheck.orders):
            cases = count_of(left_out, "case")
            outcome.warnings.append(f"left out, since the provider has sent newer values: {cases}")
        if recheck.orders and not dry_run:
            _store(recheck, outcome, take_turn)
        return outcome

    return in_turn(context, feed.name, by_key.keys(), attempt)


def _outcome_of(recheck: Recheck) -> Outcome:
    records = {
        key: RecordOutcome(key=key, revision=number, state=state)
        for key, number, state in recheck.heads.select(KEY, "number", "state").iter_rows()
    }
    for each in recheck.rejudged:
        for key, number, state in each.changes.select(KEY, "number", "state").iter_rows():
            records[key].revision, records[key].state = number, state
            records[key].is_released = state == State.PASSED
        keys = dict(each.lot.records.select(RECORD, KEY).iter_rows())
        for finding in each.findings.iter_rows(named=True):
            records[keys[finding[RECORD]]].findings.append(FindingView(**finding))
    states = [record.state for record in records.values()]
    return Outcome(
        released=sum(record.is_released for record in records.values()),
        quarantined=states.count(State.QUARANTINED),
        discarded=states.count(State.DISCARDED),
        records=[records[key] for key in recheck.orders],
    )


def _store(recheck: Recheck, outcome: Outcome, take_turn: TakeTurn) -> None:
    context, draft, feed = recheck.context, recheck.draft, recheck.feed
    changing = [each for each in recheck.rejudged if each.changes.height]
    contents = [_stored_content(context, each) for each in changing]
    try:
        with context.database.used_by(recheck.caller).write() as session:
            _settle_claims(session, recheck)
            recheck.pen.advance(session)
            take_turn(session)
            before = ReceiversTable(context, session, feed).versions(recheck.orders.keys())
            standing.end(session, draft.ended, microseconds(recheck.bench.clock))
            if draft.made:
                insert_all(session, Ruling, draft.made, {})
            retracted = recheck.retracted.with_columns(feed=pl.lit(feed.name))
            insert_absent(session, Retraction, retracted.to_dicts())
            for each, content in zip(changing, contents, strict=True):
                _enter(session, recheck, each, content)
            restatement = Restatement(context, session, recheck.caller, feed)
            _tell_receiver(restatement, recheck, before, outcome)
            audit.note(session, *_audit_changes(session, recheck, outcome))
    except OvertakenError:
        for content in contents:
            context.workshop.blobs.discard(content.blobs())
        raise
    context.send(restatement.envelopes)
    outcome.messages = [envelope.id for envelope in restatement.envelopes]


def _tell_receiver(
    restatement: Restatement, recheck: Recheck, before: pl.DataFrame, outcome: Outcome
) -> None:
    """The receiver gets the difference between its table before the decision and after it."""
    table = restatement.table
    known = table.revisions_of(recheck.orders.keys())
    after = table.versions_in(known)
    released = [record.key for record in outcome.records if record.is_released]
    is_released = pl.col(KEY).is_in(pl.Series(released, dtype=pl.String).implode())
    put_back = after.join(before, on=REVISION, how="anti").filter(~is_released)
    versions = pl.concat(
        [revisions.latest(known.filter(is_released)), put_back.select(known.columns)]
    )
    gone = before.join(after, on=HELD_AS, how="anti")
    removed = restatement.removal_of(gone)
    newly_stale = after.filter(~pl.col(IS_LATEST)).join(
        before, on=[*REVISION, IS_LATEST], how="anti"
    )
    restatement.tell(versions, removed, table.keys_of(newly_stale))
    outcome.removed = removed.height
    if gone.height and not any(each.lot.program.key for each in recheck.rejudged):
        cause = "the rules name no key, so the receiver cannot be told to drop a record"
        outcome.warnings.append(cause)


def _settle_claims(session: Session, recheck: Recheck) -> None:
    """A message that was admitted meanwhile may have claimed one of the values."""
    if not any(claims.scoped_checks(each.lot.program) for each in recheck.rejudged):
        return
    feed, keys = recheck.feed, recheck.orders.keys()
    claims.lock(session, feed.organization)
    if not claims.clashes_of(session, feed.name, recheck.claims, keys).equals(recheck.claims_met):
        raise OvertakenError
    claims.settle(session, feed.name, recheck.claims, keys)


def _stored_content(context: Context, each: Rejudged) -> Content:
    findings = each.findings.join(each.changes, on=RECORD, how="semi", maintain_order="left")
    return Content.stored(context.workshop.payloads, each.lot.shape, each.changes, findings)


def _enter(session: Session, recheck: Recheck, each: Rejudged, content: Content) -> None:
    feed, cause = recheck.feed, Cause(each.changes["cause"][0])
    sheet = Sheet(
        feed=feed.name,
        number=recheck.pen.advance(session),
        cause=cause.value,
        author=recheck.caller.title,
        plan=recheck.context.workshop.plans.put(each.lot.program.plan),
        rule_set=feed.rule_set,
        rule_version=recheck.bench.planner.rule_version,
        shape=shape_to_json(each.lot.shape),
        content=content.to_json(),
    )
    session.add(sheet)
    place = {"sheet": pl.lit(sheet.number, pl.Int64), "position": pl.col(RECORD)}
    ledger.enter(session, recheck.pen, each.changes.with_columns(**place), cause)


def _audit_changes(session: Session, recheck: Recheck, outcome: Outcome) -> Iterator[audit.Change]:
    token_of = tokenizer(session)
    earlier = {key: rest for key, *rest in recheck.heads.select(KEY, "number", "state").iter_rows()}
    for record in outcome.records:
        order, (number, state) = recheck.orders[record.key], earlier[record.key]
        if number == record.revision and order.cause in (Cause.RECHECKED, Cause.FIXED):
            continue
        before, after = recheck.draft.told[record.key]
        yield audit.Change(
            record_subject(recheck.feed, token_of(record.key)),
            order.cause.value.replace(" ", "-"),
            {KEY: record.key, "revision": number, "state": state, **before},
            {KEY: record.key, "revision": record.revision, "state": record.state, **after},
            order.reason,
        )
