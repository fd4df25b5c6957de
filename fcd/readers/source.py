"""The bytes of an input, which can be read again and again, unpacked if they are gzip."""

import gzip
import hashlib
import io
import os
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePath
from typing import IO

from fcd.errors import InputError, Place
from fcd.progress import Progress, silent

CHUNK_BYTES = 2**20


class Source:
    def __init__(self, name: str, content: Path | bytes, progress: Progress = silent) -> None:
        self.name = name
        self.content = content
        self.place = Place(name)
        self.progress = progress
        self._stamp = self._size_and_time()

    @classmethod
    def at(cls, location: str | Path, progress: Progress = silent) -> "Source":
        """A file; or `-` or a pipe, which is copied first because it can be read only once."""
        name, path = str(location), Path(location)
        try:
            if name == "-":
                return cls.of_stream("standard input", sys.stdin.buffer, progress)
            with path.open("rb") as file:
                return cls(name, path, progress) if path.is_file() else cls.of_stream(name, file)
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", Place(name)) from error

    @classmethod
    def of_stream(
        cls, name: str, stream: IO[bytes] | io.BufferedIOBase, progress: Progress = silent
    ) -> "Source":
        copy = tempfile.NamedTemporaryFile(prefix="fcd-")  # noqa: SIM115
        shutil.copyfileobj(stream, copy)
        copy.flush()
        source = cls(name, Path(copy.name), progress)
        weakref.finalize(source, copy.close)
        return source

    @property
    def suffix(self) -> str:
        return PurePath(self.name.lower().removesuffix(".gz").removesuffix(".gzip")).suffix

    @cached_property
    def is_compressed(self) -> bool:
        with self._stored() as stored:
            return stored.read(2) == b"\x1f\x8b"

    @cached_property
    def sha256(self) -> str:
        """Of the bytes as they are stored, so that `sha256sum` gives the same."""
        with self._stored() as stored:
            return hashlib.file_digest(stored, "sha256").hexdigest()

    def head(self, size: int) -> bytes:
        start = next(self.chunks(size), b"")
        if not start:
            raise InputError("the file is empty", self.place)
        return start

    def chunks(self, size: int | None = None, task: str | None = None) -> Iterator[bytes]:
        """The content in pieces. With a `task`, progress is reported under that name."""
        with self._stored() as stored:
            content = self._unpacking(stored)
            while chunk := content.read(size or CHUNK_BYTES):
                if task:
                    self.progress(task, stored.tell() / max(self._stamp[0], 1))
                yield chunk

    @contextmanager
    def open(self) -> Iterator[io.BufferedIOBase]:
        with self._stored() as stored:
            yield self._unpacking(stored)

    def unpacked(self) -> "Source":
        """This source in a form that allows random access."""
        if not self.is_compressed:
            return self
        with self.open() as content:
            return Source.of_stream(self.name, content)

    def refuse_if_changed(self) -> None:
        """The passes over a file must all have seen the same bytes."""
        if self._size_and_time() != self._stamp:
            raise InputError("the file changed while it was read; check it again", self.place)

    def _unpacking(self, stored: io.BufferedIOBase) -> io.BufferedIOBase:
        return gzip.GzipFile(fileobj=stored) if self.is_compressed else stored

    @contextmanager
    def _stored(self) -> Iterator[io.BufferedReader | io.BytesIO]:
        content = self.content
        try:
            with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
                yield file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"the gzip data is damaged or cut off: {error}", self.place) from error
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", self.place) from error

    def _size_and_time(self) -> tuple[int, int]:
        if isinstance(self.content, bytes):
            return len(self.content), 0
        with self._stored() as stored:
            status = os.fstat(stored.fileno())
        return status.st_size, status.st_mtime_ns
