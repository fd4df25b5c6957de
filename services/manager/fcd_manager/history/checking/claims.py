"""Claims make `unique` hold beyond one message, and help to find which records have a duplicate.

A record claims its value when its message is accepted, since a `scope` that looked only at history
would miss two messages that are under way at once.

Claims change under the organization's lock, so of two messages under way at once, the second
meets the first. They are made anew from history when the rules change or a message is rejected.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl
from sqlalchemy import select
from sqlmodel import Session, col, delete

from fcd.checks.parameters import Parameters
from fcd.rules.model import Role, UniqueScope
from fcd.scoring.check import Check
from fcd.scoring.program import Program
from fcd.scoring.rulings import NO_RULINGS
from fcd.tables.table import RECORD, Shape
from fcd_manager.access.tables import Organization
from fcd_manager.feeds.planning import BoundPlan, Planner
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.routing import route_of_feed
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.checking.rescoring import BoundRecords, Rescorer, as_clashes
from fcd_manager.history.storage import (
    log_entries,
    revisions,
    stored_records,
    stored_rulings,
    writer,
)
from fcd_manager.history.storage.key_hashes import Handles
from fcd_manager.history.storage.stored_records import StoredRecords
from fcd_manager.history.storage.stored_rulings import IS_FIX
from fcd_manager.history.tables import Claim, FeedHistory
from fcd_manager.results.identity import DIGEST, KEY, SHARED_KEY, digests, is_keyed
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.bulk import among, insert_absent, insert_frame, read_frame
from fcd_runtime.storage.columns import microseconds, now
from fcd_runtime.storage.database import Database, changed, insert_if_absent

_WANTED = pl.Schema(
    {RECORD: pl.Int64, KEY: pl.String, DIGEST: pl.Int64, "name": pl.String, "keeps": pl.Boolean}
)
_HELD = pl.Schema({DIGEST: pl.Int64, "feed": pl.String, KEY: pl.String, "since": pl.Int64})
_CLAIMS = select(*(getattr(Claim, name) for name in _HELD))


def scoped_checks(program: Program) -> list[Check]:
    """Give the feed's checks with a `scope`. A sender's own could probe what other feeds hold."""
    side = program.sides[0]
    checks = side.view.checks if side.party.role is Role.FEED else ()
    return [check for check in checks if check.grouping and check.grouping.reach]


def claims_of(feed: Feed, all_bound: Iterable[BoundRecords]) -> pl.DataFrame:
    found = [pl.DataFrame(schema=_WANTED)]
    for bound in all_bound:
        for check in scoped_checks(bound.program):
            assert check.grouping
            realm = (
                feed.name if check.grouping.reach is UniqueScope.FEED else f"/{feed.organization}"
            )
            keys = bound.compared_values(check)
            parts = [pl.lit(realm), pl.lit(check.id), *map(pl.col, check.grouping.keys)]
            texts = keys.select(pl.concat_str(parts, separator="\x1f").alias(DIGEST)).to_series()
            facts = {"name": pl.lit(check.id), "keeps": pl.lit(bool(check.grouping.keeps))}
            found.append(keys.select(RECORD, KEY, digests(texts), **facts))
    return pl.concat(found)


def lock(session: Session, organization: str) -> None:
    own = select(col(Organization.name)).filter_by(name=organization)
    session.execute(own.with_for_update(key_share=True))


def _rivals_of(session: Session, wanted: pl.DataFrame) -> pl.DataFrame:
    """Find others' claims to the wanted values. In another feed, one key is the same record."""
    is_wanted = among(session, Claim.digest, set(wanted[DIGEST]))
    held = read_frame(session, _CLAIMS.where(is_wanted), _HELD)
    own = held.group_by(DIGEST, KEY).agg(own_since=pl.col("since").min())
    met = wanted.join(own, on=[DIGEST, KEY], how="left")
    rivals = held.rename({KEY: "rival"}).join(met, on=DIGEST)
    is_earlier = (pl.col("since") < pl.col("own_since")).fill_null(True)
    return rivals.filter(pl.col("rival") != pl.col(KEY), ~pl.col("keeps") | is_earlier)


def clashes_of(
    session: Session, feed: str, wanted: pl.DataFrame, keys: Collection[str] | None
) -> pl.DataFrame:
    """Find the wanted values' clashes with claims outside these records, or outside the feed."""
    is_own = pl.col("feed") == feed
    if keys is not None:
        is_own &= pl.col("rival").is_in(pl.Series(list(keys), dtype=pl.String).implode())
    rivals = _rivals_of(session, wanted).filter(~is_own).sort(RECORD, "name", "feed", "rival")
    rivals = rivals.unique([RECORD, "name"], keep="first", maintain_order=True)
    handles = {name: Handles(session, name) for name in rivals["feed"].unique()}
    told = [
        Parameters(
            feed=None if theirs == feed else theirs,
            is_stored=True,
            handle=handles[theirs].of([key])[0],
            claim=digest,
        ).to_json()
        for theirs, key, digest in rivals.select("feed", "rival", DIGEST).iter_rows()
    ]
    return as_clashes(rivals.with_columns(value=pl.Series(told, dtype=pl.String)))


def settle(session: Session, feed: str, wanted: pl.DataFrame, keys: Collection[str] | None) -> None:
    """Make these the claims of those records of the feed; without keys, of all its records."""
    own = _CLAIMS.filter_by(feed=feed)
    own = own if keys is None else own.where(among(session, Claim.key, keys))
    held = read_frame(session, own, _HELD)
    claims = wanted.select(DIGEST, KEY).unique().join(held, on=[DIGEST, KEY], how="left")
    released = held.join(claims, on=[DIGEST, KEY], how="anti")[KEY].unique()
    if len(released):
        theirs = among(session, Claim.key, released.to_list())
        changed(session, delete(Claim).filter_by(feed=feed).where(theirs))
    since = pl.col("since")
    rows = claims.filter(since.is_null() | pl.col(KEY).is_in(released.implode()))
    rows = rows.with_columns(since.fill_null(microseconds(now())), feed=pl.lit(feed))
    insert_frame(session, Claim, rows.sort(DIGEST))


def hand_on(session: Session, feed: str, new_keys: Mapping[str, str]) -> None:
    """Let records hold their values under new keys too, since as long. `settle` ends the old."""
    own = _CLAIMS.filter_by(feed=feed).where(among(session, Claim.key, list(new_keys)))
    if new_keys and (held := read_frame(session, own, _HELD)).height:
        moved = held.with_columns(pl.col(KEY).replace(new_keys)).sort("since")
        insert_absent(session, Claim, moved.unique([DIGEST, KEY], keep="first").to_dicts())


def refresh(database: Database, store: RecordStore, feed: Feed) -> None:
    """Bring the organization's claims up to date, if this feed's rules have a scope."""
    with database.read() as session:
        parties = Planner(store, session, route_of_feed(session, feed)).feeds_rules()
    if any(party.reaches_beyond_message for party in parties):
        with database.write() as session:
            lock(session, feed.organization)
            bring_up_to_date(store, session, feed.organization)


def bring_up_to_date(store: RecordStore, session: Session, organization: str) -> None:
    """Make the claims of each feed those of its present rules. The caller holds the `lock`."""
    with_history = select(Feed, col(FeedHistory.claimed_under)).filter_by(organization=organization)
    query = with_history.outerjoin(FeedHistory, col(FeedHistory.feed) == Feed.name)
    for feed, claimed_under in session.execute(query).all():
        rescorer, wanted = None, None
        if feed.rule_set and feed.is_agreed and not feed.is_retired:
            rescorer = Rescorer(store, session, feed)
            if rescorer.planner.feeds_rules()[0].reaches_beyond_message:
                wanted = f"{feed.rule_set}@{rescorer.planner.rule_version}"
                wanted += " cleaned" if feed.clean else ""
        if claimed_under == wanted:
            continue
        if rescorer and wanted:
            _claim_anew(session, rescorer)
        else:
            changed(session, delete(Claim).filter_by(feed=feed.name))
        insert_if_absent(session, FeedHistory(feed=feed.name))
        writer.note(session, feed.name, claimed_under=wanted)


def _claim_anew(session: Session, rescorer: Rescorer) -> None:
    store, feed = rescorer.store, rescorer.feed
    rulings = stored_rulings.in_force(session, feed.name)
    # The log is read first: a message that is recorded meanwhile is then seen twice, not never.
    messages = log_entries.messages_in(session, log_entries.unrecorded(session, feed.name))

    def claims(batches: Iterable[StoredRecords]) -> pl.DataFrame:
        return claims_of(feed, (rescorer.bind(stored, rulings) for stored in batches))

    recorded = stored_records.current_values(store, session, feed.name)
    settle(session, feed.name, claims(recorded), None)
    for message in messages:
        batches = list(stored_records.records_of(store, Envelope.from_json(message.envelope_text)))
        keys = [key for stored in batches for key in stored.records[KEY]]
        keys.extend(log_entries.deleted_in(store, message))
        settle(session, feed.name, claims(batches), None if message.is_snapshot else keys)


@dataclass(frozen=True)
class RulingsAndClaims:
    """An arriving message is scored under these rulings, and will make these claims."""

    shape: Shape
    bound: BoundPlan
    rulings: pl.DataFrame
    claims: pl.DataFrame | None = None
    keys: list[str] | None = None
    """These records' claims are replaced. For a snapshot it is None, and all the feed's are."""
    is_answer: bool = False
    """An answer is checked against the claims, and makes none."""
    has_fixed_keys: bool = False
    """A steward has given one of its records another key, which that may now lose."""
    new_keys: Mapping[str, str] = field(default_factory=dict)
    """The message spells these keys otherwise than their claims do."""

    def make_claims(self, session: Session, feed: str) -> pl.DataFrame:
        """Store the claims, and return the clashes with earlier ones. The caller holds the lock."""
        if self.claims is None:
            return NO_RULINGS
        if self.new_keys and not self.is_answer:
            hand_on(session, feed, self.new_keys)
        clashes = clashes_of(session, feed, self.claims, self.keys)
        if not self.is_answer:
            settle(session, feed, self.claims, self.keys)
        return clashes


def keys_with_copies(session: Session, feed: str, keys: Collection[str]) -> set[str]:
    """Name the current records that share their key with another, among these and their copies."""
    kin = revisions.latest(revisions.with_copies(session, feed, keys))
    there = kin.filter(~revisions.IS_VANISHED)
    return set(there.filter(SHARED_KEY.is_duplicated())[KEY])


def keys_with_duplicates(session: Session, rescorer: Rescorer, keys: Collection[str]) -> set[str]:
    """Name those of the records that have a current duplicate, even one that is discarded."""
    feed = rescorer.feed
    rulings = stored_rulings.in_force(session, feed.name).filter(IS_FIX)

    def bound_of(wanted: list[str] | None) -> Iterable[BoundRecords]:
        current = stored_records.current_values(rescorer.store, session, feed.name, wanted)
        return (rescorer.bind(stored, rulings) for stored in current)

    found = keys_with_copies(session, feed.name, keys) & set(keys)
    subjects = [each for each in bound_of(list(set(keys) - found)) if is_keyed(each.program.plan)]
    values = [pair for bound in subjects for pair in _unique_values(bound).items()]
    for bound in bound_of(None) if values else ():
        theirs = _unique_values(bound)
        for own, other in ((own, theirs[name]) for name, own in values if name in theirs):
            pairs = own.join(other.group_by("value").head(2), on="value")
            found.update(pairs.filter(pl.col(KEY) != pl.col(f"{KEY}_right"))[KEY])
    for bound in subjects:
        elsewhere = clashes_of(session, feed.name, claims_of(feed, [bound]), None)
        found.update(bound.records.join(elsewhere, on=RECORD)[KEY])
    return found


def _unique_values(bound: BoundRecords) -> dict[str, pl.DataFrame]:
    """Give each `unique` check's values. The key's own is left out: its copies need no values."""
    key, found = frozenset(term.identity for term in bound.program.key), {}
    for check in bound.program.checks:
        if check.grouping and check.id.endswith(".unique") and check.identity != key:
            value = pl.concat_str(list(check.grouping.keys), separator="\x1f")
            found[check.id] = bound.compared_values(check).select(KEY, value=value).unique()
    return found
