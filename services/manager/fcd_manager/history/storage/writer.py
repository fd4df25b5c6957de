"""The writer finds what is new about records, and enters it in a feed's history.

Writers prepare their changes outside any transaction, from one version of the history. If another
has written since, they start again; so a long comparison never holds up the database.
"""

from collections.abc import Collection
from typing import Any

import polars as pl
from sqlalchemy import select
from sqlmodel import Session, col, update

from fcd.checks.parameters import PARAMETERS, Parameters
from fcd.scoring.findings import with_parameters
from fcd.scoring.rulings import DISCARD_FINDING, RulingKind
from fcd.tables.table import FINDINGS, PASSED, RECORD, Shape
from fcd_manager.history.storage import revisions, stored_cases
from fcd_manager.history.storage.revisions import IS_VANISHED
from fcd_manager.history.storage.stored_cases import CaseCounts
from fcd_manager.history.storage.value_blocks import BlockContent, shape_to_json
from fcd_manager.history.tables import Cause, FeedHistory, RecordState, ValueBlock
from fcd_manager.results.identity import DIGEST, KEY, digests
from fcd_manager.results.repairs import REPAIRS
from fcd_runtime.runner import OutdatedError
from fcd_runtime.storage.database import changed, insert_if_absent

NO_HEADS = pl.DataFrame(schema=revisions.SCHEMA)

COMES_AGAIN = "comes again"
"""Where this column is true, a record gets a revision although it has not changed."""

_COMPARED = ("state", DIGEST, "verdict")


class HistoryWriter:
    """A writer may change one feed's history, as long as nobody else has since it was made."""

    def __init__(self, session: Session, feed: str) -> None:
        self.feed = feed
        version = session.scalar(select(col(FeedHistory.version)).filter_by(feed=feed))
        self.version: int = version or 0

    def advance(self, session: Session) -> int:
        """Raise the version, first in each transaction. Raise `OutdatedError` if another has."""
        if not self.version:
            insert_if_absent(
                session, FeedHistory(feed=self.feed, open_cases=CaseCounts().model_dump())
            )
        unchanged = update(FeedHistory).filter_by(feed=self.feed, version=self.version)
        if not changed(session, unchanged.values(version=self.version + 1)):
            raise OutdatedError
        self.version += 1
        return self.version

    def add_block(
        self,
        session: Session,
        changes: pl.DataFrame,
        shape: Shape,
        content: BlockContent,
        **fields: Any,
    ) -> pl.DataFrame:
        """Add the value block that holds the changes, and return them with their places in it."""
        number = self.advance(session)
        fields |= {"shape": shape_to_json(shape), "content": content.to_json()}
        session.add(ValueBlock(feed=self.feed, number=number, **fields))
        return changes.with_columns(block=pl.lit(number, pl.Int64), position=RECORD)


def take_turn(session: Session, feed: str) -> None:
    """Lock the history for a writer that reads inside its transaction. Others wait or start again.

    It may remove cases, so their kept counts are dropped.
    """
    insert_if_absent(session, FeedHistory(feed=feed))
    note(session, feed, version=FeedHistory.version + 1, open_cases=None)


def note(session: Session, feed: str, **values: Any) -> None:
    """Set these columns of the feed's `FeedHistory`."""
    changed(session, update(FeedHistory).filter_by(feed=feed).values(**values))


def last_plan(session: Session, feed: str) -> str | None:
    """Give the plan under which history has its keys: that of the last recorded message."""
    return session.scalar(select(col(FeedHistory.keyed_by)).filter_by(feed=feed))


def doubt_claims(session: Session, feed: str) -> None:
    """Have the feed's claims made anew before they are next needed, if it makes any."""
    claimed = (
        update(FeedHistory).filter_by(feed=feed).where(col(FeedHistory.claimed_under).is_not(None))
    )
    changed(session, claimed.values(claimed_under=""))


def heads(session: Session, feed: str, keys: Collection[str] | None = None) -> pl.DataFrame:
    """Give the latest revision of these records, or of all."""
    if keys is None:
        return revisions.latest(revisions.of_all(session, feed))
    return revisions.latest(revisions.of_keys(session, feed, keys))


def with_verdicts(
    judged: pl.DataFrame, rulings: pl.DataFrame, findings: pl.DataFrame | None
) -> pl.DataFrame:
    """Add `state`, `fixes` and `verdict` to records that have been judged under the rulings.

    Of the `findings` only the parameters count, so they are needed only where some have any.
    Other `REPAIRS` make another verdict, since the receiver gets other values.
    """
    fixes = rulings.filter(pl.col("kind") == RulingKind.FIX.value).group_by(RECORD)
    fixes_by_record = fixes.agg(fixes=pl.col("id").sort().str.join(" "))
    state = (
        pl.when(PASSED)
        .then(pl.lit(RecordState.PASSED.value))
        .when(pl.col(FINDINGS).str.ends_with(DISCARD_FINDING))
        .then(pl.lit(RecordState.DISCARDED.value))
        .otherwise(pl.lit(RecordState.QUARANTINED.value))
    )
    judged = judged.join(fixes_by_record, on=RECORD, how="left", maintain_order="left")
    judged = _with_others(judged.with_columns(state=state), findings)
    # The order of the rules is no part of a verdict.
    ways = judged.select(on := ["state", FINDINGS, "fixes", "others"]).unique()
    failed = pl.col(FINDINGS).str.split("; ").list.sort().list.join("; ")
    text = pl.concat_str("state", failed, "fixes", "others", ignore_nulls=True)
    ways = ways.with_columns(digests(ways.select(verdict=text).to_series()))
    judged = judged.join(ways, on=on, how="left", nulls_equal=True, maintain_order="left")
    if REPAIRS in judged.columns:
        judged = judged.with_columns(pl.col("verdict").xor(pl.col(REPAIRS).fill_null(0)))
    return judged.drop("others", REPAIRS, strict=False)


def _with_others(judged: pl.DataFrame, findings: pl.DataFrame | None) -> pl.DataFrame:
    """Add what else a verdict depends on: the value that most have, and the duplicate."""
    if findings is None or not findings[PARAMETERS].count():
        return judged.with_columns(others=pl.lit(None, pl.String))
    lasting = with_parameters(findings, lambda t: Parameters(t.most, t.is_tie, handle=t.handle))
    others = lasting.group_by(RECORD).agg(others=pl.col(PARAMETERS).sort().str.join(""))
    return judged.join(others, on=RECORD, how="left", maintain_order="left")


def beside_heads(seen: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    before = known.select(KEY, pl.col("number", "at", *_COMPARED).name.suffix(" before"))
    return seen.join(before, on=KEY, how="left", maintain_order="left")


def changes_in(seen: pl.DataFrame) -> pl.DataFrame:
    """Keep those of the records, in order and `beside_heads`, that differ from what came before.

    Each gets its revision's `number`, and in `was` the state before. A key may come repeatedly.
    """
    repeats = seen[KEY].n_unique() < seen.height
    if repeats:
        for name in _COMPARED:
            before = pl.col(name).shift().over(KEY).fill_null(pl.col(f"{name} before"))
            seen = seen.with_columns(before.alias(f"{name} before"))
    differs = [pl.col(name).ne_missing(pl.col(f"{name} before")) for name in _COMPARED]
    differs += [pl.col(COMES_AGAIN)] if COMES_AGAIN in seen.columns else []
    count = pl.int_range(1, pl.len() + 1).over(KEY) if repeats else 1
    return (
        seen.filter(pl.any_horizontal(differs))
        .with_columns(
            number=pl.col("number before").fill_null(0) + count,
            at=pl.max_horizontal("at", "at before"),
            was=pl.col("state before"),
        )
        .drop(pl.selectors.ends_with(" before"))
    )


def vanishings(absent: pl.DataFrame, at: int) -> pl.DataFrame:
    """Give changes, as `changes_in` does, for heads whose records are no longer sent."""
    return absent.filter(~IS_VANISHED).with_columns(
        was=pl.col("state"),
        state=pl.lit(RecordState.VANISHED.value),
        number=pl.col("number") + 1,
        at=pl.max_horizontal("at", pl.lit(at, pl.Int64)),
    )


def enter(session: Session, history: HistoryWriter, changes: pl.DataFrame, cause: Cause) -> None:
    """Store the revisions, and open and close the records' cases to match."""
    if changes.height:
        revisions.append(session, history.feed, history.version, changes)
        stored_cases.follow(session, history.feed, changes, cause)
        if cause is Cause.VANISHED:
            note(session, history.feed, lost_records_in=FeedHistory.version)
