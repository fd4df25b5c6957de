"""Golden records are made into the records of a message, with their ids and their keys."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from fcd.tables.table import ENTITY, ENTITY_KEYS, REPLACES
from fcd_manager.entities.export import names_of
from fcd_manager.entities.showing.masking import SetMasking
from fcd_manager.entities.storage import merges, records
from fcd_manager.entities.storage.golden import golden_entities
from fcd_manager.entities.storage.stored_sets import StoredSet
from fcd_manager.results.identity import digests

FACTS = pl.Schema(
    {"entity": pl.Int64(), "digest": pl.Int64(), "feeds": pl.String(), "size": pl.Int64()}
)
_TEXTS = pl.List(pl.String)


@dataclass(frozen=True)
class GoldenRows:
    """An entity that has no record is left out. Nothing here is masked."""

    records: pl.DataFrame
    facts: pl.DataFrame
    """Each of the records has its `FACTS` here."""
    sensitive: list[str]


def sensitive_terms(masking: SetMasking) -> list[str]:
    stored = masking.stored
    terms = [name for column, name in names_of(stored).items() if column in masking.sensitive]
    return terms + [ENTITY_KEYS] * any(map(masking.has_sensitive_key, stored.feeds))


def golden_rows(masking: SetMasking, entities: Collection[int]) -> GoldenRows:
    stored, names = masking.stored, names_of(masking.stored)
    if not (entities and names) or (made := golden_entities(stored, entities)).rows.is_empty():
        return GoldenRows(pl.DataFrame(schema={ENTITY: pl.String}), FACTS.to_frame(), [])
    rows, values = made.rows, made.golden.values.select(list(names))
    own = rows.group_by("entity").agg(
        pl.format("{}/{}", "feed", "key").sort().alias(ENTITY_KEYS),
        feeds=pl.col("feed").unique().sort().str.join(" "),
    )
    own = own.join(_replaced(stored, rows), on="entity", how="left").sort("entity")
    lists = own.select(ENTITY_KEYS, REPLACES)
    text = records.as_content(values) + lists.to_struct().struct.json_encode()
    facts = own.with_columns(digest=digests(text), size=text.str.len_bytes().cast(pl.Int64))
    terms = (
        _as_lists(column) if stored.terms.terms[int(column.name[1:])].is_repeated else column
        for column in values
    )
    named = (column.alias(names[column.name]) for column in terms)
    frame = pl.DataFrame([own["entity"].cast(pl.String).alias(ENTITY), *named, *lists])
    sensitive = {*sensitive_terms(masking), *_sensitive_in(masking, rows, names)}
    return GoldenRows(frame, facts.select(list(FACTS)), sorted(sensitive))


def _sensitive_in(masking: SetMasking, rows: pl.DataFrame, names: dict[str, str]) -> set[str]:
    """Name the terms that are sensitive in only some of these records."""
    slipped = {column for text in rows["slipped"].drop_nulls().unique() for column in text.split()}
    doubtful = rows.filter(pl.col("slipped").is_not_null() | pl.col("key").str.starts_with("~"))
    hides_key = any(masking.key(row).key != row["key"] for row in doubtful.iter_rows(named=True))
    return {names[each] for each in slipped & names.keys()} | (
        {ENTITY_KEYS} if hides_key else set()
    )


def _replaced(stored: StoredSet, rows: pl.DataFrame) -> pl.DataFrame:
    """List for each entity the merged ids that lead to it."""
    leads_to = merges.leading_here(stored, dict(rows.select("number", "entity").rows()))
    pairs = pl.DataFrame(
        list(leads_to.items()), {"old": pl.Int64, "entity": pl.Int64}, orient="row"
    )
    return pairs.group_by("entity").agg(pl.col("old").sort().cast(pl.String).alias(REPLACES))


def _as_lists(texts: pl.Series) -> pl.Series:
    """Undo the set's spelling of a repeated term: several values are a JSON array."""

    def values_in(text: str) -> list[str | None]:
        with suppress(ValueError, RecursionError):
            values = json.loads(text) if text.startswith("[") else []
            if values[1:] and all(each is None or isinstance(each, str) for each in values):
                return list(values)
        return [text]

    return pl.Series(texts.name, [(text and values_in(text)) or None for text in texts], _TEXTS)
