"""Overlaps steps that release the interpreter, as Polars and file reads do."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Polars spreads each step over the cores itself; these only fill its gaps.
_THREADS = 2


def join_all(threads: Iterable[threading.Thread], seconds: float) -> None:
    """Those that take longer in all are left to end with the process."""
    end = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(end - time.monotonic(), 0))


def in_parallel(
    work: Callable[[Item], Result], items: Iterable[Item], ahead: int = _THREADS
) -> Generator[Result, None, None]:
    """The results in order, computed a few ahead of whoever takes them."""
    rest = iter(items)
    first = list(islice(rest, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for item in chain(first, rest):
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def one_behind(work: Callable[[Item], None], items: Iterable[Item]) -> None:
    """Work on each item in turn, while the next one is made."""
    rest = iter(items)
    for first in islice(rest, 1):  # most inputs are one item, which is not worth a thread
        work(first)
    with ThreadPoolExecutor(1) as pool:
        pending: list[Future[None]] = []
        for item in rest:
            for each in pending:
                each.result()
            pending = [pool.submit(work, item)]
        for each in pending:
            each.result()
