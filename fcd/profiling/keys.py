"""A candidate key is a column, or a pair of columns, that tells the records apart."""

import itertools
import re
from collections.abc import Mapping, Sequence

import polars as pl

from fcd.profiling.model import ColumnProfile, Key
from fcd.profiling.sample import Sample, seen_batches
from fcd.tables.table import Column, Table

_FEWEST_RECORDS = 10
_FILLED = 90  # percent of the records
_DUPLICATES = 0.03  # the share of the records that may repeat a key
_DUPLICATE_PAIRS = 0.01  # the same for two columns, which differ by chance more often
_PAIRED_COLUMNS = 16
_MOST_KEYS = 8
_HASHES = 500_000  # about so many are kept of each candidate

_NAMES_A_KEY = re.compile(
    r"(?i:(?:^|[\W_])(?:id|key|code|no|nr|number|sku|uuid|guid)\.?$)|[a-z](?:I[Dd]|No|Nr|Number)$"
)

Terms = tuple[Column, ...]


def candidate_keys(
    table: Table, sample: Sample, columns: Mapping[Column, ColumnProfile]
) -> list[Key]:
    """List the keys in column order. Pairs are sought only where no single column will do."""
    if sample.records.height < _FEWEST_RECORDS:
        return []
    usable = [
        column
        for column, profile in columns.items()
        if not column.repeated
        and (profile["fill_rate"] or 0) >= _FILLED
        and profile["type"] not in ("number", "boolean")
    ]
    singles = [(each,) for each in usable if _duplicates(sample.records, (each,)) <= _DUPLICATES]
    keys = []
    for (column,), rate in _rates(table, sample, singles[:_MOST_KEYS]).items():
        if rate <= _DUPLICATES:
            is_suggested = _is_identifier(columns[column], rate, is_first=column is usable[0])
            keys.append(Key(terms=[column.name], duplicate_rate=100 * rate, suggested=is_suggested))
    if any(key["suggested"] for key in keys):
        return keys
    others = [column for column in usable if (column,) not in singles]
    pairs = _rates(table, sample, _pairs(sample.records, others[:_PAIRED_COLUMNS]))
    for pair, rate in pairs.items():
        if rate <= _DUPLICATE_PAIRS:
            terms = [column.name for column in pair]
            return [*keys, Key(terms=terms, duplicate_rate=100 * rate, suggested=True)]
    return keys


def _is_identifier(profile: ColumnProfile, duplicates: float, *, is_first: bool) -> bool:
    settings = profile["suggested"]
    if profile["type"] in ("date", "datetime") or "missing" in settings:
        return False
    is_code = "pattern" in settings or "source" in settings
    is_code |= settings.get("format") not in (None, "email", "url")
    if _NAMES_A_KEY.search(profile["term"]):
        return is_first or not duplicates
    return is_first and (is_code or (profile["type"] == "integer" and not duplicates))


def _duplicates(records: pl.DataFrame, terms: Terms) -> float:
    filled = records.select(column.key for column in terms).drop_nulls()
    return 1 - filled.n_unique() / filled.height if filled.height else 1


def _pairs(records: pl.DataFrame, columns: Sequence[Column]) -> list[Terms]:
    """Find the pairs with far fewer duplicates than chance would give."""
    chance = {}
    for column in columns:
        counts = records[column.key].drop_nulls().unique_counts().cast(pl.Float64)
        chance[column] = float((counts * (counts - 1)).sum()) / records.height**2
    found: list[Terms] = []
    for first, second in itertools.combinations(columns, 2):
        expected = chance[first] * chance[second] * records.height**2 / 2
        if expected >= _FEWEST_RECORDS and len(found) < _MOST_KEYS:
            rate = _duplicates(records, (first, second))
            if rate <= _DUPLICATE_PAIRS and rate * records.height <= expected / 5:
                found.append((first, second))
    return found


def _rates(table: Table, sample: Sample, candidates: Sequence[Terms]) -> dict[Terms, float]:
    """Measure the duplicates. A sample seldom holds both copies, so a pass samples the values."""
    if not sample.is_partial or not candidates:
        return {terms: _duplicates(sample.records, terms) for terms in candidates}
    step = sample.total // _HASHES + 1
    hashes: dict[Terms, list[pl.Series]] = {terms: [] for terms in candidates}
    for _height, batch in seen_batches(table, list(dict.fromkeys(itertools.chain(*candidates)))):
        for terms, kept in hashes.items():
            each = batch.select(column.key for column in terms).drop_nulls().hash_rows()
            kept.append(each.filter(each % step == 0))
    joined = {terms: pl.concat(kept) for terms, kept in hashes.items()}
    return {terms: 1 - each.n_unique() / max(len(each), 1) for terms, each in joined.items()}
