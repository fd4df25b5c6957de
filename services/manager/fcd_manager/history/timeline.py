"""A record's explanation for pages, in which a sensitive key goes by its handle."""

from dataclasses import dataclass
from datetime import datetime

from fcd.access import Caller
from fcd.errors import NotFoundError
from fcd.scoring.findings import MASK
from fcd_manager.context import Context
from fcd_manager.delivery.catching_up import caught_up_feed
from fcd_manager.history import ledger
from fcd_manager.history.explain import explain
from fcd_manager.history.explanations import Explanation
from fcd_manager.history.handles import Handles
from fcd_manager.history.secrecy import Secrecy
from fcd_manager.history.versions import versions_of


@dataclass(frozen=True)
class Timeline:
    told: Explanation
    """Its keys are not masked."""
    handle: str
    is_masked: bool
    copies: list[tuple[str, str]]
    """The title and the handle of each."""

    @property
    def title(self) -> str:
        return MASK if self.is_masked else self.told.key


def timeline_of_key(
    context: Context, caller: Caller, feed_name: str, key: str, at: datetime | None = None
) -> Timeline:
    told = explain(context, caller, feed_name, key, at=at)
    feed = caught_up_feed(context, caller, feed_name)
    with context.database.snapshot() as session:
        heads = versions_of(context, session, feed, ledger.heads(session, feed.name, [told.key]))
        is_masked = any(head.has_sensitive_key for head in heads)
        is_masked = is_masked or Secrecy.of_feed(context, session, feed).covers_key
        own, *others = Handles(session, feed.name).of([told.key, *told.copies])
    titles = (MASK if is_masked else copy for copy in told.copies)
    return Timeline(told, own, is_masked, list(zip(titles, others, strict=True)))


def timeline_of_handle(
    context: Context, caller: Caller, feed_name: str, handle: str, at: datetime | None = None
) -> Timeline:
    feed = caught_up_feed(context, caller, feed_name)
    with context.database.read() as session:
        key = Handles(session, feed.name).keys_of([handle]).get(handle)
    if key is None:
        raise NotFoundError(f"the feed '{feed.name}' has no such record; it may have been erased")
    try:
        return timeline_of_key(context, caller, feed.name, key, at)
    except NotFoundError as error:
        raise NotFoundError(str(error).replace(f"'{key}'", "this record")) from error
