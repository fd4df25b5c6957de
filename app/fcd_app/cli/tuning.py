"""Settings that speed up the command's own process. As a library, FCD changes none."""

import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Thread

_M_ARENA_MAX = -8
_WORTH_HUGE_PAGES = 2**28


def tune_process() -> None:
    """Call it before Polars is imported."""
    # At Python's default, collecting takes a tenth of the start-up, and finds nothing.
    gc.set_threshold(100_000)
    # Polars gives freed memory back after half a second, only to fault it in for the next batch.
    # With its default of four arenas a core, what one thread frees is seldom of use to the next.
    arenas = max((os.cpu_count() or 1) // 2, 1)
    os.environ.setdefault("_RJEM_MALLOC_CONF", f"dirty_decay_ms:4000,narenas:{arenas}")
    # glibc keeps freed blocks up to the largest size it has seen, and reuses them for each read.
    bytes(30 * 2**20)
    if sys.platform == "linux":
        _spare_address_space()


def tune_for_input(location: str) -> None:
    """Call it before Polars is imported. Huge pages save a large file's check many page faults."""
    with suppress(OSError, ValueError):  # it need not be a file
        if Path(location).stat().st_size >= _WORTH_HUGE_PAGES:
            os.environ.setdefault("POLARS_THP", "1")


def load_reporting_meanwhile(batches: int) -> None:
    """While Polars works through several batches, the interpreter has time to load what reports."""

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
