"""A trial runs other rules on a feed's stored records. Nothing is stored or delivered.

The active rules are run beside them, so that what differs is the change's doing alone.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

import polars as pl
from pydantic import BaseModel
from sqlmodel import Session, col, select

from fcd.errors import FcdError, count_of
from fcd.rules.document import Node
from fcd.rules.model import Party, Role
from fcd.scoring.absent_terms import refuse_absent_terms
from fcd.scoring.judge import broken_limits
from fcd.scoring.program import Program
from fcd.scoring.scorer import ScoredBatch
from fcd.scoring.sensitive import MASK
from fcd.scoring.tally import Tally
from fcd.tables.table import OFFSET, PASSED, RECORD
from fcd_dictionary.rule_sets.rule_sets import checked_rules
from fcd_manager.delivery.deliverer import caught_up_feed
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed, MessageState, StoredMessage
from fcd_manager.history.checking.rescoring import Rescorer, clashes_among
from fcd_manager.history.showing.masking import Masking, shown_to
from fcd_manager.history.showing.sensitive_terms import Sensitivity
from fcd_manager.history.showing.versions import FindingView
from fcd_manager.history.storage import stored_records, stored_rulings
from fcd_manager.history.storage.former_keys import key_terms_of
from fcd_manager.history.storage.stored_records import StoredRecords
from fcd_manager.history.storage.writer import NO_HEADS
from fcd_manager.history.tables import ValueBlock
from fcd_manager.results.identity import KEY, MESSAGE, digests, is_keyed, keys_in, texts_of
from fcd_runtime.bus.bundles import bundled
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.callers import Caller

_EXAMPLES, _CHANGES_OF_A_TERM = 20, 5
_CHANGE = ["term", "before", "after"]
_MOST_MESSAGES, _MOST_RECORDS = 10_000, 1_000_000


class Example(BaseModel):
    key: str
    """The key is masked if it is sensitive, under the present rules or the tried ones."""
    findings: list[FindingView]
    """The findings tell why it would fail, or why it fails now."""


class Turn(BaseModel):
    records: int = 0
    checks: dict[str, int] = {}
    """Each check has here the number of these records that it concerns."""
    examples: list[Example] = []


class TriedChange(BaseModel):
    term: str
    before: str | None
    after: str | None
    records: int


class Trial(BaseModel):
    feed: str
    records: int = 0
    passed_now: int = 0
    passed_then: int = 0
    newly_failing: Turn = Turn()
    newly_passing: Turn = Turn()
    changed_values: int = 0
    """So many values would be cleaned otherwise than today."""
    changed_terms: dict[str, int] = {}
    """Each term has here its share of them."""
    changes: list[TriedChange] = []
    """These are each term's most frequent changes."""
    warnings: list[str] = []


def try_rules(
    logs: FeedLogs,
    caller: Caller,
    feed_name: str,
    rules: Node | int | None,
    *,
    cleaning: bool = False,
) -> Trial:
    """Try the rules: a document, a version of the feed's rule set, or None for the active one.

    With `cleaning`, they are tried as if the feed cleaned its records.
    """
    feed = caught_up_feed(logs, caller, feed_name)
    with shown_to(logs.database, logs.store, caller, feed) as masking:
        store, session = logs.store, masking.session
        present = Rescorer(store, session, feed)
        if isinstance(rules, Node):
            tried = checked_rules(session, caller, feed.organization, rules, store.limits)
        elif feed.rule_set:
            tried = present.planner.registered(feed.organization, feed.rule_set, rules)
        else:
            raise FcdError(f"the feed '{feed.name}' has no rule set, so there are no versions")
        then = Feed.model_validate(feed.model_dump() | {"clean": feed.clean or cleaning})
        other = Rescorer(store, session, then, present.clock, [Party(feed.name, Role.FEED, tried)])
        records = _stored_records(store, session, feed)
        rulings = stored_rulings.in_force(session, feed.name)
        runs = [_scored(rescorer, records, rulings) for rescorer in (present, other)]
        trial, totals = Trial(feed=feed.name), dict[Program, Tally]()
        changes, respelt = list[pl.DataFrame](), 0
        for (stored, before), (_, after) in zip(*runs, strict=True):
            trial.records += stored.records.height
            trial.passed_now += before.tally.passed
            trial.passed_then += after.tally.passed
            sensitivity = Sensitivity.of(
                store, session, feed, stored.plan, stored.shape, after.program
            )
            passes_now, passes_then = before.frame[PASSED], after.frame[PASSED]
            _add(
                masking, trial.newly_failing, stored, after, passes_now & ~passes_then, sensitivity
            )
            _add(
                masking, trial.newly_passing, stored, before, ~passes_now & passes_then, sensitivity
            )
            changes += _changes(stored, before, after, sensitivity)
            respelt += _count_respelt(before, after)
            refuse_absent_terms(after.program)
            totals.setdefault(after.program, Tally()).add(after.tally)
    if changes:
        counted = pl.concat(changes).group_by(_CHANGE).agg(pl.sum("records"))
        by_term = counted.sort(-pl.col("records"), *_CHANGE).group_by("term", maintain_order=True)
        trial.changed_values = int(counted["records"].sum())
        trial.changed_terms = dict(by_term.agg(pl.sum("records")).iter_rows())
        largest = by_term.head(_CHANGES_OF_A_TERM)
        trial.changes = [TriedChange(**each) for each in largest.to_dicts()]
    warnings = [warning for program in totals for warning in program.misnamed]
    if respelt:
        warnings.append(f"cleaning would give {count_of(respelt, 'record')} another key")
    if feed.is_snapshot and len(totals) == 1:
        limits = broken_limits(*totals.popitem())
        warnings += [f"a snapshot like this would be rejected: {each}" for each in limits.values()]
    if not trial.records:
        warnings = ["the feed stores no records"]
    trial.warnings = list(dict.fromkeys(warnings))
    return trial


def _scored(
    rescorer: Rescorer, records: Callable[[], Iterator[StoredRecords]], rulings: pl.DataFrame
) -> Iterator[tuple[StoredRecords, ScoredBatch]]:
    clashes = clashes_among(rescorer.bind(stored, rulings) for stored in records())
    for stored in records():
        yield stored, rescorer.bind(stored, rulings).with_clashes(clashes).scored(rescorer.store)


def _changes(
    stored: StoredRecords, before: ScoredBatch, after: ScoredBatch, sensitivity: Sensitivity
) -> Iterator[pl.DataFrame]:
    """Count, term by term, the values that the two runs have cleaned differently."""
    cleaners = filter(None, (before.program.cleaner, after.program.cleaner))
    for term in dict.fromkeys(column.name for each in cleaners for column in each.rules):
        old, new = _texts(before, term), _texts(after, term)
        changed = pl.DataFrame({"before": old, "after": new})
        if not (is_changed := old.ne_missing(new)).any():
            continue
        is_secret = sensitivity.hidden(stored.records, [term])
        changed = pl.DataFrame([each.set(is_secret & each.is_not_null(), MASK) for each in changed])
        changed = changed.filter(is_changed).with_columns(term=pl.lit(term))
        yield changed.group_by(_CHANGE).agg(records=pl.len().cast(pl.Int64))


def _count_respelt(before: ScoredBatch, after: ScoredBatch) -> int:
    """Count the records whose key has the same terms in both runs, and is cleaned otherwise."""
    runs = before, after
    old, new = (key_terms_of(each.program) for each in runs)
    if not old or old != new or not any(each.program.cleaner for each in runs):
        return 0
    was, would_be = (keys_in(each.program, each.frame) for each in runs)
    return int(was.ne_missing(would_be).sum())


def _texts(scored: ScoredBatch, term: str) -> pl.Series:
    text = texts_of(scored.program.shape).get(term, pl.lit(None, pl.String))
    return scored.frame.select(RECORD, text=text)["text"]


def _add(
    masking: Masking,
    turn: Turn,
    stored: StoredRecords,
    failing: ScoredBatch,
    has_turned: pl.Series,
    sensitivity: Sensitivity,
) -> None:
    turned = stored.records.filter(has_turned)
    if turned.is_empty():
        return
    blocking = failing.findings_for(failing.program).filter(pl.col("severity") != "warn")
    found = blocking.join(turned, on=RECORD, how="semi")
    turn.records += turned.height
    counts = Counter(turn.checks) + Counter(dict(found["check"].value_counts().iter_rows()))
    turn.checks = dict(counts.most_common())
    shown = turned.head(_EXAMPLES - len(turn.examples))
    for number, key, terms in zip(
        shown[RECORD], shown[KEY], sensitivity.terms_in(shown), strict=True
    ):
        theirs = masking.named(found.filter(pl.col(RECORD) == number))
        findings = [masking.finding(each, failing.program, sensitivity) for each in theirs]
        title = MASK if sensitivity.hides_key(key, terms) else key
        turn.examples.append(Example(key=title, findings=findings))


def _stored_records(
    store: RecordStore, session: Session, feed: Feed
) -> Callable[[], Iterator[StoredRecords]]:
    """Give a reader of the feed's current records or, without a key, of its latest messages."""
    blocks = (
        select(ValueBlock.plan).filter_by(feed=feed.name).order_by(col(ValueBlock.number).desc())
    )
    plan = session.exec(blocks.limit(1)).first()
    has_key = plan and is_keyed(store.plans.get(plan))
    heads = stored_records.current(session, feed.name) if has_key else NO_HEADS
    envelopes = [] if has_key else bundled(_latest_envelopes(session, feed))

    def batches() -> Iterator[StoredRecords]:
        sent = (each for one in envelopes for each in stored_records.records_of(store, one))
        for stored in chain(stored_records.values_of(store, session, feed.name, heads), sent):
            if not feed.is_snapshot:  # a record is compared with those that came in its message
                offsets = (digests(stored.records[MESSAGE]) // 4).alias(OFFSET)
                stored = replace(stored, records=stored.records.with_columns(offsets))
            yield stored

    return lambda: stored_records.numbered(batches())


def _latest_envelopes(session: Session, feed: Feed) -> Iterator[Envelope]:
    done = select(StoredMessage.envelope, StoredMessage.records).filter_by(
        feed=feed.name, is_expired=False, state=MessageState.DONE.value, revised_by=None
    )
    newest = done.order_by(col(StoredMessage.id).desc())
    total = 0
    for text, records in session.exec(newest.limit(1 if feed.is_snapshot else _MOST_MESSAGES)):
        if total >= _MOST_RECORDS:
            return
        total += records
        yield Envelope.from_json(text)
