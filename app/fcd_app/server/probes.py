"""Probes find out what a process cannot use just now, for `/healthz` and `/metrics`."""

import logging
import math
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from fcd.parallel import join_all
from fcd_runtime.outages import OUTAGES, is_work_stuck, log_outage
from fcd_runtime.storage.blobs import Blobs, try_writing_in
from fcd_runtime.storage.database import Database

IsReady = Callable[[], bool]

_SECONDS_AN_ANSWER_HOLDS, _SECONDS_TO_ANSWER = 1, 4

_log = logging.getLogger("fcd.server")


class _Probe:
    """A probe asks in a thread, since a mount or a database that is away may never answer."""

    def __init__(self, is_ready: IsReady) -> None:
        self._is_ready, self._answer, self._answered_at = is_ready, False, -math.inf
        self._lock, self._thread = threading.Lock(), threading.Thread()

    def begin(self) -> threading.Thread:
        with self._lock:
            is_old = time.monotonic() > self._answered_at + _SECONDS_AN_ANSWER_HOLDS
            if is_old and not self._thread.is_alive():
                self._thread = threading.Thread(target=self._ask, name="fcd-probe", daemon=True)
                self._thread.start()
            return self._thread

    def is_out(self, asked_at: float) -> bool:
        return not self._answer or self._answered_at < asked_at - _SECONDS_AN_ANSWER_HOLDS

    def _ask(self) -> None:
        try:
            self._answer = self._is_ready()
        except OUTAGES as error:
            self._answer = False
            log_outage(_log, error)
        self._answered_at = time.monotonic()


class Probes(Collector):
    def __init__(self, parts: Sequence[IsReady], blobs: Blobs, database: Database | None) -> None:
        """The `parts` tell whether the bus and its consumers are well."""
        trials: dict[str, Callable[[], None]] = {"blobs": blobs.try_writing}
        if database:
            trials |= {"database": partial(_try_database, database), "temporary": _try_temporary}
        asking: Mapping[str, IsReady] = {
            **{name: partial(_succeeds, trial) for name, trial in trials.items()},
            "bus": lambda: all(is_ready() for is_ready in parts),
            "work": lambda: not is_work_stuck(),
        }
        self._probes = {name: _Probe(is_ready) for name, is_ready in asking.items()}

    def out(self) -> list[str]:
        """Name the parts that fail, or give no answer within some seconds."""
        asked_at = time.monotonic()
        join_all([probe.begin() for probe in self._probes.values()], _SECONDS_TO_ANSWER)
        return [name for name, probe in self._probes.items() if probe.is_out(asked_at)]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauge = GaugeMetricFamily("fcd_unavailable", "1 while a part is out.", labels=["part"])
        out = self.out()
        for name in self._probes:
            gauge.add_metric([name], name in out)
        yield gauge


def _succeeds(trial: Callable[[], None]) -> bool:
    trial()
    return True


def _try_database(database: Database) -> None:
    """Raise if it cannot be written. SQLite's lock may be held for long, so its folder is tried."""
    with database.read() as session:
        if database.is_sqlite:
            session.connection().exec_driver_sql("SELECT 1 FROM installation")
            try_writing_in(Path(database.engine.url.database or "").parent)
        else:
            session.connection().exec_driver_sql("UPDATE installation SET id = id WHERE 1 = 0")


def _try_temporary() -> None:
    try_writing_in(Path(tempfile.gettempdir()))
