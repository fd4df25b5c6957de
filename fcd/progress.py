"""A long task reports how far it has come to a function, which may show it."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Progress = Callable[[str, float | None], None]
"""The function takes the task's name and the share that is done, or None if that is unknown."""

Item = TypeVar("Item")


def silent(_task: str, _share: float | None) -> None:
    """Show no progress."""


def tracked(items: Iterable[Item], total: int, task: str, progress: Progress) -> Iterator[Item]:
    for done, item in enumerate(items):
        progress(task, min(done / max(total, 1), 1))
        yield item
