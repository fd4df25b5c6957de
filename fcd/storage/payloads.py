"""Batches of records at rest: a small one inline, as Arrow, and the others as Parquet blobs."""

import io
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from fcd.storage.blobs import BlobRef, Blobs

INLINE_BYTES = 256 * 2**10

# Below this, compressing takes longer than it saves.
_ROWS_WORTH_COMPRESSING = 50


@dataclass(frozen=True)
class Part:
    """One batch. A batch of no rows has neither `inline` nor `blob`."""

    rows: int
    inline: bytes | None = None
    blob: BlobRef | None = None


Payload = tuple[Part, ...]


@dataclass(frozen=True)
class Payloads:
    blobs: Blobs

    def put(self, folder: str, batch: pl.DataFrame, *, is_first: bool) -> Part:
        if batch.is_empty():
            return Part(0)
        encoded = io.BytesIO()
        if is_first and batch.estimated_size() <= INLINE_BYTES:
            # The oldest layout copies each text, so nothing of a larger frame rides along.
            batch.write_ipc_stream(
                encoded,
                compression="lz4" if batch.height >= _ROWS_WORTH_COMPRESSING else "uncompressed",
                compat_level=pl.CompatLevel.oldest(),
            )
            return Part(batch.height, inline=encoded.getvalue())
        batch.write_parquet(encoded, compression="lz4", statistics=False)
        return Part(batch.height, blob=self.blobs.put(folder, encoded.getvalue(), ".parquet"))

    def put_all(self, folder: str, batches: Iterable[pl.DataFrame]) -> Payload:
        return tuple(self.put(folder, batch, is_first=not n) for n, batch in enumerate(batches))

    def get(self, part: Part, keys: Collection[str] | None = None) -> pl.DataFrame:
        """With `keys`, other columns may be left out."""
        if part.blob is None:
            return pl.read_ipc_stream(part.inline) if part.inline else pl.DataFrame()
        stored = pl.scan_parquet(io.BytesIO(self.blobs.get(part.blob)))
        if keys is not None:
            stored = stored.select(pl.selectors.by_name(*keys, require_all=False))
        return stored.collect()

    def get_all(
        self, payload: Payload, keys: Collection[str] | None = None
    ) -> Iterator[pl.DataFrame]:
        return (self.get(part, keys) for part in payload)


def is_inline(payload: Payload) -> bool:
    return all(part.blob is None for part in payload)
