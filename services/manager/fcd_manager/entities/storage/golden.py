"""Golden records are not stored. They are made from an entity's records when they are read."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from fcd.matching.golden import Chosen, Golden, golden_records
from fcd.matching.records import Records
from fcd_manager.entities.storage import records, stored_decisions
from fcd_manager.entities.storage.stored_sets import StoredSet
from fcd_manager.entities.tables import EntityDecision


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
