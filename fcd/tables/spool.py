"""Batches kept for a second reading: in memory while they are few, then on disk."""

import io
import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import polars as pl

from fcd.errors import OutputError
from fcd.tables.batching import CELL_BYTES

MEMORY_BYTES = 32 * 2**20


@contextmanager
def writing_temporary_file() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}"
        raise OutputError(f"{cause}; TMPDIR names another folder") from error


class Spool:
    """Its file has no name, so nothing is left behind however the process ends."""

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
