"""A rebuild makes the graph again from the log and the stitches."""

from itertools import groupby
from operator import attrgetter

import sqlalchemy as sa
from sqlmodel import Session, select

from fcd.progress import Progress, silent
from fcd_120.lineage import log
from fcd_120.lineage.accepting import EVENTS_AT_ONCE
from fcd_120.lineage.events import read_event
from fcd_120.lineage.projection import project
from fcd_120.lineage.stewardship.stitches import project_stitches
from fcd_120.lineage.tables import PROJECTED, LogHead
from fcd_runtime.storage.database import Database


def rebuild(database: Database, progress: Progress = silent) -> int:
    """Return how many events were read. Short transactions let events and messages go on."""
    with database.write() as session:
        end = log.hold_log(session)
        for table in PROJECTED:
            session.connection().execute(sa.delete(table))
        project_stitches(session)
        note_due(session)
    position = 0
    while position < end:
        with database.read() as session:
            entries = log.read_log(session, position, min(EVENTS_AT_ONCE, end - position))
        if not entries:  # the rest has expired
            break
        position, owner = entries[-1].position, attrgetter("organization")
        batches = [
            (organization, [read_event(each.event) for each in own])
            for organization, own in groupby(sorted(entries, key=owner), owner)
        ]
        with database.write(durable=False) as session:
            log.hold_log(session)
            for organization, events in batches:
                project(session, organization, events)
        progress("Rebuilding", position / end)
    with database.write() as session:
        session.connection().execute(sa.update(LogHead).values(is_rebuilding=False))
    return end


def note_due(session: Session) -> None:
    """Mark the graph as out of step with the log, which the caller holds."""
    session.connection().execute(sa.update(LogHead).values(is_rebuilding=True))


def rebuild_if_due(database: Database) -> None:
    with database.read() as session:
        is_due = is_rebuilding(session)
    if is_due:
        rebuild(database)


def is_rebuilding(session: Session) -> bool:
    """Tell whether a rebuild is under way, or was cut off. The graph is then not whole."""
    return bool(session.exec(select(LogHead.is_rebuilding)).first())
