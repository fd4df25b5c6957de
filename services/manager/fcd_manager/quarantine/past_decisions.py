"""Lists a feed's decisions, each of which can be undone as a whole."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel
from sqlmodel import case, col, func, select

from fcd.access import Caller
from fcd_manager.delivery.catching_up import caught_up_feed
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.history.tables import IN_FORCE, Ruling
from fcd_runtime.storage.columns import moment_at
from fcd_runtime.storage.pages import Page, Paging


class DecisionView(BaseModel):
    id: str
    made_at: datetime
    author: str
    reason: str | None
    rulings: list[str]
    """Such as `fix country` or `waiver vat.pattern`."""
    records: int
    in_force: int
    """It still holds for so many of them."""


def list_decisions(
    logs: FeedLogs, caller: Caller, feed_name: str, paging: Paging
) -> Page[DecisionView]:
    """The newest come first."""
    feed, decision = caught_up_feed(logs, caller, feed_name), col(Ruling.decision)
    own = (col(Ruling.feed) == feed.name, decision.is_not(None))
    with logs.database.snapshot() as session:

        def ids_after(last: Sequence[str] | None) -> Iterable[tuple[str | None]]:
            ids = select(decision).where(*own, *([decision < last[0]] if last else []))
            newest = ids.distinct().order_by(decision.desc()).limit(paging.limit + 1)
            return ((each,) for each in session.exec(newest).all())

        page = paging.of_walk([str], ids_after)
        theirs = (*own, decision.in_([each for (each,) in page.items]))
        holding = case((col(Ruling.ended_at) == IN_FORCE, Ruling.key))
        facts = [func.min(each) for each in (Ruling.made_at, Ruling.author, Ruling.reason)]
        counts = [func.count(each.distinct()) for each in (col(Ruling.key), holding)]
        summed = sa.select(decision, *facts, *counts).where(*theirs).group_by(decision)
        rulings = defaultdict(list)
        kinds = select(decision, Ruling.kind, Ruling.name).where(*theirs).distinct()
        for own_id, kind, name in sorted(session.exec(kinds)):
            rulings[own_id].append(f"{kind} {name}".strip())
        views = [
            DecisionView(
                id=own_id,
                made_at=moment_at(at),
                author=author,
                reason=reason,
                rulings=rulings[own_id],
                records=records,
                in_force=in_force,
            )
            for own_id, at, author, reason, records, in_force in session.execute(
                summed.order_by(decision.desc())
            )
        ]
    return Page[DecisionView](items=views, next=page.next)
