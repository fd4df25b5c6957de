"""The files of one drop folder, on their way from arrival to answer.

A file is taken by renaming it into a folder of its own, whose name is also its message's id. A
rename succeeds for only one manager, and a message sent again under its id is harmless. So each
file becomes one message, whoever crashes when.
"""

import errno
import os
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from fcd_manager.tables import new_id

DONE, REFUSED = "done", "refused"

_TAKEN = ".taken"
_LONGEST_STEM_BYTES = 200


@dataclass(frozen=True)
class Taken:
    folder: Path
    file: Path

    @property
    def id(self) -> str:
        return self.folder.name.partition("-")[0]

    @property
    def has_changed(self) -> bool:
        return not self.folder.name.endswith(_state_of(self.file))

    def write_beside(self, suffix: str, write: Callable[[IO[bytes]], object]) -> None:
        stem = os.fsdecode(os.fsencode(self.file.name)[:_LONGEST_STEM_BYTES])
        # Outside, because another manager may hand the folder back meanwhile.
        partial = self.folder.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                write(file)
            partial.replace(self.folder / f"{stem}.{suffix}")
        finally:
            partial.unlink(missing_ok=True)

    def hand_back(self, shelf: str) -> None:
        """The file and its answers appear together."""
        taken_at = datetime.fromtimestamp(int(self.id[:16], 16) / 1e9, UTC)
        place = _own_folder(self.folder.parent.parent / shelf)
        self.folder.rename(place / f"{taken_at:%Y%m%dT%H%M%S.%fZ}")


def take(folder: Path, file: Path) -> None:
    with suppress(FileNotFoundError):  # another manager has taken it
        own = _own_folder(folder / _TAKEN) / f"{new_id()}{_mark_of(file)}{_state_of(file)}"
        own.mkdir()
        try:
            file.rename(own / file.name)
        finally:
            with suppress(OSError):
                own.rmdir()


def taken_in(folder: Path) -> list[Taken]:
    """In the order in which they were taken."""
    found = []
    for own in sorted(_own_folder(folder / _TAKEN).glob("?" * 32 + "-*")):
        with suppress(FileNotFoundError):
            theirs = (each for each in own.iterdir() if _mark_of(each) in own.name)
            found += [Taken(own, file) for file in theirs]
    return found


def _own_folder(path: Path) -> Path:
    """Whoever can write to the drop folder could point these anywhere on this machine."""
    path.mkdir(mode=0o700 if path.name == _TAKEN else 0o777, exist_ok=True)
    is_anothers = path.name == _TAKEN and os.name == "posix" and path.lstat().st_uid != os.geteuid()
    if path.is_symlink() or is_anothers:
        raise PermissionError(errno.EPERM, f"'{path.name}' in it is not FCD's own")
    return path


def _mark_of(file: Path) -> str:
    """Tells the file from the answers beside it."""
    return f"-{zlib.crc32(os.fsencode(file.name)):08x}-"


def _state_of(file: Path) -> str:
    facts = file.lstat()
    return f"{facts.st_size}.{facts.st_mtime_ns}"
