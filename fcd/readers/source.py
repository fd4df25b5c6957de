"""A source gives the bytes of an input, as often as needed, and unpacked if they are gzip."""

import gzip
import hashlib
import io
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePath
from typing import IO

from fcd.errors import InputError, LimitError, Place
from fcd.files import AnyPath, path_of
from fcd.limits import NO_LIMITS, Limits
from fcd.progress import Progress, silent
from fcd.tables.batching import writing_temporary_file

CHUNK_BYTES = 2**20

_GZIP = b"\x1f\x8b"

_MAX_RATIO = 200
"""Real tables pack to between a third and a fiftieth; deflate can reach a thousandth."""
_FREE_BYTES = 32 * 2**20
"""So much does no harm, however well it was packed. A few kilobytes can fill any disk."""


class Source:
    """A source is one input, which is held in memory or lies in a file."""

    def __init__(self, name: str, content: AnyPath | bytes, progress: Progress = silent) -> None:
        self.name = name
        self.content = content
        self.place = Place(name)
        self.progress = progress
        self._stamp = self._size_and_time()

    @classmethod
    def at(
        cls, location: str | AnyPath, progress: Progress = silent, name: str | None = None
    ) -> "Source":
        """Take a file; or `-` or a pipe, which is copied first because it can be read only once."""
        name, path = name or str(location), path_of(str(location))
        try:
            if name == "-":
                return cls.of_stream("standard input", sys.stdin.buffer, progress)
            with path.open("rb") as file:
                if path.is_file():
                    return cls(name, path, progress)
                return cls.of_stream(name, file, progress)
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", Place(name)) from error

    @classmethod
    def of_stream(cls, name: str, stream: IO[bytes], progress: Progress = silent) -> "Source":
        upload = Upload(name, NO_LIMITS)
        while chunk := stream.read(CHUNK_BYTES):
            upload.write(chunk)
        return upload.finish(progress)

    @property
    def size(self) -> int:
        return self._stamp[0]

    @property
    def suffix(self) -> str:
        return PurePath(self.name.lower().removesuffix(".gz").removesuffix(".gzip")).suffix

    @cached_property
    def is_compressed(self) -> bool:
        if isinstance(self.content, bytes):
            return self.content.startswith(_GZIP)
        with self._stored() as stored:
            return stored.read(2) == _GZIP

    @cached_property
    def sha256(self) -> str:
        """Hash the bytes as they are stored, so that `sha256sum` gives the same."""
        if isinstance(self.content, bytes):
            return hashlib.sha256(self.content).hexdigest()
        with self._stored() as stored:
            return hashlib.file_digest(stored, "sha256").hexdigest()

    def head(self, size: int) -> bytes:
        is_at_hand = isinstance(self.content, bytes) and not self.is_compressed
        start = self.whole()[:size] if is_at_hand else next(self.chunks(size), b"")
        if not start:
            raise InputError("the file is empty", self.place)
        return start

    def whole(self) -> bytes:
        if isinstance(self.content, bytes) and not self.is_compressed:
            return self.content
        return b"".join(self.chunks())

    def chunks(self, size: int | None = None, task: str | None = None) -> Iterator[bytes]:
        """Give the content in pieces. With a `task`, progress is reported under that name."""
        with self._stored() as stored:
            content, is_first = self._unpacking(stored), True
            while chunk := content.read(size or CHUNK_BYTES):
                if is_first and chunk.startswith(_GZIP):
                    raise InputError("the data is gzipped twice; once is enough", self.place)
                is_first = False
                if task:
                    self.progress(task, stored.tell() / max(self.size, 1))
                yield chunk

    @contextmanager
    def open(self) -> Iterator[io.BufferedIOBase]:
        with self._stored() as stored:
            yield self._unpacking(stored)

    def unpacked(self, limits: Limits = NO_LIMITS, limit: str = "message_bytes") -> "Source":
        """Give this source in a form that Polars can read at any place."""
        if not self.is_compressed and isinstance(self.content, Path | bytes):
            return self
        upload = Upload(self.name, limits, limit)
        for chunk in self.chunks():
            upload.write(chunk)
        return upload.finish()

    def refuse_if_changed(self) -> None:
        """Refuse a file that has changed, since all passes must have seen the same bytes."""
        if self._size_and_time() != self._stamp:
            raise InputError("the file changed while it was read; check it again", self.place)

    def _unpacking(self, stored: io.BufferedIOBase) -> io.BufferedIOBase:
        return _BoundedGzip(stored, self.place) if self.is_compressed else stored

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
        with self._stored():  # for its errors
            status = self.content.stat()
        return status.st_size, status.st_mtime_ns


class Upload:
    """An upload keeps bytes that arrive once: in memory while few, then in a temporary file."""

    def __init__(self, name: str, limits: Limits, limit: str = "message_bytes") -> None:
        self._name, self._limits, self._limit = name, limits, limit
        self._memory = bytearray()
        self._file: IO[bytes] | None = None
        self._size = 0

    def write(self, chunk: bytes) -> None:
        self._size += len(chunk)
        self._limits.enforce(self._limit, self._size, Place(self._name))
        self._memory += chunk
        if len(self._memory) > CHUNK_BYTES:
            self._spill()

    def finish(self, progress: Progress = silent) -> Source:
        if self._file is None:
            return Source(self._name, bytes(self._memory), progress)
        self._spill()
        source = Source(self._name, Path(self._file.name), progress)
        weakref.finalize(source, self._file.close)
        return source

    def _spill(self) -> None:
        with writing_temporary_file():
            self._file = self._file or tempfile.NamedTemporaryFile(prefix="fcd-")  # noqa: SIM115
            self._file.write(self._memory)
            self._file.flush()
        self._memory.clear()


def refuse_if_bomb(unpacked: int, packed: int, place: Place, advice: str) -> None:
    if unpacked > max(_FREE_BYTES, packed * _MAX_RATIO):
        cause = f"the data unpacks to more than {_MAX_RATIO} times its size"
        raise LimitError(f"{cause} (the limit on the compression ratio); {advice}", place)


class _BoundedGzip(gzip.GzipFile):
    """This gzip reader stops as soon as what it has unpacked is past the allowed ratio."""

    def __init__(self, stored: io.BufferedIOBase, place: Place) -> None:
        super().__init__(fileobj=stored)
        self._stored, self._place = stored, place

    def read(self, size: int | None = -1) -> bytes:
        content = super().read(-1 if size is None else size)
        refuse_if_bomb(self.tell(), self._stored.tell(), self._place, "if it is sound, unpack it")
        return content
