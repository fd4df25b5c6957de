"""FCD.120's work in the background is wired here to the manager's queue, alerts and senders."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime, timedelta
from functools import partial

from sqlmodel import Session, func, select

from fcd.values.written_times import duration_of
from fcd_120.exchanges import retention, to_graph
from fcd_120.exchanges.backends.configuration import may_be_configured
from fcd_120.exchanges.backends.sending import BackendSender
from fcd_120.exchanges.expectations.jobs import Breach
from fcd_120.exchanges.expectations.watch import watch
from fcd_120.exchanges.tables import Backend, Deliveries
from fcd_120.lineage.rebuilding import rebuild_if_due
from fcd_120.lineage.retention import expire_runs
from fcd_app.settings import Settings
from fcd_manager.alerts.tables import Alert
from fcd_manager.history.lineage import DELIVERIES, hand_over
from fcd_manager.manager import Manager
from fcd_manager.retention.damage import around_damage
from fcd_manager.retention.expiry import feeds_with_retention
from fcd_manager.retention.headers import forget_headers
from fcd_manager.retention.references import remove_unused_layouts
from fcd_runtime.periodic_tasks import PeriodicTask
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database, insert_if_absent

SECONDS_OF_A_COMMAND = 2
"""After a burst, a command enters only that much of the past. The graph is still current."""


def catch_up(manager: Manager, seconds: float = math.inf) -> None:
    """Enter the exchanges into the graph, and raise the jobs' alerts. Nothing is sent."""
    hand_over(manager.database, manager.store, manager.lineage)
    to_graph.enter(manager.database, seconds)
    _watch_jobs(manager)


def deliveries(manager: Manager) -> Deliveries:
    hand_over(manager.database, manager.store, manager.lineage)
    to_graph.enter(manager.database, 0)
    return DELIVERIES


def expire(
    settings: Settings, manager: Manager, *, by_whole_days: bool = False
) -> tuple[dict[str, int], int]:
    """Let lineage expire with each feed's history, and layouts with their last result.

    The graph is then made anew, so a server goes `by_whole_days`. Returns how many exchanges of
    each feed are gone, and how many runs of other systems.
    """

    def start_of(retention: str) -> datetime:
        kept, today = duration_of(retention), now()
        if by_whole_days and kept >= timedelta(days=1):
            today = today.replace(hour=0, minute=0, second=0, microsecond=0)
        return today - kept

    database, counts, runs = manager.database, {}, 0
    with database.read() as session:
        feeds = feeds_with_retention(session)
        sent = session.exec(select(func.min(Backend.position))).one()
    for feed in feeds:
        if feed.keep_history:
            forget = partial(forget_headers, around_damage(manager.store)[0])
            before = start_of(feed.keep_history)
            counts[feed.name] = retention.expire(database, feed.name, before, forget)
    if settings.keep_lineage:
        before, own = start_of(settings.keep_lineage), settings.lineage_namespace
        runs = expire_runs(database, before, own, sent if settings.lineage_forward else None)
    if feeds or settings.keep_lineage:
        rebuild_if_due(database)
    if feeds:
        remove_unused_layouts(database, manager.store.blobs)
    return counts, runs


def senders_of(settings: Settings, database: Database) -> dict[str, BackendSender]:
    """Make a sender for each configured backend, under its name."""
    if not may_be_configured():
        return {}
    from fcd_120.exchanges.backends.transports import configured_clients

    return {
        outlet.name: BackendSender(database, outlet, forwards=settings.lineage_forward)
        for outlet in configured_clients()
    }


def tasks_of(settings: Settings, manager: Manager) -> list[PeriodicTask]:
    # The graph and the expectations cost something for each message. No delivery waits for them.
    database, bursts = manager.database, manager.logs.runner.bursts
    return [
        PeriodicTask("graph", 2, partial(to_graph.keep_up, database), gives_way_to=bursts),
        PeriodicTask("expectations", 2, partial(_watch_jobs, manager), gives_way_to=bursts),
        PeriodicTask("old lineage", 3600, partial(expire, settings, manager, by_whole_days=True)),
        *(
            PeriodicTask(f"backend {name}", 1, sender.send, is_counted=False)
            for name, sender in senders_of(settings, database).items()
        ),
    ]


def open_topics(manager: Manager, running: ExitStack) -> list[Callable[[], bool]]:
    """Consume the lineage topics of a mesh. Return what tells whether the consumer is well."""
    if manager.cluster is None:
        return []
    from fcd_120.exchanges.topics import consuming
    from fcd_manager.connectors.front_door.applications import organizations_by_user

    senders = partial(organizations_by_user, manager.database)
    worker = running.enter_context(consuming(manager.database, manager.cluster, senders))
    return [worker.is_ready]


def _watch_jobs(manager: Manager) -> None:
    watch(manager.database, manager.lineage.namespace, _raise_alert)


def _raise_alert(session: Session, breach: Breach) -> None:
    insert_if_absent(session, Alert(**breach._asdict()))
