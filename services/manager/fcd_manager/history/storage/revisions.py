"""Revisions are stored as lines of CSV, in buckets that are chosen by the hash of their keys.

A row of the database for each would take a million records longer than all their checks do, and as
long again to read. A change adds rows to buckets and rewrites none. Copies share a bucket.
"""

import zlib
from collections.abc import Collection, Iterable, Sequence

import polars as pl
from sqlmodel import Session, delete, func, select

from fcd_manager.history.storage import watchers
from fcd_manager.history.tables import BucketRow, RecordState, Retraction
from fcd_manager.results.identity import DIGEST, KEY, SHARED_KEY, shared_key
from fcd_runtime.storage.bulk import among, insert_absent, insert_frame, read_frame
from fcd_runtime.storage.database import changed

SCHEMA = pl.Schema(
    {
        KEY: pl.String(),
        "number": pl.Int64(),
        "state": pl.String(),
        "at": pl.Int64(),
        DIGEST: pl.Int64(),  # of the values as they were sent
        "verdict": pl.Int64(),  # a digest of the state, the findings, the fixes and the repairs
        "block": pl.Int64(),
        "position": pl.Int64(),  # its record there; a vanished record's is that of its last values
        "fixes": pl.String(),  # the ids of those that applied, with spaces between
    }
)

REVISION = [KEY, "number"]
IS_PASSED = pl.col("state") == RecordState.PASSED.value
IS_VANISHED = pl.col("state") == RecordState.VANISHED.value
MOVED = 0
"""A record that has vanished only because it has got another key has this for its verdict."""

REVISION_SCHEMA = {name: SCHEMA[name] for name in REVISION}
_NONE = pl.DataFrame(schema=SCHEMA)
_BUCKETS = 2**14
"""The number of buckets is part of the stored format, as the hash is."""
_MERGED = 0
_MOST_ROWS_IN_A_BUCKET = 8


def of_all(session: Session, feed: str) -> pl.DataFrame:
    return _read(session, feed, None)


def of_keys(session: Session, feed: str, keys: Collection[str]) -> pl.DataFrame:
    return _read(session, feed, buckets_of(keys)).join(_frame_of(keys), on=KEY, how="semi")


def of_numbers(session: Session, feed: str, wanted: Sequence[tuple[str, int]]) -> pl.DataFrame:
    """Read the revisions with these keys and numbers, as far as they are stored."""
    named = pl.DataFrame(wanted, REVISION_SCHEMA, orient="row")
    return of_keys(session, feed, set(named[KEY])).join(named, on=REVISION, how="semi")


def of_buckets(session: Session, feed: str, buckets: Sequence[int]) -> pl.DataFrame:
    return _read(session, feed, pl.Series(buckets, dtype=pl.Int64))


def with_copies(session: Session, feed: str, keys: Collection[str]) -> pl.DataFrame:
    """Read these records' revisions, and those of all others that were sent under the same keys."""
    if (near := _read(session, feed, buckets_of(keys))).is_empty():
        return near
    return near.filter(SHARED_KEY.is_in(_frame_of(keys).select(SHARED_KEY).to_series().implode()))


def latest(revisions: pl.DataFrame) -> pl.DataFrame:
    """Give each record's head. Most records have one revision, and need no comparing."""
    later = revisions.filter(pl.col("number") > 1)
    heads = later.sort("number").unique(KEY, keep="last")
    first = revisions.filter(pl.col("number") == 1).join(heads, on=KEY, how="anti")
    return pl.concat([first, heads])


def has_any_fix(ids: Collection[str]) -> pl.Expr:
    """Tell for each revision whether it was judged with one of these fixes."""
    return pl.col("fixes").str.split(" ").list.eval(pl.element().is_in(list(ids))).list.any()


def retract(session: Session, feed: str, revisions: pl.DataFrame) -> None:
    """Note that the receiver must not keep these revisions, although they have passed."""
    insert_absent(session, Retraction, revisions.select(*REVISION, feed=pl.lit(feed)).to_dicts())
    if revisions.height:
        watchers.tell(session, feed, buckets_of(revisions[KEY].to_list()))


def append(session: Session, feed: str, version: int, revisions: pl.DataFrame) -> None:
    """Store the revisions. This can be done once for each version of the feed's history."""
    watchers.tell(session, feed, _insert(session, feed, version, revisions))


def _insert(session: Session, feed: str, version: int, revisions: pl.DataFrame) -> pl.Series:
    quoted = pl.format('"{}"', pl.col(KEY).str.replace_all('"', '""', literal=True))
    fields = [quoted, *(pl.col(name) for name in list(SCHEMA)[1:-1]), pl.col("fixes").fill_null("")]
    lines = revisions.select(
        buckets_of(revisions[KEY].to_list()), lines=pl.concat_str(fields, separator=",")
    )
    rows = lines.group_by("bucket").agg(pl.col("lines").str.join("\n")).sort("bucket")
    insert_frame(session, BucketRow, rows.with_columns(feed=pl.lit(feed), version=version))
    return rows["bucket"]


def remove(session: Session, feed: str, revisions: pl.DataFrame) -> None:
    buckets = buckets_of(revisions[KEY].to_list())
    others = _read(session, feed, buckets).join(revisions, on=REVISION, how="anti")
    _replace(session, feed, buckets, others)
    if revisions.height:  # their fixes go too, which may have put them under any key
        watchers.tell(session, feed, None)


def crowded_buckets(session: Session, feed: str) -> pl.Series:
    counted = select(BucketRow.bucket).filter_by(feed=feed).group_by("bucket")
    crowded = session.exec(counted.having(func.count() > _MOST_ROWS_IN_A_BUCKET)).all()
    return pl.Series(crowded, dtype=pl.Int64)


def merge(session: Session, feed: str, buckets: pl.Series) -> None:
    """Make one row of each bucket's rows, so that reading it stays quick."""
    _replace(session, feed, buckets, _read(session, feed, buckets))


def _replace(session: Session, feed: str, buckets: pl.Series, revisions: pl.DataFrame) -> None:
    theirs = among(session, BucketRow.bucket, buckets.unique().to_list())
    changed(session, delete(BucketRow).filter_by(feed=feed).where(theirs))
    _insert(session, feed, _MERGED, revisions)


def _read(session: Session, feed: str, buckets: pl.Series | None) -> pl.DataFrame:
    query = select(BucketRow.lines).filter_by(feed=feed)
    if buckets is not None:
        query = query.where(among(session, BucketRow.bucket, sorted(set(buckets.to_list()))))
    frames = [_NONE]
    for rows in session.connection().scalars(query).partitions(2000):
        frames.append(pl.read_csv("\n".join(rows).encode(), has_header=False, schema=SCHEMA))
    return pl.concat(frames, rechunk=True) if frames[1:] else _NONE


def _frame_of(keys: Collection[str]) -> pl.DataFrame:
    return pl.DataFrame({KEY: list(keys)}, {KEY: pl.String})


def buckets_of(keys: Iterable[str]) -> pl.Series:
    buckets = [zlib.crc32(shared_key(key).encode()) % _BUCKETS for key in keys]
    return pl.Series("bucket", buckets, pl.Int64)


def retractions_of(session: Session, feed: str) -> pl.DataFrame:
    own = select(Retraction.key, Retraction.number).filter_by(feed=feed)
    return read_frame(session, own, REVISION_SCHEMA)
