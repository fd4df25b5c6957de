"""Each server process notes what it has in hand in a file, which tells the others if it dies.

The file is written in place and never synced: it outlasts the process, at the cost of one system
call. The process holds a lock on it, so a file that can be locked is that of a dead one. The files
of the dead are never changed, and are the count of attempts until they are a day old.
The database would not do, since the services have none.
"""

import faulthandler
import fcntl
import logging
import os
import threading
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter, ValidationError

from fcd_app.server.memory import MemoryUse
from fcd_runtime.attempts import ATTEMPTS, Crash, Work
from fcd_runtime.periodic_tasks import PeriodicTask

_NOTES, _STACKS = ".notes", ".stacks"
_LINE = TypeAdapter(tuple[bool, list[Work]])
"""A note tells whether memory is short, and what is in hand."""
_SECONDS_KEPT, _SECONDS_BETWEEN_SAMPLES = 24 * 3600, 0.05

_log = logging.getLogger("fcd.server")


class CrashNotes:
    """Crash notes are kept for this process, and counted for dead ones, within a `with` block."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._own = folder, folder / f"{uuid.uuid4().hex}{_NOTES}"
        self._descriptor: int | None = None
        self._opened = ExitStack()
        self._memory, self._is_short = MemoryUse(), False
        self._deaths: dict[Path, tuple[Crash, float]] = {}
        self._stopping = threading.Event()
        self._sampler = threading.Thread(target=self._sample, name="fcd-memory", daemon=True)
        self.task = PeriodicTask("crashes", 0.5, self._look, is_counted=False)

    def __enter__(self) -> Self:
        self._look()
        ATTEMPTS.keep_notes(self._note)
        self._sampler.start()
        return self

    def __exit__(self, *_details: object) -> None:
        self.withdraw()
        self._sampler.join()
        ATTEMPTS.keep_notes(None)
        self._opened.close()

    def withdraw(self) -> None:
        """Remove the notes, so that a kill which follows a request to stop blames no work."""
        self._stopping.set()
        with suppress(OSError):
            _remove(self._own)

    def _note(self, in_hand: list[Work]) -> None:
        """Write the first line anew. What follows it is left from a longer one."""
        if self._descriptor is not None:
            with suppress(OSError):  # on a full disk, the work goes on uncounted
                os.pwrite(self._descriptor, _LINE.dump_json((self._is_short, in_hand)) + b"\n", 0)

    def _sample(self) -> None:
        """Note a lack of memory in time, since the kernel's kill for it looks like any other.

        Samples are so frequent that the scheduler would add a quarter to an idle server's CPU.
        """
        while not self._stopping.wait(_SECONDS_BETWEEN_SAMPLES):
            if (is_short := not ATTEMPTS.is_idle and self._memory.is_short()) != self._is_short:
                self._is_short = is_short
                ATTEMPTS.note_again()

    def _look(self) -> None:
        """Count new deaths. A copy of a service must know of one when it takes over its records."""
        with suppress(OSError):  # the next look tries again
            if self._descriptor is None and not self._stopping.is_set():
                self._open()
        for path in set(self._folder.glob(f"*{_NOTES}")) - {self._own, *self._deaths}:
            with suppress(OSError):  # its process lives
                self._count(path)
        for path, (death, when) in list(self._deaths.items()):
            if not death.in_hand or when < time.time() - _SECONDS_KEPT or _is_removed(path):
                with suppress(OSError):
                    _remove(path)
                    ATTEMPTS.forget(self._deaths.pop(path)[0])

    def _open(self) -> None:
        self._folder.parent.mkdir(mode=0o700, exist_ok=True)
        self._folder.mkdir(exist_ok=True)
        with ExitStack() as opened:
            unlocked = self._own.with_suffix(".new")
            notes = opened.enter_context(unlocked.open("wb"))
            fcntl.flock(notes, fcntl.LOCK_EX)
            faulthandler.enable(opened.enter_context(self._own.with_suffix(_STACKS).open("wb")))
            opened.callback(faulthandler.disable)
            unlocked.rename(self._own)
            self._descriptor, self._opened = notes.fileno(), opened.pop_all()

    def _count(self, path: Path) -> None:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            line, when = file.readline(), os.fstat(file.fileno()).st_mtime
        try:
            was_short, in_hand = _LINE.validate_json(line)
        except ValidationError:  # the disk was full, or the power was cut
            was_short, in_hand = False, []
        cause = "short of memory" if was_short else ""
        with suppress(FileNotFoundError):
            cause = path.with_suffix(_STACKS).read_text(errors="replace").split("\n")[0] or cause
        death = Crash(in_hand, is_crash=bool(cause))
        self._deaths[path] = death, when
        ATTEMPTS.count(death)
        if in_hand:
            work = {each.step: each.ids[:20] for each in in_hand}
            facts = {"cause": cause or "killed", "in_hand": work, "file": str(path)}
            _log.warning("a process has died", extra=facts)


def _is_removed(path: Path) -> bool:
    """Tell whether an operator has removed it. If its folder is gone too, the disk is away."""
    return not os.path.exists(path) and os.path.exists(path.parent)  # noqa: PTH110


def _remove(notes: Path) -> None:
    notes.unlink(missing_ok=True)
    notes.with_suffix(_STACKS).unlink(missing_ok=True)
