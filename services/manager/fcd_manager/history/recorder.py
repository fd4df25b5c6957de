"""Enters finished messages in their feed's history, in the order in which they were accepted.

It follows delivery and never holds it up. Whoever reads a history first lets it catch up.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

import polars as pl
from sqlmodel import Session, col, delete, select, update

from fcd.access import Caller
from fcd.errors import DamagedError
from fcd.parallel import in_parallel
from fcd.scoring.rulings import RulingKind
from fcd.storage import audit
from fcd.storage.bulk import among
from fcd.storage.columns import microseconds
from fcd.storage.database import changed
from fcd.tables.table import BATCH_RECORDS, PASSED, RECORD
from fcd_manager.context import Context
from fcd_manager.feeds import readable_feed
from fcd_manager.history import ledger, standing, tombstones
from fcd_manager.history.episodes import with_case_facts
from fcd_manager.history.finished import Ended, Judged, layout_of, next_ended, runs_of
from fcd_manager.history.identity import KEY, MESSAGE, identify, is_keyed
from fcd_manager.history.ledger import OvertakenError, Pen
from fcd_manager.history.sheets import Content, shape_to_json
from fcd_manager.history.tables import Cause, Ledger, Sheet, Unrecorded
from fcd_manager.tables import Feed, StoredMessage, new_id
from fcd_manager.watching.alerts import AlertKind, raise_alert
from fcd_manager.watching.levels import Turnover, add_levels


def catch_up(context: Context, feed: str) -> None:
    """Record what has been accepted by now, as far as it has ended."""
    record_some = partial(_record_some, context, feed, new_id())
    with context.turn_at(feed):
        while ledger.until_done(record_some):
            pass


def caught_up_feed(context: Context, caller: Caller, name: str) -> Feed:
    """For one who may see the feed's records, and is about to."""
    with context.database.read() as session:
        feed = readable_feed(session, caller, name)
    catch_up(context, feed.name)
    return feed


def feeds_behind(session: Session) -> Sequence[str]:
    return session.exec(select(Unrecorded.feed).distinct()).all()


def _record_some(context: Context, feed: str, accepted_before: str) -> bool:
    with context.database.read() as session:
        pen = Pen(session, feed)
        messages = next_ended(session, feed, accepted_before)
    for run in runs_of(messages):
        if not (run[0].has_verdicts and _leaves_a_trace(context, run)):
            with context.database.write(durable=False) as session:
                pen.advance(session)
                _finish(context, session, feed, run, Turnover())
            continue
        for judged in Judged.all_of(context, run):
            try:
                _Recording(context, pen, judged).run()
            except DamagedError as error:  # or every later message would wait behind it for good
                _pass_over(context, pen, judged.messages, error)
    return bool(messages)


def _pass_over(context: Context, pen: Pen, messages: Sequence[Ended], error: DamagedError) -> None:
    with context.database.write() as session:
        pen.advance(session)
        _dequeue(session, pen.feed, messages)
        feed, text = session.get_one(Feed, pen.feed), f"a message is missing from history: {error}"
        raise_alert(session, feed, AlertKind.UNRECORDED, messages[0].id, text)


def _dequeue(session: Session, feed: str, messages: Sequence[Ended]) -> None:
    theirs = among(session, Unrecorded.message_id, [message.id for message in messages])
    changed(session, delete(Unrecorded).filter_by(feed=feed).where(theirs))


def _leaves_a_trace(context: Context, run: Sequence[Ended]) -> bool:
    """Without a key, only quarantined records have a history."""
    layout = layout_of(context, run[0])
    passed = layout.counters.index(PASSED)
    has_cases = any(message.result.counts[passed] < message.records for message in run)
    return has_cases or run[0].is_snapshot or is_keyed(context.workshop.plans.get(layout.plan))


class _Recording:
    """A large message takes several transactions. After a crash, the rest is still a change."""

    def __init__(self, context: Context, pen: Pen, judged: Judged) -> None:
        self._context, self._pen, self._judged = context, pen, judged
        self._envelope = envelope = judged.envelope
        program = context.program(envelope.plan, envelope.shape)
        self._batches = context.workshop.as_sent(envelope, program)
        self._rulings = context.workshop.rulings(envelope)
        self._loose: list[Content] = []
        """Written, but not yet referred to by the database."""

    def run(self) -> None:
        context, feed, messages = self._context, self._pen.feed, self._judged.messages
        changes, vanished = self._compare()
        turnover = Turnover.of(changes, vanished)
        try:
            with closing(in_parallel(self._with_content, self._slices(changes))) as slices:
                for some, content in slices:
                    with context.database.write(durable=False) as session:
                        self._enter(session, some, content)
                    self._loose.remove(content)
        except OvertakenError:
            context.workshop.blobs.discard(blob for each in self._loose for blob in each.blobs())
            raise
        with context.database.write(durable=False) as session:
            self._pen.advance(session)
            ledger.enter(session, feed, vanished, Cause.VANISHED)
            _finish(context, session, feed, messages, turnover)

    def _compare(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        messages, feed, program = self._judged.messages, self._pen.feed, self._batches.program
        seen = identify(self._batches, [each.id for each in messages if each.records])
        seen = seen.hstack(self._judged.verdicts())
        has_key = is_keyed(program.plan)
        seen = seen if has_key else seen.filter(~pl.col(PASSED))
        seen = ledger.with_verdicts(seen, self._rulings)
        times = {message.id: microseconds(message.accepted_at) for message in messages}
        seen = seen.with_columns(at=pl.col(MESSAGE).replace_strict(times, return_dtype=pl.Int64))
        with self._context.database.read() as session:
            if messages[0].is_snapshot:
                known = expected = ledger.heads(session, feed)
            else:
                keys = seen[KEY].to_list()
                known = ledger.heads(session, feed, keys)
                expected = ledger.copies_of(session, feed, keys if has_key else [])
            changes = self._with_batches(session, ledger.changes_in(seen, known))
        absent = expected.join(seen, on=KEY, how="anti")
        return with_case_facts(changes, program), ledger.vanishings(absent, max(times.values()))

    def _with_batches(self, session: Session, changes: pl.DataFrame) -> pl.DataFrame:
        """A record's batch is its message, unless it failed against the one that it came from."""
        is_clash = (pl.col("kind") == RulingKind.CLASH.value) & pl.col("id").is_not_null()
        earlier = self._rulings.filter(is_clash).unique(RECORD).select(RECORD, batch="id")
        sizes = {message.id: message.records for message in self._judged.messages}
        if earlier.height:
            theirs = among(session, StoredMessage.id, set(earlier["batch"]))
            sizes |= dict(
                session.exec(select(StoredMessage.id, StoredMessage.records).where(theirs)).all()
            )
        changes = changes.join(earlier, on=RECORD, how="left", maintain_order="left")
        batch = pl.coalesce("batch", MESSAGE)
        size = batch.replace_strict(sizes, return_dtype=pl.Int64)
        return changes.with_columns(batch=batch, batch_records=size)

    def _slices(self, changes: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """The changes with their values, and their findings."""
        if changes.is_empty():
            return
        findings, gathered = self._judged.findings(), list[pl.DataFrame]()
        left = changes.height
        for batch in self._batches.table.batches():
            here = _between(changes, batch[RECORD][0], batch[RECORD][-1])
            values = batch.drop(RECORD)
            if here.height < batch.height:
                values = values[here[RECORD] - batch[RECORD][0]]
            gathered.append(here.hstack(values))
            left -= here.height
            if not left or sum(each.height for each in gathered) >= BATCH_RECORDS // 2:
                some, gathered = pl.concat(gathered), []
                theirs = _between(findings, some[RECORD][0], some[RECORD][-1])
                yield some, theirs.join(some, on=RECORD, how="semi", maintain_order="left")
            if not left:
                return

    def _with_content(
        self, both: tuple[pl.DataFrame, pl.DataFrame]
    ) -> tuple[pl.DataFrame, Content]:
        payloads, shape = self._context.workshop.payloads, self._envelope.shape
        content = Content.stored(payloads, shape, *both)
        self._loose.append(content)
        return both[0], content

    def _enter(self, session: Session, changes: pl.DataFrame, content: Content) -> None:
        feed, envelope, first = self._pen.feed, self._envelope, self._judged.messages[0]
        sheet = Sheet(
            feed=feed,
            number=self._pen.advance(session),
            cause=Cause.SENT.value,
            plan=envelope.plan,
            rule_set=first.rule_set,
            rule_version=first.rule_version,
            shape=shape_to_json(envelope.shape),
            content=content.to_json(),
        )
        session.add(sheet)
        changes = changes.with_columns(sheet=pl.lit(sheet.number, pl.Int64), position=RECORD)
        ledger.enter(session, feed, changes, Cause.SENT)
        standing.end_outdated(session, feed, changes, envelope.shape)
        tombstones.notice_returns(session, feed, changes)


def _between(frame: pl.DataFrame, first: int, last: int) -> pl.DataFrame:
    start, stop = frame[RECORD].search_sorted(pl.Series([first, last + 1]), "left")
    return frame[start:stop]


def _finish(
    context: Context, session: Session, name: str, run: Sequence[Ended], turnover: Turnover
) -> None:
    feed = session.get_one(Feed, name)
    _dequeue(session, name, run)
    add_levels(context, session, feed, run, turnover)
    if not (run[0].has_verdicts and _has_made_claims(context, run[0])):
        claimed = update(Ledger).filter_by(feed=name).where(col(Ledger.claimed_under).is_not(None))
        changed(session, claimed.values(claimed_under=""))
    if any(turnover):
        subject = audit.Subject("records", name, feed.organization)
        told = {"first_message": run[0].id, "messages": len(run), **turnover._asdict()}
        audit.note(session, audit.Change(subject, "sent", after=told | {"sender": feed.source}))


def _has_made_claims(context: Context, message: Ended) -> bool:
    plan = context.workshop.plans.get(layout_of(context, message).plan)
    return plan.parties[0].reaches_beyond_message
