"""Threads overlap the steps that release the interpreter, as Polars and file reads do."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Polars spreads each step over the cores itself; these only fill its gaps.
_THREADS = 2
_LAST_SECONDS = 0.5

_deadline = ContextVar("deadline", default=math.inf)


def join_all(threads: Iterable[threading.Thread], seconds: float) -> None:
    """Wait so long in all for the threads. Slower ones are left to end with the process."""
    now = time.monotonic()
    end = min(now + seconds, max(_deadline.get(), now + _LAST_SECONDS))
    for thread in threads:
        thread.join(max(end - time.monotonic(), 0))


@contextmanager
def joining_within(seconds: float) -> Iterator[None]:
    """Let all calls of `join_all` share this time. Later ones wait only for idle threads."""
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def in_parallel(
    work: Callable[[Item], Result], items: Iterable[Item], ahead: int = _THREADS
) -> Generator[Result, None, None]:
    """Yield the results in order, each computed a little before it is taken."""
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
