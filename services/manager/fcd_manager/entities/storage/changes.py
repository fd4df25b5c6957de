"""A set's changes tell, once and in order, which entities have begun, changed or ended."""

import polars as pl
from sqlmodel import Session, col, select

from fcd_manager.entities.tables import EntityChange
from fcd_runtime.storage.bulk import insert_all

_ENTITIES_IN_A_CHANGE = 10_000


def append(session: Session, name: str, last: int, entities: pl.Series) -> int:
    """Add changes after the last one, and return the number of what is then the last."""
    parts = entities.unique().sort().to_frame().iter_slices(_ENTITIES_IN_A_CHANGE)
    rows = [{"number": n, "entities": ids.to_list()} for n, (ids,) in enumerate(parts, last + 1)]
    if rows:
        insert_all(session, EntityChange, rows, {"entity_set": name})
    return last + len(rows)


def after(session: Session, name: str, number: int, most: int = 100) -> list[EntityChange]:
    own = select(EntityChange).filter_by(entity_set=name).where(EntityChange.number > number)
    return list(session.exec(own.order_by(col(EntityChange.number)).limit(most)))
