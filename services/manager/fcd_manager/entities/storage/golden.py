"""Golden values are not stored. They are taken from an entity's records when they are read.

Choosing among several records is slow for a few entities, so the outcome is kept as their origins.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl
from sqlmodel import Session, delete, select

from fcd.matching.golden import Chosen, Golden, golden_records
from fcd.matching.records import Records
from fcd.rules.match import MatchSettings
from fcd_manager.entities.storage import records, stored_decisions
from fcd_manager.entities.storage.stored_sets import StoredSet
from fcd_manager.entities.tables import EntityDecision, GoldenOrigins
from fcd_runtime.storage.bulk import among, insert_frame
from fcd_runtime.storage.database import changed

_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class GoldenEntities:
    """Nothing here is masked. An entity that has ended is left out."""

    rows: pl.DataFrame
    """These are the entities' records. An origin is a position among them."""
    records: Records
    golden: Golden
    decisions: list[EntityDecision]


def golden_entities(stored: StoredSet, entities: Collection[int]) -> GoldenEntities:
    """Make the golden records. Of the stewards' choices for one term, the latest holds."""
    rows, terms = stored.held("entity", entities), stored.terms_for(stored.settings)
    found = records.as_records(rows, terms)
    decisions = stored_decisions.in_force_on(stored.session, stored.name, rows["number"].to_list())
    entity_of = dict(rows.select("number", "entity").rows()) if decisions else {}
    latest = {
        (entity_of[d.record], terms[d.term]): d.value for d in decisions if d.term is not None
    }
    chosen = [Chosen(entity, term, value) for (entity, term), value in latest.items()]
    golden = golden_records(found, rows["entity"].to_numpy(), stored.settings, rows["at"], chosen)
    return GoldenEntities(rows, found, golden, decisions)


def golden_values(stored: StoredSet, rows: pl.DataFrame) -> dict[int, list[str | None]]:
    """Give the values of `golden_entities` for a few whole entities' records, but quicker."""
    session, state, terms = stored.session, stored.state, range(len(stored.terms.names))
    entities = set(rows["entity"])
    decisions = stored_decisions.in_force_on(session, stored.name, rows["number"].to_list())
    if state.edition != state.matched_edition or any(d.term is not None for d in decisions):
        golden = golden_entities(stored, entities).golden
        return dict(zip(golden.entities.tolist(), map(list, golden.values.rows()), strict=True))
    origins = {entity: [number] * len(terms) for entity, number in rows["entity", "number"].rows()}
    if len(entities) < rows.height:
        own = select(GoldenOrigins.entity, GoldenOrigins.origins).filter_by(entity_set=stored.name)
        found = session.exec(own.where(among(session, GoldenOrigins.entity, entities)))
        origins |= {entity: list(map(int, text.split())) for entity, text in found}
    contents = {n: json.loads(text) for n, text in [(0, "{}"), *rows["number", "content"].rows()]}

    def value(numbers: list[int], at: int) -> str | None:
        text = contents[numbers[at]].get(f"c{at}", "") if at < len(numbers) else ""
        return text if text.strip() else None

    return {entity: [value(origins[entity], at) for at in terms] for entity in sorted(entities)}


def origins_of(stored: StoredSet, rows: pl.DataFrame, settings: MatchSettings) -> pl.DataFrame:
    """Choose among the records of these whole entities, as rows of `GoldenOrigins`."""
    if (rows := rows.filter(pl.col("entity").is_duplicated())).is_empty():
        return pl.DataFrame()
    found = records.as_records(rows, stored.terms_for(settings))
    golden = golden_records(found, rows["entity"].to_numpy(), settings, rows["at"])
    numbers = [rows["number"].gather(each).fill_null(0).alias(each.name) for each in golden.origins]
    origins = pl.DataFrame(numbers).select(origins=pl.concat_str(pl.all(), separator=" "))
    return origins.with_columns(entity=golden.entities, entity_set=pl.lit(stored.name))


def replace_origins(session: Session, name: str, entities: pl.Series, rows: pl.DataFrame) -> None:
    own = delete(GoldenOrigins).filter_by(entity_set=name)
    for (some,) in entities.to_frame().iter_slices(_ROWS_AT_ONCE):
        changed(session, own.where(among(session, GoldenOrigins.entity, some.to_list())))
    insert_frame(session, GoldenOrigins, rows)
