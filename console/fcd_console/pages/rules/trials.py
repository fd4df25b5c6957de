"""The feeds of a rule set, and trials on their records."""

from functools import partial

from sqlmodel import Session

from fcd.errors import NotFoundError
from fcd.rules.document import Node
from fcd_console.visit import Visit
from fcd_manager.feeds.feeds import list_feeds
from fcd_manager.feeds.tables import Feed
from fcd_manager.reports.trial import Trial, try_rules
from fcd_runtime.storage.pages import every


def own_feeds(visit: Visit, session: Session) -> list[Feed]:
    """Those whose rule sets are this organization's."""
    feeds = every(partial(list_feeds, session, visit.caller))
    return [f for f in feeds if visit.caller.may_see(f.organization) and not f.is_retired]


def feeds_to_try(visit: Visit, session: Session, rule_set: str) -> list[str]:
    """The rule set's own come first."""
    feeds = [f for f in own_feeds(visit, session) if any(map(visit.caller.may_see, f.readers))]
    return [feed.name for feed in sorted(feeds, key=lambda feed: feed.rule_set != rule_set)]


def try_on_feed(visit: Visit, rule_set: str, rules: Node) -> Trial:
    feed = visit.required("feed")
    with visit.db.read() as session:
        if feed not in feeds_to_try(visit, session, rule_set):
            raise NotFoundError(f"there is no feed '{feed}' on which you can try rules")
    return try_rules(visit.manager.logs, visit.caller, feed, rules)
