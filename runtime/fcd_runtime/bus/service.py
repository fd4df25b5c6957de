"""A service works on envelopes, and a bus carries them. Neither knows more of the other."""

import logging
import os
import threading
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Protocol

import polars as pl
from cachetools import LRUCache, cached
from prometheus_client import Counter, Histogram
from sqlalchemy.exc import DataError

from fcd.errors import FcdError
from fcd.option_values import LOCAL
from fcd.parallel import in_parallel
from fcd.scoring.program import Program
from fcd.scoring.rulings import NO_RULINGS
from fcd.scoring.rulings import SCHEMA as RULINGS
from fcd.scoring.scorer import Batches
from fcd.tables.table import RECORD, Table
from fcd_runtime.attempts import ATTEMPTS, SERVICES, CrashedError
from fcd_runtime.bus.bundles import bundled
from fcd_runtime.bus.envelope import MANAGER, Envelope, folder_of
from fcd_runtime.outages import OUTAGES
from fcd_runtime.periodic_tasks import PeriodicTask
from fcd_runtime.storage.blobs import Blobs
from fcd_runtime.storage.earlier_findings import clashes_as_data
from fcd_runtime.storage.payloads import Payload, Payloads
from fcd_runtime.storage.plans import Plans

WORK = "work"
_CLEANED_BATCHES_KEPT = 16

SET_ASIDE = Counter("fcd_dead_letters", "Records set aside.")
"""Only Kafka has dead letters, but every server shows the metric."""

_SECONDS = Histogram("fcd_service_seconds", "A service's work on one envelope.", ["service"])
_MESSAGES = Counter("fcd_service_messages", "Messages that came to a service.", ["service"])
_log = logging.getLogger("fcd.bus")


def safe_cause(error: BaseException) -> str:
    """Give what an application may be told. The text of an unforeseen error may quote values."""
    return str(error) if isinstance(error, FcdError) else "a fault in FCD; see its log"


class _CleanedOnce(Batches):
    """Cleaning few records costs as much as all their checks, so a process's services share it."""

    batch: Callable[[], pl.DataFrame]

    def plain(self, keys: set[str] | None = None, task: str = "Checking") -> Iterator[pl.DataFrame]:
        yield self.batch()


class PayloadStore:
    """A payload store has all that a service may touch: plans and payloads, but no SQL table."""

    def __init__(self, blobs: Blobs) -> None:
        self.blobs = blobs
        self.plans = Plans(blobs)
        self.payloads = Payloads(blobs)
        latest = LRUCache[Hashable, pl.DataFrame](_CLEANED_BATCHES_KEPT)
        self._cleaned = cached(latest, lambda ids, b: (b.program, ids), threading.Lock())(_cleaned)

    def program(self, envelope: Envelope) -> Program:
        return self.plans.program(envelope.plan, envelope.shape)

    def batches(self, envelope: Envelope) -> Batches:
        batches = self.as_sent(envelope, self.program(envelope))
        is_compared = envelope.messages[0].is_revision
        batches = replace(batches, rulings=self.rulings(envelope), is_compared=is_compared)
        if not (batches.program.cleaner and any(records for _, records in batches.messages)):
            return batches
        shared = _CleanedOnce(**vars(batches))
        shared.batch = partial(self._cleaned, tuple(m.id for m in envelope.messages), batches)
        return shared

    def as_sent(self, envelope: Envelope, program: Program) -> Batches:
        """Give the records without their rulings."""
        shape, messages = envelope.shape, envelope.messages

        def parts(keys: Collection[str]) -> Iterable[pl.DataFrame]:
            schema = {key: dtype for key, dtype in shape.schema.items() if key in keys}
            get = partial(self.payloads.get, schema=schema)
            if envelope.is_small:  # one message may be stored with its records' numbers
                return [pl.concat(map(get, envelope.records), how="diagonal", rechunk=True)]
            return in_parallel(get, envelope.records)

        table = Table(shape, parts, 1 if envelope.is_small else len(envelope.records))
        small = [(each.clock, each.records) for each in messages] if envelope.is_small else []
        return Batches(program, table, messages[0].clock, messages=small)

    def rulings(self, envelope: Envelope) -> pl.DataFrame:
        """Give the rulings of all its messages, under the records' numbers in the envelope."""
        offsets = accumulate((message.records for message in envelope.messages), initial=0)
        frames = [
            self.payloads.get(part, RULINGS).with_columns(pl.col(RECORD) + offset)
            for message, offset in zip(envelope.messages, offsets, strict=False)
            for part in message.rulings
        ]
        if not frames:
            return NO_RULINGS
        rulings = pl.concat(frames)
        return clashes_as_data(rulings) if envelope.format_version == 1 else rulings

    def added(self, envelope: Envelope, service: str, batch: int) -> pl.DataFrame:
        """Give a service's columns for one batch. A bundle's may be in several parts."""
        payload = envelope.added[service]
        parts = payload if envelope.is_small else [payload[batch]]
        return pl.concat(map(self.payloads.get, parts), rechunk=True)

    def keep(self, envelope: Envelope, batches: Iterable[pl.DataFrame]) -> Payload:
        """Store columns that are needed only until the message is done."""
        return self.payloads.put_all(folder_of(envelope.id, WORK), batches)


def _cleaned(_message_ids: tuple[str, ...], batches: Batches) -> pl.DataFrame:
    (batch,) = batches.plain()
    return batch


@dataclass(frozen=True)
class Service:
    name: str
    work: Callable[[Envelope], Envelope]
    engine: str = LOCAL

    def handle(self, envelopes: Sequence[Envelope]) -> list[Envelope]:
        """Return the envelopes that go on. One that fails goes to the manager, with the cause.

        An outage is raised, and the bus tries again; handling twice does no harm.
        """
        return [onward for onward in map(self._handle, bundled(envelopes)) if onward.route]

    def _handle(self, envelope: Envelope) -> Envelope:
        _MESSAGES.labels(self.name).inc(len(envelope.messages))
        try:
            with self._attempt_at(envelope), _SECONDS.labels(self.name).time():
                visited = (*envelope.visited, self.name)
                return replace(self.work(envelope), route=envelope.route[1:], visited=visited)
        except OUTAGES:
            raise
        except (Exception, pl.exceptions.PanicException) as error:
            if envelope.failure is not None:
                raise
            _log.exception("failed", extra={"service": self.name, "message_id": envelope.id})
            place = SERVICES if isinstance(error, CrashedError) else self.name
            return replace(envelope, route=(MANAGER,), failure=f"{place}: {safe_cause(error)}")

    def _attempt_at(self, envelope: Envelope) -> AbstractContextManager[None]:
        """Count the attempt. A bundle with a suspect fails, and its messages are sent singly."""
        if envelope.failure is not None:
            return nullcontext()
        return ATTEMPTS.at_batch(SERVICES, [message.id for message in envelope.messages])


def is_own_fault(error: BaseException, blobs: Blobs) -> bool:
    """Tell whether a seeming outage concerns one message, for which no other must wait."""
    if isinstance(error, PermissionError | IsADirectoryError | NotADirectoryError):
        # Plans, layouts and temporary files serve all messages.
        messages = str(blobs.root / folder_of(""))
        return str(error.filename or messages).startswith(messages) and _is_usable(blobs)
    return isinstance(error, DataError)


def _is_usable(blobs: Blobs) -> bool:
    """Try the store without writing, since one that is not mounted is known by being empty."""
    messages = blobs.root / folder_of("")
    try:
        next(iter(messages.iterdir()), None)
    except OSError:
        return False
    return not isinstance(messages, Path) or os.access(messages, os.W_OK | os.X_OK)


class Bus(Protocol):
    """A bus takes an envelope to the services of its route in order, at least once each.

    It waits out an outage of the database or the store. A bus may still lose one: the manager has
    stored it, and sends it again at its deadline.
    """

    @property
    def tasks(self) -> Sequence[PeriodicTask]:
        """List the tasks that the scheduler must run once the bus has started."""

    def start(self, services: Iterable[Service]) -> None:
        """Run these services in this process."""

    def stop(self) -> None:
        """Finish what is in hand."""

    def send(self, *envelopes: Envelope) -> None:
        """Hand each envelope to the first service of its route, without waiting."""

    def holds(self, envelope: Envelope) -> bool:
        """Tell whether the envelope may well be still under way, so that its deadline must wait."""

    def is_ready(self) -> bool:
        """Tell whether envelopes can travel now."""
