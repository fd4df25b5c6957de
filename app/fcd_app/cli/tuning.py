"""The command tunes its own process for speed. As a library, FCD leaves the process alone."""

import gc
import hashlib
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Thread

_M_ARENA_MAX = -8
_WORTH_HUGE_PAGES = 2**28


def tune_process() -> None:
    """Set the garbage collector and the allocators. Call it before Polars is imported."""
    # At Python's default, collecting takes a tenth of the start-up, and finds nothing.
    gc.set_threshold(100_000)
    # Polars gives freed memory back after half a second, only to fault it in for the next batch.
    # With its default of four arenas a core, what one thread frees is seldom of use to the next.
    arenas = max((os.cpu_count() or 1) // 2, 1)
    os.environ.setdefault("_RJEM_MALLOC_CONF", f"dirty_decay_ms:4000,narenas:{arenas}")
    # No matrix is multiplied, and the threads for that would only delay the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # glibc keeps freed blocks up to the largest size it has seen, and reuses them for each read.
    bytes(30 * 2**20)
    if sys.platform == "linux":
        _spare_address_space()


def tune_for_input(location: str) -> None:
    """Use huge pages for a large file, which saves page faults. Call it before importing Polars."""
    with suppress(OSError, ValueError):  # it need not be a file
        if Path(location).stat().st_size >= _WORTH_HUGE_PAGES:
            os.environ.setdefault("POLARS_THP", "1")


def load_reporting_meanwhile(batches: int) -> None:
    """Load the report's modules while Polars works through several batches."""

    def load() -> None:
        import_module("fcd.report.page").template()
        import_module("fcd_app.cli.summary")

    if batches > 1:
        Thread(target=load).start()


def _spare_address_space() -> None:
    """glibc reserves 64 MiB for each thread, which alone would use up `ulimit -v` of 1 GiB."""
    import resource

    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        import ctypes

        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(_M_ARENA_MAX, 1)


# Large reads, because each return to Python waits its turn behind the imports.
_CHUNK_BYTES = 2**23


class EarlyHash:
    """An early hash of the input is made on the core that is idle while Python loads libraries."""

    def __init__(self, location: str) -> None:
        self._path = Path(location)
        self._found: tuple[str, tuple[int, int]] | None = None
        self._thread = Thread(target=self._hash, daemon=True)
        self._thread.start()

    def result(self) -> str | None:
        """Give the hash, if the location is an ordinary file that has not changed since."""
        self._thread.join()
        with suppress(OSError):
            if self._found and self._found[1] == self._stamp():
                return self._found[0]
        return None

    def _hash(self) -> None:
        with suppress(OSError):  # the reader says what is wrong with it
            if str(self._path) == "-" or not self._path.is_file():
                return
            stamp, sha256 = self._stamp(), hashlib.sha256()
            buffer = memoryview(bytearray(min(_CHUNK_BYTES, stamp[0] + 1)))
            with self._path.open("rb") as file:
                while size := file.readinto(buffer):
                    sha256.update(buffer[:size])
            self._found = sha256.hexdigest(), stamp

    def _stamp(self) -> tuple[int, int]:
        status = self._path.stat()
        return status.st_size, status.st_mtime_ns
