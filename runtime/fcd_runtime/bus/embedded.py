"""The embedded bus works in one process. It keeps nothing: the manager resends after a restart."""

import logging
import queue
import threading
from collections import Counter
from collections.abc import Iterable, Sequence

from fcd.option_values import SPARK
from fcd_runtime.bus.bundles import bundled
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.bus.lanes import LARGE, SMALL, engine_at, lane_of
from fcd_runtime.bus.service import Service, is_own_fault
from fcd_runtime.outages import OUTAGES, Retrier
from fcd_runtime.periodic_tasks import PeriodicTask
from fcd_runtime.storage.blobs import Blobs

_TAKEN_AT_ONCE = 1000

_log = logging.getLogger("fcd.bus")


class EmbeddedBus:
    """The bus has a lane each for small messages, large ones and Spark's. Each keeps its order."""

    tasks: Sequence[PeriodicTask] = ()

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._services: dict[tuple[str, str], Service] = {}
        self._lanes = {name: queue.SimpleQueue[Envelope | None]() for name in (SMALL, LARGE, SPARK)}
        self._under_way: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._retriers = [Retrier("bus", self._stopping) for _ in self._lanes]
        self._threads = [
            threading.Thread(target=self._run, args=own, name="fcd-bus", daemon=True)
            for own in zip(self._lanes.values(), self._retriers, strict=True)
        ]

    def start(self, services: Iterable[Service]) -> None:
        self._services = {(service.name, service.engine): service for service in services}
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Finish the messages in hand. Those that wait are stored, and resume at the next start."""
        self._stopping.set()
        for lane in self._lanes.values():
            lane.put(None)
        for thread in self._threads:
            thread.join()

    def send(self, *envelopes: Envelope) -> None:
        with self._lock:
            self._under_way.update(_ids(envelopes))
        for envelope in envelopes:
            self._lanes[SPARK if envelope.engine == SPARK else lane_of(envelope)].put(envelope)

    def holds(self, envelope: Envelope) -> bool:
        return envelope.id in self._under_way

    def is_idle(self) -> bool:
        with self._lock:
            return not self._under_way

    def is_ready(self) -> bool:
        is_stuck = any(retrier.is_stuck for retrier in self._retriers)
        return not is_stuck and all(thread.is_alive() for thread in self._threads)

    def _run(self, lane: queue.SimpleQueue[Envelope | None], retrier: Retrier) -> None:
        while not self._stopping.is_set():
            waiting = [lane.get()]
            while len(waiting) < _TAKEN_AT_ONCE and not lane.empty():
                waiting.append(lane.get())
            for envelope in bundled(filter(None, waiting)):
                if not self._stopping.is_set():
                    self._carry(envelope, retrier)

    def _carry(self, envelope: Envelope, retrier: Retrier) -> None:
        """Take the envelope along its route. In an outage it waits, and its lane with it."""
        travelling = [envelope]

        def go_on() -> None:
            nonlocal travelling
            try:
                while travelling:
                    name = travelling[0].route[0]
                    travelling = self._services[name, engine_at(name, envelope)].handle(travelling)
            except Exception as error:
                if isinstance(error, OUTAGES) and not is_own_fault(error, self._blobs):
                    raise
                _log.exception("dropped until its deadline", extra={"message_id": envelope.id})

        retrier.finish(go_on)
        with self._lock:
            self._under_way -= Counter(_ids([envelope]))


def _ids(envelopes: Iterable[Envelope]) -> list[str]:
    return [message.id for envelope in envelopes for message in envelope.messages]
