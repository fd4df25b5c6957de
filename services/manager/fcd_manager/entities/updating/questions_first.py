"""A round gives way to the questions in its process, since it would double their time."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SECONDS_OF_WORK, _LONGEST_PAUSE = 0.015, 0.1
"""Between two pauses a round works at least so long, so that it ends however many ask."""

_open: list[object] = []
_answered = threading.Condition()


@contextmanager
def asking() -> Iterator[None]:
    _open.append(question := object())
    try:
        yield
    finally:
        with _answered:
            _open.remove(question)
            _answered.notify_all()


class GivingWay:
    """A round calls this often. It returns when the questions that are open have been answered."""

    def __init__(self) -> None:
        self._resumed = time.monotonic()

    def __call__(self, *_query: object) -> None:
        if _open and time.monotonic() > self._resumed + _SECONDS_OF_WORK:
            with _answered:
                waiting = set(_open)
                _answered.wait_for(lambda: waiting.isdisjoint(_open), _LONGEST_PAUSE)
            self._resumed = time.monotonic()
