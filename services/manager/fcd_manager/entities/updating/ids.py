"""Groups of records get their ids from the entities that the records were in."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from fcd_manager.entities.tables import EventKind
from fcd_manager.entities.updating.grouping import GROUP


class Named(NamedTuple):
    entity: pl.Series
    """This is each record's id."""
    events: pl.DataFrame
    last_entity: int


def with_ids(
    rows: pl.DataFrame,
    left: pl.Series,
    last_entity: int,
    changed: pl.Series,
    merged_among: Callable[[list[int]], list[int]],
) -> Named:
    """Name the groups of whole entities' records. Other records have `left` those entities.

    An id is to go on meaning the same thing. So in a split, a part gives way if all its records
    have just `changed`, or if it came by a merge. Else the id follows the larger part, then one
    that joins no other entity, and then the older. Where several ids meet, the oldest survives.
    """
    oldest = pl.col("number").min().alias("record")
    parts = rows.drop_nulls("entity").select("entity", GROUP, "number")
    parts = parts.with_columns(is_changed=pl.col("number").is_in(changed.implode()))
    parts = parts.group_by("entity", GROUP).agg(pl.len(), oldest, pl.col("is_changed").all())
    younger = parts.filter(pl.col("entity").is_duplicated())
    younger = younger.filter(pl.col("record") > pl.col("record").min().over("entity"))
    merged = merged_among(younger["record"].to_list()) if younger.height else []
    parts = parts.with_columns(
        gives_way=pl.col("is_changed") | pl.col("record").is_in(merged),
        is_mixed=pl.col(GROUP).is_duplicated(),
    )
    order = "gives_way", "len", "is_mixed", "is_changed", "record"
    parts = parts.sort(order, descending=[each == "len" for each in order])
    parts = parts.with_columns(is_heir=pl.col("entity").is_first_distinct())
    kept = parts.filter("is_heir").group_by(GROUP).agg(id=pl.col("entity").min())
    new = rows.join(kept, on=GROUP, how="anti").group_by(GROUP).agg(oldest).sort("record")
    new = new.select(GROUP).with_columns(id=pl.int_range(1, pl.len() + 1) + last_entity)
    ids = pl.concat([kept, new])
    kind = pl.when("is_heir").then(pl.lit(EventKind.MERGED.value))
    moves = parts.join(ids, on=GROUP).filter(pl.col("entity") != pl.col("id"))
    moves = moves.select(
        "entity", "record", other="id", kind=kind.otherwise(pl.lit(EventKind.SPLIT.value))
    )
    ended = left.unique().alias("entity").to_frame().join(parts, on="entity", how="anti")
    ended = ended.with_columns(kind=pl.lit(EventKind.ENDED.value))
    events = pl.concat([moves, ended], how="diagonal")
    entity = rows.select(GROUP).join(ids, on=GROUP, maintain_order="left")["id"].alias("entity")
    events = events.sort("kind", "entity", "other", descending=[True, False, False])
    return Named(entity, events, last_entity + new.height)
