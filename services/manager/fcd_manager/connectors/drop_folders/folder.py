"""The files of a drop folder go from arrival to answer by being renamed.

A file is taken by renaming it into a folder of its own, whose name is also its message's id. A
rename succeeds for only one manager, and a message sent again under its id is harmless. So each
file becomes one message, whoever crashes when.
"""

import errno
import os
import re
import time
import uuid
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from fcd_manager.connectors.drop_folders.companions import FileState
from fcd_manager.feeds.tables import new_id

DONE, REFUSED = "done", "refused"
HEADERS = "headers"
CHANGES = "changes.csv"
ANSWERS = ("findings.csv", CHANGES, "report.html", "report.json")
ID_PREFIX = "drop-"

_TAKEN, _ANSWERED = ".taken", "answered"
_SECONDS_WATCHED, _SECONDS_A_HEADER_IS_KEPT = 86_400, 40 * 86_400
_LONGEST_STEM_BYTES = 200


@dataclass(frozen=True)
class TakenFile:
    folder: Path
    file: Path

    @property
    def id(self) -> str:
        return self.folder.name.partition("-")[0]

    @property
    def drop_folder(self) -> Path:
        return self.folder.parent.parent

    @property
    def has_changed(self) -> bool:
        return not self.folder.name.endswith(_label_of(FileState.of(self.file)))

    def write_beside(self, suffix: str, write: Callable[[IO[bytes]], object]) -> None:
        write_whole(self.drop_folder, beside(self.file, f".{suffix}"), write)

    def hand_back(self, subfolder: str) -> None:
        """Move the file and its answers to that subfolder, in which they appear together."""
        place = _own_folder(self.drop_folder / subfolder)
        if subfolder == DONE:
            (private_folder(self.drop_folder, _ANSWERED) / self.folder.name).touch()
        self.folder.rename(place / _time_in(self.folder.name))


def take(folder: Path, file: FileState, companions: Iterable[Path]) -> None:
    """Take the file with its markers, or they would vouch for the next file of its name."""
    with suppress(FileNotFoundError):  # another manager has taken it
        if FileState.of(file.path) != file:
            return
        own = _own_folder(folder / _TAKEN) / f"{new_id()}{_mark_of(file.path)}{_label_of(file)}"
        own.mkdir()
        try:
            for each in (file.path, *companions):
                each.rename(own / each.name)
        finally:
            with suppress(OSError):
                own.rmdir()


def take_back_grown(folder: Path) -> None:
    """Take back the files that have grown in `done`, since their writers had kept them open."""
    for entry in private_folder(folder, _ANSWERED).iterdir():
        answered = folder / DONE / _time_in(entry.name)
        size = int(entry.name.rpartition("-")[2].partition(".")[0])
        with suppress(FileNotFoundError, NotADirectoryError):
            if time.time() > entry.stat().st_mtime + _SECONDS_WATCHED:
                entry.unlink()
            elif not (answered.is_symlink() or answered.parent.is_symlink()) and any(
                _mark_of(file) in entry.name and file.lstat().st_size > size
                for file in answered.iterdir()
            ):
                answered.rename(folder / _TAKEN / entry.name)
                entry.unlink()


def folders_of(folder: Path, client_id: str) -> list[Path]:
    """Tell where the file of this message lies, before and after it is handed back as done."""
    own = client_id.removeprefix(ID_PREFIX)
    if not re.fullmatch("[0-9a-f]{32}", own):  # a sender has chosen it
        return []
    return [*(folder / _TAKEN).glob(f"{own}-*"), folder / DONE / _time_in(own)]


def handed_back(folder: Path, also: Collection[Path]) -> Iterator[Path]:
    """Give the files in `done` and `refused`, and first those of such folders in `.taken`."""
    for subfolder in (_TAKEN, DONE, REFUSED):
        parent = folder / subfolder
        for own in () if parent.is_symlink() else sorted(parent.glob("*")):
            if (subfolder != _TAKEN or own in also) and not own.is_symlink():
                yield from (each for each in sorted(own.glob("*")) if not each.is_dir())


def forget_old_headers(folder: Path) -> None:
    for entry in private_folder(folder, HEADERS).iterdir():
        with suppress(FileNotFoundError):
            if time.time() > entry.stat().st_mtime + _SECONDS_A_HEADER_IS_KEPT:
                entry.unlink()


def beside(file: Path, suffix: str) -> Path:
    return file.with_name(os.fsdecode(os.fsencode(file.name)[:_LONGEST_STEM_BYTES]) + suffix)


def write_whole(folder: Path, target: Path, write: Callable[[IO[bytes]], object]) -> None:
    """Write a file in `.taken` and rename it, so that it follows no link and is never seen half."""
    partial = _own_folder(folder / _TAKEN) / f".{uuid.uuid4().hex}.partial"
    try:
        with partial.open("wb") as file:
            write(file)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def private_folder(folder: Path, name: str) -> Path:
    return _own_folder(_own_folder(folder / _TAKEN) / name)


def taken_in(folder: Path) -> list[TakenFile]:
    """List the taken files in the order in which they were taken."""
    found = []
    for own in sorted(_own_folder(folder / _TAKEN).glob("?" * 32 + "-*")):
        with suppress(FileNotFoundError):
            theirs = (each for each in own.iterdir() if _mark_of(each) in own.name)
            found += [TakenFile(own, file) for file in theirs]
    return found


def _own_folder(path: Path) -> Path:
    """Make the folder, or refuse it as not FCD's: a sender could point it anywhere."""
    path.mkdir(mode=0o700 if path.name == _TAKEN else 0o777, exist_ok=True)
    is_anothers = path.name == _TAKEN and os.name == "posix" and path.lstat().st_uid != os.geteuid()
    if path.is_symlink() or is_anothers:
        raise PermissionError(errno.EPERM, f"'{path.name}' in it is not FCD's own")
    return path


def _mark_of(file: Path) -> str:
    """Give the part of its folder's name that tells the file from the answers beside it."""
    return f"-{zlib.crc32(os.fsencode(file.name)):08x}-"


def _label_of(file: FileState) -> str:
    return f"{file.size}.{file.modified}"


def _time_in(own_name: str) -> str:
    return f"{datetime.fromtimestamp(int(own_name[:16], 16) / 1e9, UTC):%Y%m%dT%H%M%S.%fZ}"
