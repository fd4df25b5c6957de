"""A cache by width bounds what grows with a table's width, as a count of entries would not."""

import gc
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from cachetools import LRUCache, cached
from cachetools.keys import hashkey

Function = TypeVar("Function", bound=Callable[..., Any])

_MOST_COLUMNS = 20_000
_MOST_ENTRIES = 256


def cached_by_width(
    columns_of: Callable[[Any], int], key: Callable[..., Hashable] = hashkey
) -> Callable[[Function], Function]:
    """Keep a function's latest results, up to a sum of columns. The last one is always kept."""
    return cast(Callable[[Function], Function], cached(_Cache(columns_of), key, threading.RLock()))


class _Cache(LRUCache[Hashable, Any]):
    """In this cache, a wide result takes the room of several entries."""

    def __init__(self, columns_of: Callable[[Any], int]) -> None:
        def entries(value: Any) -> int:
            return min(1 + columns_of(value) * _MOST_ENTRIES // _MOST_COLUMNS, _MOST_ENTRIES)

        super().__init__(_MOST_ENTRIES, entries)
        self._dropped = 0.0

    def popitem(self) -> tuple[Hashable, Any]:
        if self._dropped >= self.maxsize:
            self._dropped = 0
            gc.collect()  # a program and its queries refer to each other
        key, value = super().popitem()
        self._dropped += self.getsizeof(value)
        return key, value
