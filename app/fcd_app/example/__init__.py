"""`fcd serve --example` plays a month of invented traffic, which takes the way of any other."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import polars as pl

from fcd.progress import Progress, silent
from fcd.readers.source import Source
from fcd_120.lineage.accepting import record_events
from fcd_app import lineage
from fcd_app.example import pipelines, records
from fcd_app.example.setup import FEEDS, STEWARD, register, set_up
from fcd_app.installation import blob_folder, manager_of, open_database
from fcd_app.server import workers_of
from fcd_app.settings import Settings
from fcd_manager.delivery import inbox
from fcd_manager.delivery.deliverer import catch_up
from fcd_manager.feeds.feeds import NewFeed
from fcd_manager.history.tables import Cause
from fcd_manager.manager import Manager
from fcd_manager.publish import submit
from fcd_manager.quarantine.decisions import Decision, Fix, Matching, Waiver, decide
from fcd_manager.results import service
from fcd_manager.submissions.submission import Submission
from fcd_runtime.bus.embedded import EmbeddedBus
from fcd_runtime.callers import Caller
from fcd_runtime.storage.blobs import Blobs
from fcd_runtime.storage.columns import clock_set_back

_RULES_LEFT_OUT = {9: 1, 18: 0}
"""From each of these days on, the suppliers' rule file lacks so many of its last rules."""
_DECISIONS: dict[int, tuple[str, Cause, Decision]] = {
    5: (
        "suppliers",
        Cause.FIXED,
        Fix(all=Matching(where={"WAERS": "EURO"}), values={"WAERS": "EUR"}, reason="ISO 4217"),
    ),
    13: (
        "suppliers",
        Cause.WAIVED,
        Waiver(all=Matching(term="ZTERM"), until="10d", reason="Until the contracts are renewed"),
    ),
    16: (
        "products",
        Cause.FIXED,
        Fix(all=Matching(where={"unit": "pieces"}), values={"unit": "piece"}, reason="Plural"),
    ),
    20: ("customers", Cause.DISCARDED, Decision(all=Matching(), reason="Sales sends them again")),
}


@contextmanager
def example_settings(settings: Settings) -> Iterator[Settings]:
    """Give the settings of a temporary installation, which is removed afterwards."""
    os.environ["OPENLINEAGE_DISABLED"] = "true"  # no real backend is to hear of it
    with tempfile.TemporaryDirectory(prefix="fcd-example-") as folder:
        yield Settings.model_construct(home=Path(folder), log_level=settings.log_level)


def live_through_a_month(settings: Settings, progress: Progress = silent) -> None:
    bus = EmbeddedBus(Blobs(blob_folder(settings)))
    with open_database(settings, create=True) as database:
        manager = manager_of(settings, database, bus)
        bus.start([*workers_of(manager.store, settings), service.service(manager.logs)])
        try:
            with clock_set_back(timedelta(days=records.DAYS)):
                set_up(manager, settings.irdi_prefix)
            for day in range(records.DAYS):
                progress("Sending a month of traffic", day / records.DAYS)
                with clock_set_back(timedelta(days=records.DAYS - 1 - day, minutes=5)):
                    _live_through(manager, bus, day)
        finally:
            bus.stop()


def _live_through(manager: Manager, bus: EmbeddedBus, day: int) -> None:
    if day in _RULES_LEFT_OUT:
        register(manager, "suppliers", _RULES_LEFT_OUT[day])
    sent = {feed.name: getattr(records, feed.name)(day) for feed in FEEDS}
    suppliers = len(sent["suppliers"])
    _tell(manager, pipelines.EXPORT.events(suppliers))
    for feed in FEEDS:
        _publish(manager, feed, sent[feed.name])
    _deliver(manager, bus, day)
    is_bad_day = day == records.BAD_DAY_OF_PRODUCTS
    _tell(
        manager,
        pipelines.DIMENSION.events(suppliers)
        + pipelines.SPEND.events(suppliers)
        + pipelines.LABELS.events(len(sent["products"]), fails=is_bad_day),
    )
    if day in _DECISIONS:
        theirs = replace(manager.logs, database=manager.database.used_by(STEWARD))
        decide(theirs, STEWARD, *_DECISIONS[day])
        _deliver(manager, bus, day)
    lineage.catch_up(manager)


def _publish(manager: Manager, feed: NewFeed, rows: list[records.Record]) -> None:
    name = pipelines.SUPPLIERS_FILE if feed.name == "suppliers" else f"{feed.name}.csv"
    source = Source(name, pl.DataFrame(rows).write_csv().encode())
    submit.submit(
        manager.intake, _application(feed.source), Submission(source, to=feed.destination)
    )


def _tell(manager: Manager, events: list[dict[str, Any]]) -> None:
    record_events(manager.database, STEWARD.owner(), events)


def _deliver(manager: Manager, bus: EmbeddedBus, day: int) -> None:
    while not bus.is_idle():
        time.sleep(0.002)
    for feed in FEEDS:
        catch_up(manager.logs, feed.name)
        _receive(manager, feed, day)


def _receive(manager: Manager, feed: NewFeed, day: int) -> None:
    receiver = _application(feed.destination)
    while item := inbox.lease_next(
        manager.database, manager.store, receiver, manager.lease_seconds
    ):
        if (feed.name, day) == ("products", records.BAD_DAY_OF_PRODUCTS):
            inbox.reject(manager.logs, receiver, item.id, "Too many barcodes cannot be scanned")
        else:
            inbox.acknowledge(manager.logs, receiver, item.id)


def _application(name: str) -> Caller:
    return Caller(name, STEWARD.organization)
