"""Links and unsure pairs are stored with their scores, and with their evidence as data."""

import json
from collections.abc import Collection

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic_core import to_json
from sqlmodel import Session, delete, select

from fcd.matching.entities import Entities
from fcd.matching.evidence import Agreement, Evidence
from fcd.matching.pairs import Comparer, Scored
from fcd_manager.entities.tables import StoredPair
from fcd_runtime.storage.bulk import among, insert_frame
from fcd_runtime.storage.database import changed

_SCHEMA = pl.Schema(
    {
        "record": pl.Int64(),
        "other": pl.Int64(),
        "is_link": pl.Boolean(),
        "tenths": pl.Int64(),
        "evidence": pl.String(),
    }
)
NONE = pl.DataFrame(schema=_SCHEMA)
_ROWS_AT_ONCE = 50_000


def of_entities(comparer: Comparer, entities: Entities, numbers: pl.Series) -> pl.DataFrame:
    """Give the pairs to store, the strongest first. Each form goes by one record's number."""

    def rows(scored: Scored, *, is_link: bool) -> pl.DataFrame:
        ends = numbers.to_numpy()[scored.left], numbers.to_numpy()[scored.right]
        count = len(scored.left)
        evidence = [_as_text(comparer.evidence(scored, place)) for place in range(count)]
        tenths = np.round(scored.score * 10).astype(np.int64)
        columns = np.minimum(*ends), np.maximum(*ends), np.full(count, is_link), tenths, evidence
        return pl.DataFrame(dict(zip(_SCHEMA, columns, strict=True)), _SCHEMA)

    return pl.concat([rows(entities.links, is_link=True), rows(entities.unsure, is_link=False)])


def evidence_of(pair: StoredPair) -> list[Evidence]:
    return [
        Evidence(tuple(terms), Agreement[agreement.upper()], points, shared_by)
        for terms, agreement, points, shared_by in json.loads(pair.evidence)
    ]


def of_records(session: Session, name: str, numbers: Collection[int]) -> list[StoredPair]:
    """Read the pairs that have one of these records, the strongest first."""
    own = select(StoredPair).filter_by(entity_set=name)
    ends = _with_either_end(session, numbers)
    found = {(p.record, p.other): p for end in ends for p in session.exec(own.where(end))}
    return sorted(found.values(), key=lambda pair: (-pair.tenths, pair.record, pair.other))


def replace(session: Session, name: str, numbers: pl.Series | None, pairs: pl.DataFrame) -> None:
    """Put these pairs in place of those that have one of the records, or of all."""
    own = delete(StoredPair).filter_by(entity_set=name)
    for end in [sa.true()] if numbers is None else _with_either_end(session, numbers.to_list()):
        changed(session, own.where(end))
    for some in pairs.iter_slices(_ROWS_AT_ONCE):
        insert_frame(session, StoredPair, some.with_columns(entity_set=pl.lit(name)))


def _with_either_end(session: Session, numbers: Collection[int]) -> list[sa.ColumnElement[bool]]:
    """Give one condition for each end, since a query with `OR` would use no index."""
    return [among(session, end, numbers) for end in (StoredPair.record, StoredPair.other)]


def _as_text(evidence: list[Evidence]) -> str:
    told = (each for each in evidence if each.agreement is not Agreement.BLANK)
    return to_json(
        [(e.terms, e.agreement.name.lower(), e.points, e.shared_by) for e in told]
    ).decode()
