"""What a manager does unasked. Any number of managers may do the same chore at once."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial

from polars.exceptions import PanicException

from fcd.parallel import join_all
from fcd_manager.alerts import alerts, webhooks
from fcd_manager.connectors.drop_folders.service import DropFolders
from fcd_manager.manager import Manager
from fcd_manager.quarantine.ruling_ends import end_due_waivers
from fcd_manager.requests.requests import expire_requests
from fcd_manager.retention.expiry import expire, feeds_with_retention, merge_buckets
from fcd_manager.retention.redaction import forget_acknowledged
from fcd_manager.retention.references import sweep
from fcd_runtime.attempts import ATTEMPTS
from fcd_runtime.outages import OUTAGES, note_outage, note_success

Chore = tuple[float, Callable[[], object]]
"""The seconds between its rounds, and one round."""

# These follow a queue in the database, at a cost for each message. No delivery waits for them.
_GIVE_WAY_TO_BURSTS = ("graph", "expectations")
# These may wait for other servers at any time, so no suspect could run alone.
_UNCOUNTED = ("webhooks", "backend")
_SECONDS_TO_STOP = 30
_SECONDS_AFTER_A_FAULT = 5

_log = logging.getLogger("fcd.manager")


class Chores:
    """Each has its own thread, so that a slow webhook delays no other."""

    def __init__(self, manager: Manager, others: Mapping[str, Chore]) -> None:
        database, self._manager = manager.database, manager
        self._stopping = threading.Event()
        every: dict[str, Chore] = {
            "requests": (0.25, partial(expire_requests, manager.logs)),
            "erased keys": (1, partial(forget_acknowledged, manager.database, manager.store)),
            "checkpoints": (1, database.checkpoint),
            "drop folders": (1, DropFolders(manager.intake, manager.drop_seconds).look),
            "waivers": (1, partial(end_due_waivers, manager.logs)),
            "schedules": (2, partial(alerts.notice_silence, database)),
            "alerts": (1, partial(alerts.announce, database)),
            "webhooks": (1, partial(webhooks.post_due, database, manager.webhook_networks)),
            "payloads": (30, partial(self._expire, with_history=False)),
            "old history": (3600, partial(self._expire, with_history=True)),
            "pages": (600, partial(merge_buckets, manager.database)),
            "orphans": (6 * 3600, partial(sweep, database, manager.store.blobs)),
            **others,
        }
        self._threads = [
            threading.Thread(target=self._repeat, args=[name, *how], name="fcd-chore", daemon=True)
            for name, how in every.items()
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        join_all(self._threads, _SECONDS_TO_STOP)

    def _repeat(self, name: str, seconds: float, chore: Callable[[], object]) -> None:
        while not self._stopping.is_set():
            self._attempt(name, chore)
            self._stopping.wait(seconds)
            if name in _GIVE_WAY_TO_BURSTS:
                self._manager.logs.runner.bursts.wait_for_calm(self._stopping)

    def _attempt(self, name: str, chore: Callable[[], object]) -> None:
        try:
            with nullcontext() if name.startswith(_UNCOUNTED) else ATTEMPTS.at("chore", [name]):
                chore()
            note_success("chores", name)
        except OUTAGES as error:
            note_outage(error, "chores", name)
            self._stopping.wait(_SECONDS_AFTER_A_FAULT)
        except (Exception, PanicException):
            _log.exception("fault", extra={"chore": name})
            self._stopping.wait(_SECONDS_AFTER_A_FAULT)

    def _expire(self, *, with_history: bool) -> None:
        with self._manager.database.read() as session:
            feeds = feeds_with_retention(session)
        for feed in feeds:
            self._attempt(
                "retention",
                partial(
                    expire,
                    self._manager.logs,
                    self._manager.lineage,
                    feed,
                    with_history=with_history,
                ),
            )
