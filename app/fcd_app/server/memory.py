"""A server gives freed memory back, and notices when it may be killed for lack of memory."""

import ctypes
import mmap
import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from fcd_runtime.periodic_tasks import PeriodicTask

_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
"""The keys are the controllers in a line of /proc/self/cgroup, which are none in version 2."""
_MOST_GROWTH = 512 * 2**20
"""A watchdog kills by a limit of its own, which the process cannot read."""


def trimming_tasks() -> list[PeriodicTask]:
    """Have glibc give back freed memory. By itself it returns only the end of each of its heaps."""
    if platform.libc_ver()[0] != "glibc":
        return []
    return [PeriodicTask("memory", 10, partial(ctypes.CDLL(None).malloc_trim, 0), is_counted=False)]


class MemoryUse:
    """A process's use of memory is measured against the limits that Linux tells of."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._root, self._at_first = root, 0
        with suppress(OSError):
            self._at_first = self._resident()
        self._limits = list(self._limits_of_groups())

    def is_short(self) -> bool:
        """Tell whether the process has grown by much, or by more than is left to it."""
        try:
            resident = self._resident()
            free = re.search(r"MemAvailable: *(\d+)", (self._root / "proc/meminfo").read_text())
        except OSError:
            return False
        left = [limit - resident for limit in self._limits] + [int(free[1]) * 1024 if free else 0]
        return resident - self._at_first > min(_MOST_GROWTH, *left)

    def _resident(self) -> int:
        return int((self._root / "proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    def _limits_of_groups(self) -> Iterator[int]:
        """Yield the cgroups' limits. A container's group is at the top, a service's lower."""
        with suppress(OSError):
            for line in (self._root / "proc/self/cgroup").read_text().splitlines():
                _, controllers, name = line.split(":", 2)
                if controllers not in _LIMIT_FILES:
                    continue
                top, group = self._root / "sys/fs/cgroup" / controllers, Path(name.lstrip("/"))
                for each in (group, *group.parents):
                    with suppress(OSError, ValueError):  # it has no limit
                        yield int((top / each / _LIMIT_FILES[controllers]).read_text())
