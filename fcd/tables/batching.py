"""Batches stay within memory: they are cut by their weight, and a spool keeps many on disk."""

import io
import os
import tempfile
import threading
import weakref
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO

import polars as pl

from fcd.errors import OutputError
from fcd.tables.table import BATCH_RECORDS, Table

CELL_BYTES = 16
"""A cell of text takes so much in a batch, even an empty one."""
BATCH_CELLS = 2_000_000
MEMORY_BYTES = 32 * 2**20


def batch_records(width: int) -> int:
    """Tell how many records with so many cells make a batch."""
    return max(min(BATCH_RECORDS, BATCH_CELLS // max(width, 1)), 1)


def cut_by_width(table: Table) -> Table:
    """Cut the batches anew, since a reader may learn of most columns only after the first."""
    width = len(table.shape.schema)

    def parts(own: Table, keys: Collection[str]) -> Iterator[pl.DataFrame]:
        for part in own.parts(keys):
            yield from evenly(part, part.height * width / BATCH_CELLS)

    return replace(table.with_parts(parts), cells=table.cells)


def evenly(batch: pl.DataFrame, batches: float) -> Iterable[pl.DataFrame]:
    """Cut what weighs as much as so many batches. One that is a little too heavy stays whole."""
    return batch.iter_slices(-(-batch.height // round(batches))) if batches > 1.5 else [batch]


@contextmanager
def writing_temporary_file() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}"
        raise OutputError(f"{cause}; TMPDIR names another folder") from error


class Spool:
    """A spool keeps batches for a second reading: in memory while they are few, then on disk.

    Its file has no name, so nothing is left behind however the process ends.
    """

    def __init__(self) -> None:
        self._batches: list[pl.DataFrame | tuple[int, int]] = []
        self._bytes_held = 0.0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return map(self.__getitem__, range(len(self)))

    def append(self, batch: pl.DataFrame) -> int:
        """Keep a batch, and return its index."""
        self._bytes_held += batch.estimated_size() + CELL_BYTES * batch.height * batch.width
        in_memory = self._bytes_held <= MEMORY_BYTES
        self._batches.append(batch if in_memory else self._write(batch))
        return len(self._batches) - 1

    def __getitem__(self, index: int) -> pl.DataFrame:
        batch = self._batches[index]
        if isinstance(batch, pl.DataFrame):
            return batch
        offset, size = batch
        with self._lock:
            file = self._open()
            file.seek(offset)
            return pl.read_ipc(io.BytesIO(file.read(size)))

    def _write(self, batch: pl.DataFrame) -> tuple[int, int]:
        encoded = io.BytesIO()
        batch.write_ipc(encoded, compression="lz4")
        with writing_temporary_file():
            file = self._open()
            offset = file.seek(0, os.SEEK_END)
            size = file.write(encoded.getbuffer())
            file.flush()
        return offset, size

    def _open(self) -> IO[bytes]:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        return self._file
