"""The follower sends each golden feed's messages, in the way of any provider's.

A message enters the log in the transaction that notes what it holds. So each change is sent
exactly once, whatever crashes and however many managers there are.
"""

import io
import json
from contextlib import suppress
from dataclasses import replace
from functools import partial

import polars as pl
import sqlalchemy as sa
from sqlmodel import Session, col, delete, func, select, update

from fcd.errors import BusyError, FcdError, OutputError
from fcd.readers.source import Source
from fcd.tables.table import ENTITY
from fcd_manager.access.tables import Application
from fcd_manager.alerts.alerts import alert_refusal
from fcd_manager.entities.golden.agreements import AgreedSet
from fcd_manager.entities.golden.rows import sensitive_terms
from fcd_manager.entities.golden.steps import Step, Stepper
from fcd_manager.entities.showing.masking import SetMasking
from fcd_manager.entities.tables import EntityChange, SetState
from fcd_manager.feeds import golden, log
from fcd_manager.feeds.golden import HAS_WORK, GoldenFeed, GoldenState, SentEntity
from fcd_manager.feeds.log import Follower
from fcd_manager.feeds.tables import OPEN_FEEDS, Feed, MessageState, StoredMessage
from fcd_manager.publish import prepare
from fcd_manager.publish.append import append_all
from fcd_manager.publish.submit import read_records
from fcd_manager.submissions.intake import Intake
from fcd_manager.submissions.submission import Submission
from fcd_runtime.callers import Caller
from fcd_runtime.runner import FollowerJob, OutdatedError
from fcd_runtime.storage import edits
from fcd_runtime.storage.audit import AuditHead
from fcd_runtime.storage.bulk import insert_frame
from fcd_runtime.storage.database import Database, changed

_MOST_BYTES = 16 * 2**20

_SENDING = (
    sa.select(col(GoldenFeed.feed))
    .join(GoldenState, col(GoldenState.feed) == GoldenFeed.feed)
    .join(SetState, col(SetState.entity_set) == GoldenFeed.entity_set)
    .where(col(GoldenFeed.feed).in_(OPEN_FEEDS))
)
# Any edit may be an agreement, a term that is now sensitive, or the cure of a refusal.
_DUE = _SENDING.where(
    (col(GoldenState.seen_change) != SetState.last_change)
    | (col(GoldenState.seen_edit) != sa.select(col(AuditHead.number)).scalar_subquery())
)


def job(intake: Intake) -> FollowerJob:
    def work(feed: str) -> None:
        with suppress(BusyError):  # its backlog is full
            while log.until_done(partial(_take_step, intake, feed)):
                pass

    return FollowerJob(Follower.GOLDEN, _DUE, work, threads=2)


def prune_changes(database: Database) -> None:
    """Remove the sets' changes that no golden feed is about to send.

    One that is closed or refuses its messages holds none back, and later compares all entities.
    """
    needed = _SENDING.with_only_columns(
        col(GoldenFeed.entity_set), func.min(GoldenState.last_change)
    ).where(col(GoldenState.problem).is_(None))
    stored = select(EntityChange.entity_set, func.max(EntityChange.number))
    with database.read() as session:
        limits = dict(session.exec(stored.group_by(col(EntityChange.entity_set))).all())
        cursors = session.connection().execute(needed.group_by(col(GoldenFeed.entity_set))).all()
    for name, last in limits.items():
        last = min([last, *(cursor for own, cursor in cursors if own == name)])
        with database.write(durable=False) as session:
            own = delete(EntityChange).filter_by(entity_set=name)
            changed(session, own.where(col(EntityChange.number) <= last))


def _take_step(intake: Intake, name: str) -> bool:
    """Send the feed's next message if it has one, and tell whether more may follow."""
    with intake.database.snapshot() as session:
        given, feed = session.get_one(GoldenFeed, name), session.get_one(Feed, name)
        if not (feed.is_open and given.entity_set):
            return False
        sender = _Sender(intake, feed, AgreedSet.of(session, given))
    return sender.take_step()


class _Sender:
    """A sender reads all that one step needs from a snapshot, and takes the step after its end."""

    def __init__(self, intake: Intake, feed: Feed, stored: AgreedSet) -> None:
        session, store = stored.session, intake.store
        self._intake, self._feed, self._set, self._feeds = intake, feed, stored.given, stored.feeds
        self._caller = Caller(feed.source, feed.source_organization, kind="system")
        self._state = session.get_one(GoldenState, feed.name)
        masking = SetMasking(store, stored, reveals=False)
        most_bytes = min(_MOST_BYTES, store.limits.message_bytes // 4)
        self._step = Stepper(masking, feed, self._state, most_bytes).next_step()
        self._sensitive = sensitive_terms(masking)
        self._seen = {"seen_change": stored.state.last_change, "seen_edit": edits.position(session)}
        self._origins = _last_messages(session, stored.feeds) if self._step else []
        self._vocabulary = session.get_one(Application, feed.source).vocabulary

    def take_step(self) -> bool:
        if (step := self._step) and step.records.height:
            try:
                self._send(step)
            except (BusyError, OutputError):
                raise
            except FcdError as refusal:
                return self._note_refusal(refusal)
            return True
        with self._intake.database.write(durable=False) as session:
            if step:
                self._note_step(step, session)
            else:
                self._note(session, **self._seen, problem=None)
        return step is not None

    def _send(self, step: Step) -> None:
        intake, feed, caller = self._intake, self._feed, self._caller
        if self._vocabulary != self._set.vocabulary:  # a set gets it with its first feed
            with intake.database.write() as session:
                own = update(Application).filter_by(name=feed.source)
                changed(session, own.values(vocabulary=self._set.vocabulary))
        message = _prepared(intake, caller, _submission(self._set.name, feed, step), self._origins)
        (outcome,) = append_all(intake.logs, caller, [message], partial(self._note_step, step))
        if isinstance(outcome, FcdError):
            raise outcome

    def _note_refusal(self, refusal: FcdError) -> bool:
        """After a first refusal, try once more: withdrawn records may have to be removed."""
        database, feed, is_first = self._intake.database, self._feed, self._state.problem is None
        with database.write() as session:
            self._note(session, **{} if is_first else self._seen, problem=str(refusal))
        alert_refusal(database, self._caller, refusal, to=feed.destination, feed=feed.name)
        return is_first

    def _note_step(self, step: Step, session: Session) -> None:
        name, cured = self._feed.name, {"problem": None} if step.sent.height else {}
        self._note(session, **step.state, **cured, seen_edit=HAS_WORK)
        if AgreedSet.of(session, session.get_one(GoldenFeed, name)).feeds != self._feeds:
            raise OutdatedError
        golden.forget_sent(session, name, [*step.sent["entity"], *step.removed])
        insert_frame(session, SentEntity, step.sent.with_columns(feed=pl.lit(name)))

    def _note(self, session: Session, **values: object) -> None:
        is_as_read = GoldenState.version == self._state.version
        if not golden.note(
            session, self._feed.name, is_as_read, sensitive=self._sensitive, **values
        ):
            raise OutdatedError


def _submission(entity_set: str, feed: Feed, step: Step) -> Submission:
    step.records.write_parquet(content := io.BytesIO())
    rules = {"key": [ENTITY], "rules": [{"term": ENTITY, "required": True}]}
    document = json.dumps(rules | ({"sensitive": step.sensitive} if step.sensitive else {}))
    return Submission(
        Source(f"the entity set {entity_set}", content.getvalue()),
        to=feed.destination,
        feed=feed.name,
        rules=Source("the golden feed's rules", document.encode()),
        snapshot=False,
    )


def _prepared(
    intake: Intake, sender: Caller, submission: Submission, origins: list[str]
) -> prepare.PreparedMessage:
    parsed = read_records(intake.logs, sender, submission)
    (routed,) = prepare.plan_all(intake, sender, [parsed])
    if isinstance(routed, FcdError):
        raise routed
    assert isinstance(routed, prepare.RoutedPlan)  # without an id, it has no earlier receipt
    message = prepare.prepare(intake.store, parsed, routed)
    about = message.row["intake"] | {"origins": origins}
    return replace(message, row=message.row | {"intake": about})


def _last_messages(session: Session, feeds: list[str]) -> list[str]:
    """Name the latest message that the set has of each feed, for lineage."""
    found: list[str] = []
    for feed in feeds:
        place = col(StoredMessage.sequence)
        own = select(StoredMessage.id).filter_by(feed=feed, request_id=None)
        own = own.filter_by(state=MessageState.DONE.value).order_by(place.desc())
        recorded = log.position(session, feed, Follower.HISTORY)
        found += session.exec(own.where(place <= recorded).limit(1))
    return found
