"""A blob never changes. It lies in a folder here or on HDFS, and is named by its content."""

import errno
import hashlib
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from fcd.errors import DamagedError, FcdError
from fcd.files import AnyPath
from fcd.files.hdfs import BackgroundWriter

_TRIAL = bytes(2**18)


@dataclass(frozen=True)
class BlobRef:
    key: str
    """The key is relative to the store, so that the store can move."""
    sha256: str
    size: int | None = None


@dataclass(frozen=True)
class Blobs:
    root: AnyPath
    _writing: BackgroundWriter | None = None
    is_in_use: bool = field(default=False, kw_only=True)
    """The store is known to hold something, so nothing is put while it `is_away`."""

    def is_away(self) -> bool:
        """Tell whether its folder is gone or empty, as that of a disk is which is not mounted."""
        try:
            return all(each.name.startswith(".") for each in self.root.iterdir())
        except FileNotFoundError:
            return True

    def try_writing(self) -> None:
        """Raise the OSError that a `put` would meet now. Nothing is stored."""
        if isinstance(self.root, Path):
            self._refuse_if_away()
            try_writing_in(self.root)
        else:
            (trial := self.root / "uploads" / f".trial-{uuid.uuid4().hex}").write_whole(b"0")
            trial.remove()

    def _refuse_if_away(self) -> None:
        """Raise if the store is away: a file in the bare folder would make the rest look lost."""
        if self.is_in_use and self.is_away():
            raise OSError(errno.ENODEV, f"the blob store {self.root} is empty; is it mounted?")

    @contextmanager
    def several_at_once(self) -> Iterator["Blobs"]:
        """Give a store in which what is put is sure to be there only after the block."""
        if isinstance(self.root, Path):
            yield self
            return
        with BackgroundWriter() as writing:
            yield Blobs(self.root, writing)

    def put(self, folder: str, content: bytes, suffix: str) -> BlobRef:
        """Store the blob so that it survives a power cut. It appears whole or not at all."""
        digest = hashlib.sha256(content).hexdigest()
        reference = BlobRef(f"{folder}/{digest}{suffix}", digest, len(content))
        path = self.root / reference.key
        if path.exists():
            return reference
        if isinstance(path, Path):
            self._refuse_if_away()
            _write_whole(path, content)
        elif self._writing:
            self._writing.write(path, content)
        else:
            path.write_whole(content)
        return reference

    def get(self, reference: BlobRef) -> bytes:
        if not re.fullmatch(r"(\w+/)+\w+\.\w+", reference.key):
            raise FcdError("a reference leads out of the blob store")
        path = self.root / reference.key
        try:
            content = path.read_bytes()
        except FileNotFoundError as error:
            if self.is_away() or path.exists():  # an outage, which may have ended just now
                raise
            raise DamagedError(f"the stored file {reference.key} is gone") from error
        if hashlib.sha256(content).hexdigest() != reference.sha256:
            raise DamagedError(f"the stored file {reference.key} is damaged: its checksum differs")
        return content

    def remove(self, folder: str) -> None:
        """Remove the folder. What cannot be removed now is left."""
        path = self.root / folder
        with suppress(OSError):
            if isinstance(path, Path):
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.remove()

    def discard(self, references: Iterable[BlobRef]) -> None:
        """Remove the blobs, and raise if one stays. A folder goes with its last blob."""
        for reference in references:
            path = self.root / reference.key
            if isinstance(path, Path):
                path.unlink(missing_ok=True)
                with suppress(OSError):
                    path.parent.rmdir()
            else:
                with suppress(FileNotFoundError):
                    path.remove()

    def files_in(self, folder: str) -> Iterator[tuple[str, float]]:
        """Give the key of each file at any depth, and when it was written."""
        with suppress(FileNotFoundError):
            for path in (self.root / folder).iterdir():
                key = f"{folder}/{path.name}"
                if path.is_dir():
                    yield from self.files_in(key)
                    continue
                with suppress(FileNotFoundError):
                    yield key, path.stat().st_mtime_ns / 1e9

    def remove_idle(self, parent: str, seconds: float) -> None:
        """Remove the folders in this one to which nothing has been added for so long."""
        with suppress(FileNotFoundError):
            for folder in (self.root / parent).iterdir():
                if folder.stat().st_mtime_ns / 1e9 < time.time() - seconds:
                    self.remove(f"{parent}/{folder.name}")


def try_writing_in(folder: Path) -> None:
    """Raise an OSError if the folder is full or cannot be written. The file has no name."""
    with tempfile.TemporaryFile(dir=folder, prefix=".") as file:
        file.write(_TRIAL)


def _write_whole(path: Path, content: bytes) -> None:
    new_folders = [parent for parent in path.parents if not parent.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    for entry in (path, *new_folders):
        _sync_folder(entry.parent)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
