"""An explanation tells a record's past, as of any moment."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime

import polars as pl
from sqlmodel import Session, col, select

from fcd.databases import TableAddress
from fcd.errors import NotFoundError
from fcd.scoring.sensitive import MASK
from fcd.values.text import name_key
from fcd_manager.delivery.deliverer import caught_up_feed
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.tables import Feed, StoredMessage
from fcd_manager.history.levels import last_snapshot
from fcd_manager.history.showing.masking import Masking, shown_to
from fcd_manager.history.showing.versions import RulingView, Version
from fcd_manager.history.storage import former_keys, revisions
from fcd_manager.history.storage.key_hashes import find_tombstone
from fcd_manager.history.storage.revisions import IS_VANISHED
from fcd_manager.history.tables import Cause, RecordState, Ruling, ValueBlock
from fcd_manager.reports.explain.entity_stories import add_entities
from fcd_manager.reports.explain.explanations import (
    Erased,
    Explanation,
    Judgement,
    RevisionView,
    ValueChange,
)
from fcd_manager.reports.explain.value_stories import ValueExplainer
from fcd_manager.results.identity import KEY, MESSAGE, spellings_of
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import microseconds, moment_at, now


def explain(
    logs: FeedLogs,
    caller: Caller,
    feed_name: str,
    key: str,
    term: str | None = None,
    at: datetime | None = None,
    *,
    reveal: bool = False,
) -> Explanation:
    """Explain a record, named by its key or its handle. A steward may ask for sensitive values."""
    if reveal:
        caller.require(Right.STEWARD)
    feed = caught_up_feed(logs, caller, feed_name)
    as_of = at or now()
    with shown_to(logs.database, logs.store, caller, feed, reveal=reveal) as masking:
        session = masking.session
        (meant,) = former_keys.keys_meant(logs.store, session, feed.name, [key])
        own, kin = _revisions_of(session, feed.name, meant)
        if own.is_empty():
            terms = former_keys.all_key_terms(logs.store, session, feed)
            fixed = former_keys.keys_fixed_to(session, feed.name, spellings_of(key)[0], terms)
            own, kin = _revisions_of(session, feed.name, fixed[-1]) if fixed else (own, kin)
        tombstone = find_tombstone(session, feed.name, spellings_of(key)[-1])
        erased = Erased(at=moment_at(tombstone.at), author=tombstone.author) if tombstone else None
        is_by_then = pl.col("at") <= microseconds(at) if at else pl.lit(True)
        by_then = own.filter(is_by_then)
        if by_then.is_empty():
            if erased:
                return Explanation(
                    feed=feed.name, key=key, handle=None, as_of=as_of, state="erased", erased=erased
                )
            raise _unknown(feed, key, own)
        versions = masking.versions(by_then)
        blocks = select(ValueBlock).filter_by(feed=feed.name)
        theirs = among(session, ValueBlock.number, set(by_then["block"]))
        by_number = {block.number: block for block in session.exec(blocks.where(theirs))}
        latest = versions[-1]
        rulings = _rulings_of(session, feed.name, latest.key, as_of)
        explainer = ValueExplainer(masking, versions, by_number, rulings, as_of)
        values = explainer.stories(term)
        told = {check.id for story in explainer.stories(None) for check in story.checks}
        shown = {name_key(story.term) for story in values} if term else None
        copies = sorted(revisions.latest(kin.filter(is_by_then)).filter(~IS_VANISHED)[KEY])
        handle, *others = masking.handles.of([latest.key, *copies])
        explanation = Explanation(
            feed=feed.name,
            key=latest.key if latest.key in spellings_of(key) else latest.title,
            handle=handle,
            has_sensitive_key=latest.has_sensitive_key,
            has_sensitive_values=any(each.sensitive for each in versions),
            as_of=as_of,
            state=latest.facts["state"],
            revision=latest.number,
            judgement=explainer.judgement,
            values=values,
            other_findings=[each for each in latest.findings if each.check not in told],
            revisions=list(_timeline(masking, versions, by_number, shown)),
            rulings=list(map(RulingView.of, rulings)),
            copies=masking.titles(copies),
            copy_handles=others,
            erased=erased,
            drill=_drill_command(masking, latest, explainer.judgement, bool(copies)),
        )
    if at is None:
        add_entities(logs, caller, feed, latest.key, explanation)
    return explanation


def _revisions_of(session: Session, feed: str, key: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Read the record's revisions, and those of the others that were sent under its key."""
    found, is_own = revisions.with_copies(session, feed, [key]), pl.col(KEY) == pl.lit(key)
    return found.filter(is_own), found.filter(~is_own)


def _unknown(feed: Feed, key: str, own: pl.DataFrame) -> NotFoundError:
    if own.is_empty():
        return NotFoundError(f"the feed '{feed.name}' has no record '{key}'")
    first = moment_at(min(own["at"]))
    return NotFoundError(f"this record's history begins on {first:%Y-%m-%d at %H:%M:%S} UTC")


def _rulings_of(session: Session, feed: str, key: str, as_of: datetime) -> list[Ruling]:
    """Read the record's rulings as they stood at that time."""
    made = select(Ruling).filter_by(feed=feed, key=key).where(Ruling.made_at <= microseconds(as_of))
    return [
        Ruling(**ruling.model_dump(exclude={"ended_at"}))
        if ruling.ended_at > microseconds(as_of)
        else ruling
        for ruling in session.exec(made.order_by(col(Ruling.id)))
    ]


def _timeline(
    masking: Masking,
    versions: Sequence[Version],
    blocks: dict[int, ValueBlock],
    terms: set[str] | None,
) -> Iterator[RevisionView]:
    session, feed = masking.session, masking.feed
    for before, version in zip([None, *versions], versions, strict=False):
        facts, block = version.facts, blocks[version.facts["block"]]
        view = RevisionView(
            number=version.number,
            at=moment_at(facts["at"]),
            state=facts["state"],
            cause=block.cause,
            author=block.author or f"application:{feed.source}",
            message_id=facts[MESSAGE] if block.cause == Cause.SENT else None,
            rule_version=block.rule_version,
            changes=list(_changes(before, version, terms)) if before else [],
            findings=version.findings,
        )
        if view.state == RecordState.VANISHED:  # it only points to its last values
            snapshot = last_snapshot(session, feed.name, view.at) if feed.is_snapshot else None
            view.cause, view.author = Cause.VANISHED, f"application:{feed.source}"
            view.message_id = snapshot.message_id if snapshot else None
            view.rule_version, view.findings = None, []
        yield view


def _changes(before: Version, after: Version, terms: set[str] | None) -> Iterator[ValueChange]:
    """Yield what was sent or fixed otherwise, or else repaired otherwise."""
    states = before.fixed, after.fixed, before.values, after.values
    folded_states = [{name_key(term): value for term, value in each.items()} for each in states]
    names = {name_key(term): term for term in (*before.values, *after.values)}
    for folded, term in names.items():
        old, new, *cleaned = (each.get(folded) for each in folded_states)
        old, new = cleaned if old == new else (old, new)
        if old != new and (terms is None or folded in terms):
            was = after.masked(term, before.masked(term, old))
            yield ValueChange(term=term, before=was, after=after.masked(term, new))


def _drill_command(
    masking: Masking, version: Version, judgement: Judgement, has_copies: bool
) -> str | None:
    """Give the command that finds the source rows of a record which came from a database.

    It names the row by its key or, failing that, by its values: as sent, before any fix. The
    sender chose every word in it, so each is quoted for the shell.
    """
    if version.facts["state"] == RecordState.VANISHED:
        return None
    message = masking.session.get_one(StoredMessage, judgement.message_id or version.facts[MESSAGE])
    if (address := TableAddress.parse(message.intake["input"])) is None:
        return None
    program = masking.store.program_as_sent(version.stored.plan, version.stored.shape)
    key_terms = former_keys.key_terms_of(program)
    values = {
        column.name: version.sent[column.name] or ""
        for column in version.stored.shape.columns
        # The others are parts of an array or a JSON value, or a steward's.
        if not (column.repeated or "/" in column.name or column.is_added)
    }
    conditions = {
        name_key(term): f"{term}={value}"
        for term, value in values.items()
        if version.masked(term, value) != MASK and (term + value).isprintable()
    }
    is_alone = key_terms and not has_copies and set(key_terms) <= conditions.keys()
    database = address.database.render_as_string()
    words = ["fcd", "lineage", "drill", database, "--view", address.table]
    for term in key_terms if is_alone else conditions:
        words += ["--where", conditions[term]]
    command = shlex.join([*words, "--ask-password"] if address.needs_password else words)
    return command if command.isprintable() else None
