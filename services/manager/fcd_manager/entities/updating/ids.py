"""Groups of records get their ids from the entities that the records were in."""

from typing import NamedTuple

import polars as pl

from fcd_manager.entities.tables import EventKind
from fcd_manager.entities.updating.grouping import GROUP

_TODAY = 2**62
_RECORDS = pl.col("number").sort().cast(pl.String).str.join(" ").alias("records")
_OLDEST = pl.col("number").min().alias("record")


class Named(NamedTuple):
    entity: pl.Series
    """This is each record's id."""
    events: pl.DataFrame
    amended: pl.DataFrame
    """These earlier merges' ids stand for other records now, or are given back."""
    strayed: pl.Series
    """These records have become unlike the rest of their entity, whichever part keeps its id."""
    last_entity: int


def with_ids(
    rows: pl.DataFrame,
    left: pl.Series,
    last_entity: int,
    changed: pl.Series,
    merges: pl.DataFrame,
) -> Named:
    """Name the groups of whole entities' records. Other records have `left` those entities.

    Where several ids meet, the oldest survives. A group that inherits no id gets back the oldest
    that was lost in one of the `merges` and stands for its records, and else a new one.
    """
    rows = rows.select("entity", GROUP, "number")
    rows = rows.with_columns(is_changed=pl.col("number").is_in(changed.implode()))
    members = pl.col("records").str.split(" ").cast(pl.List(pl.Int64))
    merged = merges.select("entity", "is_by_other", until="number", number=members)
    merged = merged.explode("number", empty_as_null=False)
    held = rows.drop_nulls("entity")
    parts = _parts(held.with_columns(until=pl.lit(_TODAY, pl.Int64)), merged)
    kept = parts.filter("is_heir").sort("entity").unique(GROUP, keep="first")
    kept = kept.select(GROUP, id="entity", is_changed_too="is_changed")
    former = merged.drop("is_by_other").join(rows.drop("entity"), on="number")
    heirs = _parts(former, merged).filter("is_heir").select("entity", GROUP)
    back = heirs.join(kept, on=GROUP, how="anti").group_by(GROUP).agg(id=pl.col("entity").min())
    ids = pl.concat([kept.select(GROUP, "id"), back])
    new = rows.join(ids, on=GROUP, how="anti").group_by(GROUP).agg(_OLDEST).sort("record")
    new = new.select(GROUP).with_columns(id=pl.int_range(1, pl.len() + 1) + last_entity)
    ids = pl.concat([ids, new])

    moves = parts.join(ids, on=GROUP).filter(pl.col("entity") != pl.col("id"))
    joining = moves.filter("is_heir")
    joining = joining.join(_standing_for(joining, held).drop("record"), on="entity")
    events = [
        joining.join(kept, on=GROUP).select(
            "entity",
            "records",
            "record",
            other="id",
            is_by_other=pl.col("is_changed_too") & ~pl.col("is_changed"),
            kind=pl.lit(EventKind.MERGED.value),
        ),
        moves.filter(~pl.col("is_heir")).select(
            "entity", other="id", kind=pl.lit(EventKind.SPLIT.value)
        ),
        left.unique()
        .to_frame("entity")
        .join(parts, on="entity", how="anti")
        .with_columns(kind=pl.lit(EventKind.ENDED.value)),
    ]
    told = pl.concat(events, how="diagonal").with_columns(pl.col("is_by_other").fill_null(False))
    strayed = parts.filter("is_changed", pl.col("entity").is_duplicated())
    return Named(
        rows.select(GROUP).join(ids, on=GROUP, maintain_order="left")["id"].alias("entity"),
        told.sort("kind", "entity", "other", descending=[True, False, False]),
        _amended(merges, heirs, former, back["id"]),
        held.join(strayed, on=["entity", GROUP], how="semi")["number"],
        last_entity + new.height,
    )


def _parts(holders: pl.DataFrame, merged: pl.DataFrame) -> pl.DataFrame:
    """Find the groups that each id's records are in, and among them the heir.

    An id is to go on meaning the same thing. So a part gives way if all its records have just
    changed, or if it came by a merge before the id was lost. If that merge came about because the
    id's own records had changed, it gives way even to those. Else the id follows the larger part,
    then one that joins no other entity, and then the older.
    """
    came = holders.join(merged, on="number", suffix=" before")
    came = came.filter(pl.col("until before") < pl.col("until"))
    came = came.group_by("entity", "number").agg(pl.col("is_by_other").any())
    has_come = pl.col("is_by_other").is_not_null()
    holders = holders.join(came, on=["entity", "number"], how="left")
    parts = holders.with_columns(own=pl.when(~has_come).then("number"), has_come=has_come)
    parts = parts.group_by("entity", GROUP).agg(
        pl.len(),
        _OLDEST,
        pl.col("is_changed").all(),
        pl.col("has_come", "is_by_other").any(),
        pl.col("own").min(),
    )
    is_split = pl.col("entity").is_duplicated()
    parts = parts.with_columns(is_mixed=pl.col(GROUP).is_duplicated(), is_heir=pl.lit(True))
    has_oldest_own = (pl.col("own") == pl.col("own").min().over("entity")).fill_null(False)
    by_merge = pl.col("has_come") & ~has_oldest_own
    order = [by_merge & pl.col("is_by_other"), by_merge | pl.col("is_changed")]
    split = parts.filter(is_split).sort(
        *order, -pl.col("len").cast(pl.Int64), "is_mixed", "is_changed", "record"
    )
    split = split.with_columns(is_heir=pl.col("entity").is_first_distinct())
    return pl.concat([parts.filter(~is_split), split])


def _standing_for(heirs: pl.DataFrame, holders: pl.DataFrame) -> pl.DataFrame:
    own = holders.join(heirs, on=["entity", GROUP], how="semi")
    return own.group_by("entity").agg(_RECORDS, _OLDEST)


def _amended(
    merges: pl.DataFrame, heirs: pl.DataFrame, former: pl.DataFrame, back: pl.Series
) -> pl.DataFrame:
    """Let each merged id stand for its heir's records alone, or for none if it is given back."""
    is_merged = ~pl.col("entity").is_in(back.implode())
    now = _standing_for(heirs, former).with_columns(
        pl.when(is_merged).then(name).alias(name) for name in ("record", "records")
    )
    both = now.join(merges.select("entity", "number", was="records"), on="entity")
    return both.filter(pl.col("records").ne_missing(pl.col("was")))
