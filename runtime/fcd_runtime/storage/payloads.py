"""A payload stores records: a few as plain lists, more as Arrow, and many as Parquet blobs."""

import io
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby

import polars as pl

from fcd.tables.few import FEW_RECORDS, Cells, frame_of, joined
from fcd.tables.table import conformed
from fcd.values.stacking import MANY_COLUMNS
from fcd_runtime.storage.blobs import BlobRef, Blobs

INLINE_BYTES = 256 * 2**10
INLINE_CELLS = 2**16
"""An empty cell takes room too, which no estimate of a batch's size counts."""

_EMPTY = "fcd.empty_columns"

# Below this, compressing takes longer than it saves.
_ROWS_WORTH_COMPRESSING = 50


@dataclass(frozen=True)
class Part:
    """A part holds one batch, in one of `inline`, `blob` and `cells`; in none if it is empty."""

    rows: int
    inline: bytes | None = None
    blob: BlobRef | None = None
    cells: Cells | None = None


Payload = tuple[Part, ...]


@dataclass(frozen=True)
class Payloads:
    blobs: Blobs

    def put(self, folder: str, batch: pl.DataFrame, *, is_first: bool) -> Part:
        if batch.is_empty():
            return Part(0)
        if is_first and _fits_inline(batch):
            return inline_part(batch)
        encoded = io.BytesIO()
        kept, metadata = _without_empty(batch)
        kept.write_parquet(encoded, compression="lz4", statistics=False, metadata=metadata)
        return Part(batch.height, blob=self.blobs.put(folder, encoded.getvalue(), ".parquet"))

    def put_alone(self, folder: str, batch: pl.DataFrame) -> Part:
        """Store a batch that is a whole payload, in the form that suits its size."""
        if 0 < batch.height <= FEW_RECORDS and _fits_inline(batch):
            return Part(batch.height, cells=batch.to_dict(as_series=False))
        return self.put(folder, batch, is_first=True)

    def put_all(self, folder: str, batches: Iterable[pl.DataFrame]) -> Payload:
        with self.blobs.several_at_once() as blobs:
            put = Payloads(blobs).put
            return tuple(put(folder, batch, is_first=not n) for n, batch in enumerate(batches))

    def some(self, part: Part, schema: Mapping[str, pl.DataType], wanted: pl.Expr) -> pl.DataFrame:
        """Read the schema's columns of the wanted rows. Of a blob, only those are decoded."""
        if part.blob is None:
            return self.joined([part], schema).filter(wanted)
        content = self.blobs.get(part.blob)
        stored = pl.scan_parquet(io.BytesIO(content)).filter(wanted)
        rows = stored.select(pl.selectors.by_name(*schema, require_all=False)).collect()
        height = rows.height if rows.width else stored.select(pl.len()).collect().item()
        return _with_empty(rows, content, schema, height).select(list(schema))

    def get(self, part: Part, schema: Mapping[str, pl.DataType] | None = None) -> pl.DataFrame:
        """Read the part. Columns outside the `schema` may be left out, and cells need one."""
        if part.cells is not None:
            return frame_of(part.cells, schema or {})
        if part.blob is None:
            return pl.read_ipc_stream(part.inline) if part.inline else pl.DataFrame(schema=schema)
        content = self.blobs.get(part.blob)
        stored = pl.scan_parquet(io.BytesIO(content))
        if schema is not None:
            stored = stored.select(pl.selectors.by_name(*schema, require_all=False))
        return _with_empty(stored.collect(), content, schema, part.rows)

    def joined(self, parts: Iterable[Part], schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
        """Read the schema's columns of all the parts, one below the other."""
        frames = []
        filled = (part for part in parts if part.rows)
        for are_cells, alike in groupby(filled, lambda part: part.cells is not None):
            if are_cells:
                frames.append(frame_of(joined([part.cells or {} for part in alike]), schema))
            else:
                frames += [self.get(part, schema) for part in alike]
        chosen = [pl.DataFrame([frame[key] for key in schema]) for frame in frames]
        return pl.concat(chosen) if chosen else pl.DataFrame(schema=schema)


def _without_empty(batch: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, str] | None]:
    """Drop a sparse table's empty columns, and only name them: Parquet would work on each."""
    if batch.width < MANY_COLUMNS:
        return batch, None
    first, *others = batch.get_columns()
    empty = {c.name for c in others if c.null_count() == len(c) and c.dtype == pl.String}
    kept = pl.DataFrame([first, *(column for column in others if column.name not in empty)])
    return kept, {_EMPTY: json.dumps([batch.columns, sorted(empty)])} if empty else None


def _with_empty(
    rows: pl.DataFrame, content: bytes, wanted: Mapping[str, pl.DataType] | None, height: int
) -> pl.DataFrame:
    if wanted is not None and rows.width == len(wanted):
        return rows
    if not (listed := pl.read_parquet_metadata(io.BytesIO(content)).get(_EMPTY)):
        return rows
    order, empty = json.loads(listed)
    dtypes = dict(rows.schema) | dict.fromkeys(empty, pl.String())
    names = (name for name in wanted or order if name in dtypes)
    rows = rows if rows.width else pl.DataFrame(height=height)
    return pl.DataFrame(list(conformed(rows, {name: dtypes[name] for name in names})))


def _fits_inline(batch: pl.DataFrame) -> bool:
    return batch.height * batch.width <= INLINE_CELLS and batch.estimated_size() <= INLINE_BYTES


def inline_part(batch: pl.DataFrame) -> Part:
    encoded = io.BytesIO()
    # The oldest layout copies each text, so nothing of a larger frame rides along.
    batch.write_ipc_stream(
        encoded,
        compression="lz4" if batch.height >= _ROWS_WORTH_COMPRESSING else "uncompressed",
        compat_level=pl.CompatLevel.oldest(),
    )
    return Part(batch.height, inline=encoded.getvalue())


def is_inline(payload: Payload) -> bool:
    return all(part.blob is None for part in payload)
