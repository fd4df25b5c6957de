"""In a server, these jobs follow the feeds' logs."""

from functools import partial

from fcd_manager.corrections import changed_keys
from fcd_manager.delivery import deadlines
from fcd_manager.delivery.deliverer import deliver_ended
from fcd_manager.entities.golden import sending
from fcd_manager.entities.updating import follower as entity_follower
from fcd_manager.feeds import log
from fcd_manager.feeds.log import Follower
from fcd_manager.history import lineage
from fcd_manager.history.recording.recorder import record_delivered
from fcd_manager.manager import Manager
from fcd_manager.quarantine import ruling_ends
from fcd_runtime.bus.service import Bus
from fcd_runtime.runner import FollowerJob
from fcd_runtime.storage.database import Database

# A feed whose snapshot is being compared takes one, and must not keep the others waiting.
_DELIVERING_THREADS = 32


def jobs_of(manager: Manager, bus: Bus) -> list[FollowerJob]:
    """List the jobs for the runner. In the mesh, the front door adds its own."""
    jobs = [
        deadlines.job(manager.logs, bus),
        FollowerJob(
            Follower.DELIVERY,
            log.with_ended_entry(Follower.DELIVERY),
            partial(deliver_ended, manager.logs),
            _DELIVERING_THREADS,
        ),
        FollowerJob(
            Follower.HISTORY,
            log.behind_delivery(Follower.HISTORY),
            partial(record_delivered, manager.database, manager.store),
            can_wait=True,
        ),
        lineage.job(manager.database, manager.store, manager.lineage),
        ruling_ends.job(manager.logs),
        changed_keys.job(manager.logs),
        entity_follower.job(manager.database, manager.store),
        sending.job(manager.intake),
    ]
    if not manager.logs.announces:
        due = log.behind_delivery(Follower.ANNOUNCEMENTS)
        jobs.append(
            FollowerJob(
                Follower.ANNOUNCEMENTS, due, partial(_skip, manager.database), can_wait=True
            )
        )
    return jobs


def _skip(database: Database, feed: str) -> None:
    """Pass over what is delivered without Kafka, so that a later mesh does not announce it."""
    with database.write(durable=False) as session:
        span = log.delivered_ahead_of(session, feed, Follower.ANNOUNCEMENTS)
        log.advance(session, Follower.ANNOUNCEMENTS, span)
