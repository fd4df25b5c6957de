"""A manager does these periodic tasks unasked. Several managers may do one at the same time."""

from functools import partial

from fcd_manager.alerts import alerts, webhooks
from fcd_manager.connectors.drop_folders.service import DropFolders
from fcd_manager.entities.golden.sending import prune_changes
from fcd_manager.manager import Manager
from fcd_manager.quarantine.ruling_ends import end_due_waivers
from fcd_manager.requests.requests import expire_requests
from fcd_manager.retention.expiry import expire, feeds_with_retention, merge_buckets
from fcd_manager.retention.redaction import forget_acknowledged
from fcd_manager.retention.references import sweep
from fcd_runtime.periodic_tasks import PeriodicTask


def tasks_of(manager: Manager) -> list[PeriodicTask]:
    database, store, logs = manager.database, manager.store, manager.logs
    post_webhooks = partial(webhooks.post_due, database, manager.webhook_networks)
    return [
        PeriodicTask("requests", 0.25, partial(expire_requests, logs)),
        PeriodicTask("erased keys", 1, partial(forget_acknowledged, database, store)),
        PeriodicTask("checkpoints", 1, database.checkpoint),
        PeriodicTask("drop folders", 1, DropFolders(manager.intake, manager.drop_seconds).look),
        PeriodicTask("waivers", 1, partial(end_due_waivers, logs)),
        PeriodicTask("schedules", 2, partial(alerts.notice_silence, database)),
        PeriodicTask("alerts", 1, partial(alerts.announce, database)),
        PeriodicTask("webhooks", 1, post_webhooks, is_counted=False),
        PeriodicTask("payloads", 30, partial(_expire, manager, with_history=False)),
        PeriodicTask("old history", 3600, partial(_expire, manager, with_history=True)),
        PeriodicTask("entity changes", 60, partial(prune_changes, database)),
        PeriodicTask("pages", 600, partial(merge_buckets, database)),
        PeriodicTask("orphans", 6 * 3600, partial(sweep, database, store.blobs)),
    ]


def _expire(manager: Manager, *, with_history: bool) -> None:
    """Give each feed a round of its own, so that one which fails does not stop the others."""
    with manager.database.read() as session:
        feeds = feeds_with_retention(session)
    for feed in feeds:
        work = partial(expire, manager.logs, manager.lineage, feed, with_history=with_history)
        PeriodicTask("retention", 0, work).run_round()
