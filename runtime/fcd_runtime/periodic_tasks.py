"""A periodic task says what a server does again and again, and when. `scheduler.py` runs it.

Commands import the modules that declare tasks, so this one does not load the scheduler's library.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from fcd_runtime.attempts import ATTEMPTS
from fcd_runtime.bursts import Bursts
from fcd_runtime.outages import OUTAGES, Outages, try_once

# Logs, metrics and the notes of a crash know periodic tasks under these names.
_SERVICE, _KIND = "chores", "chore"


class Cron(NamedTuple):
    """A cron line of five fields names times of day in a zone such as `Europe/Madrid`.

    A time that the start of summer time skips comes an hour later. One that its end repeats comes
    twice.
    """

    line: str
    time_zone: str = "UTC"


@dataclass(frozen=True, eq=False)
class PeriodicTask:
    """Each round of a task calls its `work`. Several processes may do so at the same time."""

    name: str
    every: float | Cron
    """A number gives the seconds from one round to the next; the first is then at the start."""
    work: Callable[[], object]
    _: KW_ONLY
    gives_way_to: Bursts | None = None
    is_counted: bool = True
    """A crash is blamed on the round, which waits while a suspect runs alone. Switch this off if
    the round must not wait, or may itself wait for another server, so that no suspect could run."""
    outages: Outages = OUTAGES
    seconds_after_an_outage: float = 5

    def run_round(self) -> float:
        """Do the work once. Return the seconds to pause after a failure, or 0 if all went well."""

        def counted() -> None:
            with ATTEMPTS.at(_KIND, [self.name]) if self.is_counted else nullcontext():
                self.work()

        pause, facts = self.seconds_after_an_outage, {_KIND: self.name}
        return try_once(counted, _SERVICE, self.name, self.outages, pause, facts)
