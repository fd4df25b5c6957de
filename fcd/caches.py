"""Caches of what grows with a table's width. A limit on their entries alone would bound nothing."""

import gc
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast
from weakref import WeakSet

Function = TypeVar("Function", bound=Callable[..., Any])

_MOST_COLUMNS = 50_000

_caches: WeakSet[Any] = WeakSet()
_lock = threading.Lock()
_columns = 0


def emptied_cache(size: int) -> Callable[[Function], Function]:
    """Work as `lru_cache`, but forget everything once too many columns have been bound."""

    def decorate(function: Function) -> Function:
        cached = lru_cache(size)(function)
        with _lock:
            _caches.add(cached)
        return cast(Function, cached)

    return decorate


def note_bound(columns: int) -> None:
    """Count the columns of a new program, which the caches are about to keep."""
    global _columns
    with _lock:
        _columns += columns
        if _columns <= _MOST_COLUMNS:
            return
        _columns, caches = columns, list(_caches)
    for cache in caches:
        cache.cache_clear()
    gc.collect()  # a program and its queries refer to each other
