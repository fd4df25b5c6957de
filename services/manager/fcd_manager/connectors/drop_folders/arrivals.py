"""A scan tells when a file that is being copied into a folder is complete, or why it waits."""

import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from fcd_manager.connectors.drop_folders.companions import (
    MARKER_OF_ALL,
    CompanionFiles,
    FileState,
    is_companion,
)

NOTE = ".fcd-held.txt"

_MARKERS_REQUIRED, _LINE_END_OPTIONAL = ".markers-required", ".line-end-optional"
_HIDDEN_STARTS = (".", "_", "~")
_UNFINISHED_ENDS = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload")
_NO_DATA_ENDS = ("desktop.ini", "thumbs.db", ".log", ".lock", NOTE)
_SHORTEST_QUIET_SECONDS = 0.5


class Hold(Enum):
    """A hold is the reason why a file waits, which is reported after so many quiet times."""

    CUT = (
        "its last line has no line end, so it may be cut. If it is whole, end that line, or put an "
        "empty file beside it that has its name and .done",
        0,
    )
    CHECKSUM = "it does not match its checksum file. Send both again", 0
    OPEN = "a program still has it open for writing", 12
    LOCKED = "a file with its name and .lock lies beside it", 12
    UNMARKED = f"the folder has {_MARKERS_REQUIRED}, and no marker or checksum has come for it", 12
    ORPHAN = (
        "it is a marker or checksum without its file. Remove it; and if FCD took that file too "
        f"soon, put an empty file {_MARKERS_REQUIRED} in the folder",
        12,
    )
    UNFINISHED = "its name says that it is unfinished. Rename it, or remove it", 120

    def __init__(self, cause: str, patience: int) -> None:
        self.cause, self.patience = cause, patience


@dataclass
class FolderScan:
    complete: list[tuple[FileState, list[Path]]] = field(default_factory=list)
    """Each complete file comes with its own markers and checksums, and the oldest is first."""
    held: dict[Path, Hold] = field(default_factory=dict)
    """These files have waited so long that their holds are to be reported."""
    waiting: set[Path] = field(default_factory=set)
    """These are all the files that stay in the folder."""
    notes: list[Path] = field(default_factory=list)


class Arrivals:
    """Arrivals are one folder's files over many scans, each with the time since it is unchanged."""

    def __init__(self, folder: Path, quiet_seconds: float) -> None:
        self._folder, self._quiet_seconds = folder, quiet_seconds
        self._unchanged_since: dict[FileState, float] = {}
        self._cut: set[FileState] = set()

    def scan(self, is_cut: Callable[[Path], bool]) -> FolderScan:
        """Sort the folder's files. Only our own clock counts, since a share's may be wrong."""
        moment, names = time.monotonic(), {path.name for path in self._folder.iterdir()}
        states = self._states(names)
        self._unchanged_since = {each: self._unchanged_since.get(each, moment) for each in states}
        self._cut &= set(states)
        files = [each for each in states if not is_companion(each.path.name)]
        companions = CompanionFiles(
            [each for each in states if is_companion(each.path.name)], files
        )
        holds = dict.fromkeys(companions.orphans, Hold.ORPHAN)
        scan = FolderScan(notes=[self._folder / name for name in names if name.endswith(NOTE)])
        for file in sorted(files, key=lambda each: (each.modified, each.path)):
            if moment - self._unchanged_since[file] < self._quiet_seconds:
                continue
            if hold := self._hold_on(file, names, companions, is_cut):
                holds[file] = hold
            else:
                scan.complete.append((file, companions.leaving_with(file)))
        scan.waiting = {each.path for each in {*states} - {file for file, _ in scan.complete}}
        unit = max(self._quiet_seconds, _SHORTEST_QUIET_SECONDS)
        for file, hold in holds.items():
            if moment - self._unchanged_since[file] >= hold.patience * unit:
                scan.held[file.path] = hold
        return scan

    def _states(self, names: set[str]) -> list[FileState]:
        states = []
        for name in names:
            path = self._folder / name
            is_ignored = name.startswith(_HIDDEN_STARTS) or name.lower().endswith(_NO_DATA_ENDS)
            if not is_ignored or name.lower() == MARKER_OF_ALL:
                with suppress(FileNotFoundError):  # another manager has taken it
                    if path.is_symlink() or not path.is_dir():
                        states.append(FileState.of(path))
        return states

    def _hold_on(
        self,
        file: FileState,
        names: set[str],
        companions: CompanionFiles,
        is_cut: Callable[[Path], bool],
    ) -> Hold | None:
        if file.path.name.lower().endswith(_UNFINISHED_ENDS):
            return Hold.UNFINISHED
        if not file.is_plain:
            return None  # it will be refused
        if f"{file.path.name}.lock" in names:
            return Hold.LOCKED
        if _is_being_written(file.path):
            return Hold.OPEN
        if companions.contradict(file):
            return Hold.CHECKSUM
        if companions.vouch_for(file):
            return None
        if _MARKERS_REQUIRED in names:
            return Hold.UNMARKED
        if _LINE_END_OPTIONAL not in names and (file in self._cut or is_cut(file.path)):
            self._cut.add(file)
            return Hold.CUT
        return None


def _is_being_written(path: Path) -> bool:
    """Tell whether the file is open for writing, in which case Linux refuses a lease on it.

    Where it cannot be asked, as of another user's file, the quiet time alone decides.
    """
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except OSError:
        return False
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # its SIGIO would end the process
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False
