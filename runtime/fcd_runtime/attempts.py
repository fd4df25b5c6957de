"""Each attempt at a piece of work is counted before it begins, since it may end the process.

What was in hand when a process crashed is a suspect. A suspect runs with nothing beside it, and is
given up at its third crash. A kill from outside shows no fault in the work, and counts far less.
"""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from fcd.errors import DamagedError, FcdError, OutputError

Item = TypeVar("Item")

# A kill counts at all only because some crashes leave no trace, as a stack overflow does.
_CRASH, _KILL = 5, 1
_SECONDS_OF_PATIENCE = 5

SERVICES = "services"
"""All services are one step, since memory may run out in another of them at each attempt."""


class CrashedError(DamagedError):
    """The work has ended the process too often to be tried again."""

    def __init__(self) -> None:
        super().__init__("FCD crashed or ran out of memory in each of three attempts at it")


class NotNowError(OutputError):
    """The work must be tried again later, as after an outage."""


class Work(NamedTuple):
    step: str
    ids: list[str]
    is_alone: bool = False
    """The work is a suspect, and nothing runs beside it."""


@dataclass(frozen=True, eq=False)
class Crash:
    """A crash is the work that a process had in hand when it ended without being asked to."""

    in_hand: Sequence[Work]
    is_crash: bool


class Attempts:
    """Attempts are the work that this process has in hand, known once it can keep notes."""

    def __init__(self) -> None:
        self._note: Callable[[list[Work]], None] | None = None
        self._changed = threading.Condition()
        self._in_hand: dict[int, Work] = {}
        """Each thread's innermost work stands here."""
        self._alone: int | None = None
        self._waiting_to_be_alone = 0
        self._weights: Counter[tuple[str, str]] = Counter()
        self._weights_alone: Counter[tuple[str, str]] = Counter()

    def keep_notes(self, note: Callable[[list[Work]], None] | None) -> None:
        """Have `note` told all that is in hand whenever that changes, and before work begins."""
        with self._changed:
            self._note = note

    def note_again(self) -> None:
        with self._changed:
            self._tell()

    @property
    def is_idle(self) -> bool:
        return not self._in_hand

    def count(self, death: Crash) -> None:
        self._weigh(death, _CRASH if death.is_crash else _KILL)

    def forget(self, death: Crash) -> None:
        self._weigh(death, -_CRASH if death.is_crash else -_KILL)

    def has_suspect(self, step: str, ids: Iterable[str]) -> bool:
        weights = self._weights
        return bool(weights) and any(weights[step, each] >= _CRASH for each in ids)

    def apart(
        self, step: str, items: Sequence[Item], id_of: Callable[[Item], str]
    ) -> list[list[Item]]:
        """Cut the items into runs, in their order, so that each suspect has a run of its own."""
        runs: list[list[Item]] = [[]]
        for item in items:
            if self._weights and self.has_suspect(step, [id_of(item)]):
                runs += [[item], []]
            else:
                runs[-1].append(item)
        return list(filter(None, runs))

    def at_batch(self, step: str, ids: list[str]) -> AbstractContextManager[None]:
        """Do as `at`, but fail a batch with a suspect. The caller then does it one by one."""
        if len(ids) > 1 and self.has_suspect(step, ids):
            raise FcdError("a part of the batch was in hand at a crash")
        return self.at(step, ids)

    @contextmanager
    def at(self, step: str, ids: list[str]) -> Iterator[None]:
        """Count the block as an attempt at these. Blocks may nest; the innermost takes the blame.

        It raises `CrashedError` for a suspect that is given up. It waits while another runs alone,
        but only for some seconds, since the caller may hold a lock that the other needs. Then it
        raises `NotNowError`, as it does if the block runs out of memory.
        """
        if self._note is None:
            yield
            return
        work = Work(step, ids, len(ids) == 1 and self.has_suspect(step, ids))
        if work.is_alone and self._weights_alone[step, ids[0]] >= 2 * _CRASH:
            raise CrashedError
        thread = threading.get_ident()
        outer, was_alone = self._in_hand.get(thread), self._alone == thread
        try:
            self._begin(thread, work, is_nested=outer is not None)
            yield
        except MemoryError as error:  # other work may have taken it all
            self.count(Crash([work], is_crash=True))
            raise NotNowError("there is not enough memory") from error
        else:
            if work.is_alone and step != SERVICES:  # the next service may yet crash
                with self._changed:
                    del self._weights[step, ids[0]], self._weights_alone[step, ids[0]]
        finally:
            self._end(thread, outer, stays_alone=was_alone)

    def _begin(self, thread: int, work: Work, *, is_nested: bool) -> None:
        with self._changed:
            if work.is_alone and self._alone != thread:
                self._become_alone(thread)
            elif not is_nested:
                self._wait_for(lambda: self._alone is None and not self._waiting_to_be_alone)
            self._in_hand[thread] = work
            self._tell()

    def _become_alone(self, thread: int) -> None:
        self._in_hand.pop(thread, None)  # or two that wait within other work would block each other
        self._waiting_to_be_alone += 1
        self._changed.notify_all()
        try:
            self._wait_for(lambda: not self._in_hand)
            self._alone = thread
        finally:
            self._waiting_to_be_alone -= 1

    def _wait_for(self, is_free: Callable[[], bool]) -> None:
        if not self._changed.wait_for(is_free, _SECONDS_OF_PATIENCE):
            raise NotNowError("work that was under way at a crash is being tried alone")

    def _end(self, thread: int, outer: Work | None, *, stays_alone: bool) -> None:
        with self._changed:
            self._in_hand.pop(thread, None)
            if outer:
                self._in_hand[thread] = outer
            if self._alone == thread and not stays_alone:
                self._alone = None
            self._tell()
            self._changed.notify_all()

    def _tell(self) -> None:
        if self._note:
            self._note(list(self._in_hand.values()))

    def _weigh(self, death: Crash, weight: int) -> None:
        with self._changed:
            for work in death.in_hand:
                keys = Counter({(work.step, each): weight for each in work.ids})
                self._weights += keys
                if work.is_alone and len(death.in_hand) == 1:
                    self._weights_alone += keys


ATTEMPTS = Attempts()
