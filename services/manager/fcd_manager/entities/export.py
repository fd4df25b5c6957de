"""A set's golden records and its key map are written as two tables."""

from collections.abc import Iterator
from typing import IO

import polars as pl

from fcd.tables.table import ENTITY
from fcd_manager.delivery.files import write_table
from fcd_manager.entities.showing.masking import SetMasking
from fcd_manager.entities.storage import records
from fcd_manager.entities.storage.golden import GoldenEntities, golden_entities
from fcd_manager.entities.storage.stored_sets import StoredSet

_AT_ONCE = 20_000
_KEYS = pl.Schema({"feed": pl.String(), "key": pl.String(), ENTITY: pl.Int64()})


def write_entities(masking: SetMasking, suffix: str, golden: IO[bytes], keys: IO[bytes]) -> int:
    """Write both tables from one state of the set, and return the count of its entities."""
    titles = names_of(masking.stored)
    terms = dict.fromkeys(titles, pl.String())
    none, key_map = pl.DataFrame(schema={ENTITY: pl.Int64(), **terms}), [_KEYS.to_frame()]

    def batches() -> Iterator[pl.DataFrame]:
        for made in _in_parts(masking):
            shown = map(masking.key, made.rows.drop("content").iter_rows(named=True))
            rows = [(each.feed, each.key, each.entity) for each in shown]
            key_map.append(pl.DataFrame(rows, _KEYS, orient="row").sort(ENTITY, "feed", "key"))
            values = [(id, *own.values()) for id, own in masking.golden(made.rows).items()]
            yield pl.DataFrame(values, none.schema, orient="row").rename(titles)

    write_table(none.rename(titles), batches(), "golden", suffix, golden)
    write_table(key_map[0], key_map[1:], "keys", suffix, keys)
    return sum(each[ENTITY].n_unique() for each in key_map)


def _in_parts(masking: SetMasking) -> Iterator[GoldenEntities]:
    stored, after = masking.stored, 0
    while ids := records.entities_after(stored.session, stored.name, after, _AT_ONCE):
        yield golden_entities(stored, ids)
        after = ids[-1]


def names_of(stored: StoredSet) -> dict[str, str]:
    """Give the columns of the set's golden records, with their titles."""
    brought = stored.brought
    return dict(zip(brought, own_names(tuple(brought.values())), strict=True))


def own_names(names: tuple[str, ...]) -> list[str]:
    """Name the set's terms so that none is taken for one of FCD's own columns."""
    return [f"source {name}" if name.lower().startswith("dq_") else name for name in names]
