"""A merged id goes on standing for its records: it leads to them, and they can get it back."""

from collections.abc import Collection

import polars as pl
import sqlalchemy as sa
from sqlmodel import Session, col, select

from fcd.errors import NotFoundError
from fcd_manager.entities.storage import records
from fcd_manager.entities.storage.stored_sets import StoredSet
from fcd_manager.entities.tables import EntityEvent, EventKind
from fcd_runtime.storage.bulk import among

_SCHEMA = pl.Schema(
    {
        "number": pl.Int64(),
        "entity": pl.Int64(),
        "other": pl.Int64(),
        "record": pl.Int64(),
        "records": pl.String(),
        "is_by_other": pl.Boolean(),
    }
)
_ROWS_AT_ONCE = 50_000


def leading_to(stored: StoredSet, numbers: pl.Series) -> pl.DataFrame:
    """Read the merges whose ids lead to one of these records."""
    session, found = stored.session, [_SCHEMA.to_frame()]
    own = sa.select(*(getattr(EntityEvent, name) for name in _SCHEMA))
    own = own.filter_by(entity_set=stored.name)
    for (some,) in numbers.unique().to_frame().iter_slices(_ROWS_AT_ONCE):
        theirs = among(session, EntityEvent.record, some.to_list())
        rows = session.connection().execute(own.where(theirs))
        found.append(pl.DataFrame(list(map(tuple, rows)), _SCHEMA, orient="row"))
    return pl.concat(found)


def amend(session: Session, name: str, merges: pl.DataFrame) -> None:
    """Note for which records these merges' ids stand. One that is given back has none."""
    own = sa.update(EntityEvent).filter_by(entity_set=name, number=sa.bindparam("event"))
    if rows := merges.select("record", "records", event="number").to_dicts():
        session.connection().execute(own, rows)


def present_id(stored: StoredSet, entity: int) -> int:
    """Follow an id to the entity that has its records. An id that has ended leads to itself."""
    own = select(EntityEvent).filter_by(entity_set=stored.name)
    own = own.where(col(EntityEvent.kind) != EventKind.SPLIT.value)
    while 0 < entity <= stored.state.last_entity:
        if records.entities_after(stored.session, stored.name, entity - 1, 1) == [entity]:
            return entity
        if not (events := stored.session.exec(own.filter_by(entity=entity)).all()):
            break
        last = max(events, key=lambda event: event.number)
        if last.other is None or last.record is None:
            return entity
        # The record may have moved on since, so it tells better than the other id.
        entity = next(iter(stored.held("number", [last.record])["entity"]), last.other)
    raise NotFoundError(f"the set '{stored.name}' has no entity {entity}")


def leading_here(stored: StoredSet, entity_of: dict[int, int]) -> dict[int, int]:
    """Reverse `present_id`: map merged ids to these entities, of which all records are given."""
    session, event = stored.session, EntityEvent
    own = select(event.entity, col(event.record), col(event.other))
    own = own.filter_by(entity_set=stored.name)

    def with_any(column: int | None, values: Collection[int]) -> list[tuple[int, int, int]]:
        found = session.exec(own.where(among(session, column, values)))
        return [(old, record, other) for old, record, other in found if record and other]

    leads_to = {old: entity_of[record] for old, record, _ in with_any(event.record, entity_of)}
    targets = {each: each for each in entity_of.values()} | leads_to
    while targets:
        found = [each for each in with_any(event.other, targets) if each[0] not in leads_to]
        held = set(stored.held("number", [record for _, record, _ in found])["number"])
        targets = {old: targets[other] for old, record, other in found if record not in held}
        leads_to |= targets
    return leads_to
