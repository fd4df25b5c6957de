"""Tells when a file that is being copied into a folder is complete."""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

_UNFINISHED_STARTS = (".", "_", "~")
_UNFINISHED_ENDS = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".lock")
_NO_DATA_ENDS = ("desktop.ini", "thumbs.db", ".md5", ".sha1", ".sha256", ".ok", ".done", ".log")


class Arrivals:
    """Looks at one folder again and again."""

    def __init__(self, folder: Path, quiet_seconds: float) -> None:
        self._folder, self._quiet_seconds = folder, quiet_seconds
        self._unchanged_since: dict[tuple[object, ...], float] = {}

    def complete(self) -> list[Path]:
        """The oldest first. A share's clock may be wrong, so only our own says how long it is."""
        moment, found = time.monotonic(), []
        seen: dict[tuple[object, ...], float] = {}
        for path in self._folder.iterdir():
            if _is_ignored(path.name.lower()):
                continue
            with suppress(FileNotFoundError):  # another manager has taken it
                if path.is_dir() and not path.is_symlink():
                    continue
                facts = path.lstat()
                state = (path.name, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
                seen[state] = since = self._unchanged_since.get(state, moment)
                if moment - since >= self._quiet_seconds and not _is_being_written(path):
                    found.append((facts.st_mtime_ns, path))
        self._unchanged_since = seen
        return [path for _, path in sorted(found)]


def _is_ignored(name: str) -> bool:
    return name.startswith(_UNFINISHED_STARTS) or name.endswith(_UNFINISHED_ENDS + _NO_DATA_ENDS)


def _is_being_written(path: Path) -> bool:
    """A transfer may stall for any time. Linux refuses a lease on a file that is open for writing.

    Where it cannot be asked, as of another user's file, the quiet time alone decides.
    """
    if sys.platform != "linux" or path.is_symlink() or not path.is_file():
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
