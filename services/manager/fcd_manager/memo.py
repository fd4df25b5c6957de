"""Results that are costly to make, kept under a key that names all that they depend on."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from fcd.caches import emptied_cache

Value = TypeVar("Value")


class Memo:
    def __init__(self, size: int = 256) -> None:
        self._slot: Callable[[Hashable], list[Any]] = emptied_cache(size)(lambda _key: [])

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        slot = self._slot(key)
        if not slot:
            slot.append(make())
        value: Value = slot[0]
        return value
