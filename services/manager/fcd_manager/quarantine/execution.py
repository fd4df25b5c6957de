"""Stewards' orders are carried out here: all of them, or none.

The rulings, revisions, cases and audit entries, and the entries of the log that tell the receiver,
are stored in one transaction.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl
from sqlmodel import Session

from fcd.errors import ConflictError, FcdError
from fcd.tables.table import RECORD
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.checking import claims
from fcd_manager.history.receivers_table import HELD_AS, IS_LATEST, ReceiversTable
from fcd_manager.history.showing.masking import Masking, shown_to
from fcd_manager.history.storage import revisions, stored_rulings, writer
from fcd_manager.history.storage.key_hashes import record_subject, tokenizer
from fcd_manager.history.storage.revisions import REVISION
from fcd_manager.history.storage.value_blocks import BlockContent
from fcd_manager.history.tables import Cause, RecordState, Ruling, ValueBlock
from fcd_manager.publish.own_entries import OwnEntryWriter, TakeTurn, in_turn
from fcd_manager.quarantine.orders import Order
from fcd_manager.quarantine.outcomes import Effect, Outcome, RecordOutcome, Skipped, changes_of
from fcd_manager.quarantine.recheck import Recheck, Rejudged
from fcd_manager.results.identity import KEY
from fcd_runtime.callers import Caller
from fcd_runtime.runner import OutdatedError
from fcd_runtime.storage import audit
from fcd_runtime.storage.bulk import insert_all
from fcd_runtime.storage.columns import microseconds


def carry_out(
    logs: FeedLogs,
    caller: Caller,
    feed: Feed,
    orders: Sequence[Order],
    *,
    dry_run: bool = False,
    reveal: bool = True,
) -> Outcome:
    if feed.is_retired or not feed.is_agreed:
        raise ConflictError(f"the feed '{feed.name}' is closed, so it could deliver nothing")
    by_key: dict[str, Order] = {}
    for order in orders:
        if by_key.setdefault(order.key, order) is not order:
            raise FcdError(f"'{order.key}' is named twice", order.place)
        for value in filter(None, order.values.values()):
            logs.store.limits.enforce("value_bytes", len(value.encode()), order.place)

    def attempt(take_turn: TakeTurn) -> Outcome:
        claims.refresh(logs.database, logs.store, feed)
        with shown_to(logs.database, logs.store, caller, feed, reveal=reveal) as masking:
            recheck = Recheck(masking, by_key)
            outcome = _outcome_of(masking, recheck)
        if (recheck.orders or recheck.draft.ended) and not dry_run:
            _store(logs, recheck, outcome, take_turn)
        return outcome

    return in_turn(logs, feed.name, by_key.keys(), attempt)


def _outcome_of(masking: Masking, recheck: Recheck) -> Outcome:
    versions, states, handles = recheck.versions, recheck.states, masking.handles
    records = {
        key: RecordOutcome(key=versions[key].title, handle=handle, **states[key]._asdict())
        for key, handle in zip(states, handles.of(list(states)), strict=True)
    }
    for each in recheck.rejudged:
        keys = dict(each.bound.records.select(RECORD, KEY).iter_rows())
        for row in masking.named(each.findings):
            version = versions[keys[row[RECORD]]]
            finding = masking.finding(row, each.bound.program, version.sensitivity)
            records[version.key].findings.append(finding)
    cleared = (
        Effect.on("recheck", finding.check, versions[key], finding.terms)
        for key, order in recheck.orders.items()
        for finding in (versions[key].findings if order.cause is Cause.RECHECKED else ())
        if finding.check not in (each.check for each in records[key].findings)
    )
    left = list(recheck.skipped)
    skipped = zip(masking.titles(left), handles.of(left), recheck.skipped.values(), strict=True)
    counts = Counter(record.state for record in records.values())
    return Outcome(
        released=sum(record.is_released for record in records.values()),
        quarantined=counts[RecordState.QUARANTINED],
        discarded=counts[RecordState.DISCARDED],
        seen=recheck.history.version,
        changes=changes_of([*recheck.draft.effects, *cleared]),
        skipped=[Skipped(key=key, handle=handle, reason=why) for key, handle, why in skipped],
        warnings=[
            f"the rules repair {term} to the same value, so that stays; "
            "to take it back, roll the rules back first"
            for term in sorted(recheck.draft.still_repaired)
        ],
        records=list(records.values()),
    )


def _store(logs: FeedLogs, recheck: Recheck, outcome: Outcome, take_turn: TakeTurn) -> None:
    draft, feed = recheck.draft, recheck.feed
    changing = [each for each in recheck.rejudged if each.changes.height]
    put = partial(BlockContent.stored, logs.store.payloads)
    contents = [put(each.bound.shape, each.changes, each.findings) for each in changing]
    try:
        with logs.database.used_by(recheck.caller).write() as session:
            _settle_claims(session, recheck)
            recheck.history.advance(session)
            take_turn(session)
            before = ReceiversTable(logs.store, session, feed).versions(recheck.orders.keys())
            stored_rulings.end(session, draft.ended, microseconds(recheck.rescorer.clock), draft.id)
            if draft.made:
                insert_all(session, Ruling, draft.made, {})
            revisions.retract(session, feed.name, recheck.retracted)
            for each, content in zip(changing, contents, strict=True):
                _enter(session, recheck, each, content)
            entries = OwnEntryWriter(logs, session, recheck.caller, feed)
            _tell_receiver(entries, recheck, before, outcome)
            audit.note(session, *_audit_changes(session, recheck))
    except OutdatedError:
        logs.store.blobs.discard(blob for content in contents for blob in content.blobs())
        raise
    logs.send(entries.envelopes)
    outcome.decision = draft.id if draft.made or draft.ended else None
    outcome.messages = [envelope.id for envelope in entries.envelopes]


def _tell_receiver(
    entries: OwnEntryWriter, recheck: Recheck, before: pl.DataFrame, outcome: Outcome
) -> None:
    """Send the receiver the difference between its table before the decision and after it."""
    table = entries.table
    known = table.revisions_of(recheck.orders.keys())
    after = table.versions_in(known)
    released = [key for key, new in recheck.states.items() if new.is_released]
    is_released = pl.col(KEY).is_in(released)
    put_back = after.join(before, on=REVISION, how="anti").filter(~is_released)
    versions = pl.concat([revisions.latest(known.filter(is_released)), put_back[known.columns]])
    gone = before.join(after, on=HELD_AS, how="anti")
    removed = entries.removal_of(gone)
    newly_stale = after.filter(~pl.col(IS_LATEST)).join(
        before, on=[*REVISION, IS_LATEST], how="anti"
    )
    entries.deliver(versions, removed, table.keys_of(newly_stale))
    outcome.removed = removed.height
    if gone.height and not any(each.bound.program.key for each in recheck.rejudged):
        cause = "the rules name no key, so the receiver cannot be told to drop a record"
        outcome.warnings.append(cause)


def _settle_claims(session: Session, recheck: Recheck) -> None:
    """Store the records' claims, unless a message has claimed one of the values meanwhile."""
    if not any(claims.scoped_checks(each.bound.program) for each in recheck.rejudged):
        return
    feed, keys = recheck.feed, recheck.orders.keys()
    claims.lock(session, feed.organization)
    if not claims.clashes_of(session, feed.name, recheck.claims, keys).equals(recheck.claims_met):
        raise OutdatedError
    claims.settle(session, feed.name, recheck.claims, keys)


def _enter(session: Session, recheck: Recheck, each: Rejudged, content: BlockContent) -> None:
    feed, cause = recheck.feed, Cause(each.changes["cause"][0])
    rule_set, rule_version = feed.rule_set, recheck.rescorer.planner.rule_version
    if not each.bound.has_todays_rules:
        last = session.get_one(ValueBlock, (feed.name, each.bound.records["block"][0]))
        rule_set, rule_version = last.rule_set, last.rule_version
    placed = recheck.history.add_block(
        session,
        each.changes,
        each.bound.shape,
        content,
        cause=cause.value,
        author=recheck.caller.title,
        plan=recheck.store.plans.put(each.bound.program.plan),
        rule_set=rule_set,
        rule_version=rule_version,
    )
    writer.enter(session, recheck.history, placed, cause)


def _audit_changes(session: Session, recheck: Recheck) -> Iterator[audit.AuditChange]:
    token_of = tokenizer(session)
    for key, new in recheck.states.items():
        order, old = recheck.orders[key], recheck.versions[key]
        if old.number == new.revision and order.cause in (Cause.RECHECKED, Cause.FIXED):
            continue
        before, after = recheck.draft.audit_details[key]
        yield audit.AuditChange(
            record_subject(recheck.feed, token_of(key)),
            order.cause.value.replace(" ", "-"),
            {KEY: key, "revision": old.number, "state": old.facts["state"], **before},
            {KEY: key, "revision": new.revision, "state": new.state, **after},
            order.reason,
        )
