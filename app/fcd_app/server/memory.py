"""Keeps a server's memory from creeping up."""

import ctypes
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_ROUNDS = 10


@contextmanager
def giving_back_freed_memory() -> Iterator[None]:
    """glibc keeps many heaps, and by itself returns only what is free at the end of one."""
    stopping = threading.Event()
    if platform.libc_ver()[0] == "glibc":
        threading.Thread(target=_trim, args=[stopping], name="fcd-memory", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


def _trim(stopping: threading.Event) -> None:
    malloc_trim = ctypes.CDLL(None).malloc_trim
    while not stopping.wait(_SECONDS_BETWEEN_ROUNDS):
        malloc_trim(0)
