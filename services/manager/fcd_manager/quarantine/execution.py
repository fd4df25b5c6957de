"""Carries out stewards' orders: all of them, or none.

The rulings, revisions, cases and audit entries, and the messages that deliver the records which
now pass, are stored in one transaction.
"""

import time
from collections.abc import Iterator, Mapping, Sequence

import polars as pl
from pydantic import BaseModel
from sqlmodel import Session

from fcd.access import Caller
from fcd.errors import BusyError, ConflictError, FcdError
from fcd.storage import audit
from fcd.storage.bulk import insert_all
from fcd.storage.columns import microseconds
from fcd.tables.table import PASSED, RECORD
from fcd_manager.audit_log import record_subject
from fcd_manager.context import Context
from fcd_manager.history import claims, ledger, standing
from fcd_manager.history.identity import KEY
from fcd_manager.history.ledger import OvertakenError
from fcd_manager.history.recorder import catch_up
from fcd_manager.history.sheets import Content, shape_to_json
from fcd_manager.history.tables import Cause, Ruling, Sheet, State
from fcd_manager.history.tombstones import tokenizer
from fcd_manager.history.under_way import records_under_way
from fcd_manager.history.versions import FindingView
from fcd_manager.quarantine.orders import Order
from fcd_manager.quarantine.recheck import Recheck, Rejudged
from fcd_manager.quarantine.release import Release
from fcd_manager.tables import Feed

_SECONDS_TO_WAIT = 10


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
    messages: list[str] = []
    """The ids under which the receiver gets the released records."""
    warnings: list[str] = []
    records: list[RecordOutcome]


def carry_out(
    context: Context, caller: Caller, feed: Feed, orders: Sequence[Order], *, dry_run: bool = False
) -> Outcome:
    """The caller has let the feed's history catch up."""
    if feed.is_retired or not feed.is_agreed:
        raise ConflictError(f"the feed '{feed.name}' is closed, so it could deliver nothing")
    by_key: dict[str, Order] = {}
    for order in orders:
        if by_key.setdefault(order.key, order) is not order:
            raise FcdError(f"{order.quoted()} is named twice", order.place)
        for value in filter(None, order.values.values()):
            context.limits.enforce("value_bytes", len(value.encode()), order.place)

    def attempt() -> Outcome:
        with context.database.snapshot() as session:
            recheck = Recheck(context, session, caller, feed, by_key)
        outcome = _outcome_of(recheck)
        if by_key and not dry_run:
            outcome.messages = _store(recheck, outcome)
        return outcome

    _wait_for_messages(context, feed, by_key)
    claims.refresh(context, feed)
    with context.turn_at(feed.name):
        return ledger.until_done(attempt)


def _wait_for_messages(context: Context, feed: Feed, orders: Mapping[str, Order]) -> None:
    """Or the receiver would get the older values, fixed, after the provider's newer ones."""
    give_up_at = time.monotonic() + _SECONDS_TO_WAIT
    while True:
        with context.database.read() as session:
            newer = next(records_under_way(context, session, feed.name, orders.keys()), None)
        if newer is None:
            return
        if time.monotonic() > give_up_at:
            key = orders[newer.records[KEY][0]].quoted()
            cause = f"a newer message with {key} is still under way"
            raise BusyError(f"{cause}; try again when it has ended", retry_after=5)
        time.sleep(0.2)
        catch_up(context, feed.name)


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


def _store(recheck: Recheck, outcome: Outcome) -> list[str]:
    context, draft = recheck.context, recheck.draft
    changing = [each for each in recheck.rejudged if each.changes.height]
    contents = [_stored_content(context, each) for each in changing]
    releases = [
        Release.of(context, recheck.caller, recheck.bench.planner, each.lot, passing)
        for each in changing
        if (passing := each.changes.filter(PASSED)).height
    ]
    try:
        with context.database.used_by(recheck.caller).write() as session:
            _settle_claims(session, recheck)
            recheck.pen.advance(session)
            standing.end(session, draft.ended, microseconds(recheck.bench.clock))
            if draft.made:
                insert_all(session, Ruling, draft.made, {})
            for each, content in zip(changing, contents, strict=True):
                _enter(session, recheck, each, content)
            for release in releases:
                release.store(context, session)
            audit.note(session, *_audit_changes(session, recheck, outcome))
    except OvertakenError:
        for content in contents:
            context.workshop.blobs.discard(content.blobs())
        for release in releases:
            release.remove(context.workshop.blobs)
        raise
    if context.bus:
        context.bus.send(*(release.envelope for release in releases))
    return [release.envelope.id for release in releases]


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
