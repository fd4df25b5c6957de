"""Reads findings at rest. They are data there, and get their sentences when they are shown."""

from collections.abc import Iterable, Mapping
from itertools import groupby

import polars as pl

from fcd.storage.earlier_findings import findings_as_data
from fcd.storage.payloads import Part, Payloads
from fcd.tables.few import frame_of, joined


def read_findings(
    payloads: Payloads, parts: Iterable[Part], schema: Mapping[str, pl.DataType]
) -> pl.DataFrame:
    """Give the schema's columns of all the parts, one below the other."""
    either, frames = {**schema, "message": pl.String()}, []
    for columns, alike in groupby((p for p in parts if p.rows), lambda p: tuple(p.cells or ())):
        if columns:
            frames.append(frame_of(joined([part.cells or {} for part in alike]), either))
        else:
            frames += [payloads.get(part, either) for part in alike]
    chosen = [pl.DataFrame([each[key] for key in schema]) for each in map(findings_as_data, frames)]
    return pl.concat(chosen, rechunk=True) if chosen else pl.DataFrame(schema=schema)
