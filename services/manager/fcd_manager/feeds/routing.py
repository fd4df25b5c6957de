"""A message takes a steward's feed between its two applications, or else a plain one."""

from dataclasses import dataclass

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from fcd.errors import FcdError, ForbiddenError, NotFoundError, suggest
from fcd_dictionary.terms.lexicons import VocabularyChoice
from fcd_manager.access.applications import visible_applications
from fcd_manager.access.tables import Application
from fcd_manager.feeds.tables import Feed, FeedLog
from fcd_runtime.callers import SET_PREFIX, Caller
from fcd_runtime.storage.database import insert_if_absent

_ENDS = select(Application).where(col(Application.name).in_(bindparam("names", expanding=True)))
_FEEDS = select(Feed).where(
    Feed.source == bindparam("source"), Feed.destination == bindparam("destination")
)


@dataclass(frozen=True)
class Route:
    """A route is a feed together with the two applications at its ends."""

    feed: Feed
    source: Application
    destination: Application
    is_new: bool = False
    """A new plain feed is stored only together with its first message."""

    @property
    def sender(self) -> VocabularyChoice | None:
        vocabulary = self.feed.source_vocabulary or self.source.vocabulary
        return VocabularyChoice(vocabulary, self.source.language) if vocabulary else None

    @property
    def receiver(self) -> VocabularyChoice | None:
        vocabulary = self.feed.destination_vocabulary or self.destination.vocabulary
        return VocabularyChoice(vocabulary, self.destination.language) if vocabulary else None

    @property
    def vocabularies(self) -> tuple[str, ...]:
        return tuple(each.vocabulary for each in (self.sender, self.receiver) if each)

    def store(self, session: Session) -> None:
        if self.is_new:
            insert_if_absent(session, self.feed)


def find_route(
    session: Session, caller: Caller, source: str, destination: str, feed_name: str | None
) -> Route:
    """Find the open feed between two applications, of which the caller is one."""
    other = destination if caller.name == source else source
    found = session.exec(_ENDS, params={"names": [source, destination]})
    ends = {application.name: application for application in found}
    if other not in ends or other.startswith(SET_PREFIX):
        raise _unknown(session, caller, other)
    if source.startswith(SET_PREFIX) and caller.kind != "system":
        raise ForbiddenError("a golden feed takes no messages but those of its entity set")
    owners = ends[source].organization, ends[destination].organization
    between = session.exec(_FEEDS, params={"source": source, "destination": destination})
    feeds = [feed for feed in between if feed.organizations == owners]
    usable = [feed for feed in feeds if feed.is_open]
    if not usable and owners[0] != owners[1]:
        for feed in (each for each in feeds if not each.is_retired):
            if session.get(FeedLog, feed.name):  # it has carried messages, so this tells no secret
                raise NotFoundError(f"the feed '{feed.name}' has changed, and awaits agreement")
        raise _unknown(session, caller, other)
    is_new = not feeds and feed_name is None
    if is_new:
        feed = _plain_feed(source, destination, owners[0])
    else:
        feed = _chosen(usable, feed_name, f"from '{source}' to '{destination}'")
    return Route(feed, ends[source], ends[destination], is_new)


def route_of_feed(session: Session, feed: Feed) -> Route:
    source, destination = (session.get(Application, end) for end in (feed.source, feed.destination))
    if source is None or destination is None:
        raise NotFoundError(f"the feed '{feed.name}' has carried nothing yet")
    return Route(feed, source, destination)


def _chosen(feeds: list[Feed], name: str | None, way: str) -> Feed:
    by_name = {feed.name: feed for feed in feeds}
    if name is not None and name not in by_name:
        raise NotFoundError(f"there is no feed '{name}' {way}{suggest(name, by_name)}")
    if not feeds:
        raise ForbiddenError(f"a steward has closed the feed {way}")
    if name is None and len(feeds) > 1:
        raise FcdError(f"there are several feeds {way}; name one of {', '.join(sorted(by_name))}")
    return by_name[name] if name else feeds[0]


def _plain_feed(source: str, destination: str, organization: str) -> Feed:
    return Feed(
        name=f"{source}~{destination}",  # no steward's feed can have this name
        organization=organization,
        source=source,
        source_organization=organization,
        destination=destination,
        destination_organization=organization,
        is_agreed=True,
        is_automatic=True,
    )


def _unknown(session: Session, caller: Caller, name: str) -> NotFoundError:
    """Word the error alike whether the application is another organization's or nobody's."""
    own = [each.name for each in session.exec(visible_applications(caller))]
    cause = f"there is no application '{name}' in your organization or on an agreed feed"
    return NotFoundError(cause + suggest(name, own))
