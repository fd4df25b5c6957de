"""A feed is in a set while every organization at its ends agrees, or owns the set."""

from pydantic import BaseModel
from sqlmodel import Session, col, select

from fcd.errors import ConflictError, FcdError, ForbiddenError, NotFoundError
from fcd.names import checked_name, checked_title
from fcd_dictionary.rule_sets.rule_sets import rules_document
from fcd_manager.access.tables import Application
from fcd_manager.entities.storage import stored_sets
from fcd_manager.entities.tables import EntitySet, Member
from fcd_manager.feeds.feeds import find_feed, visible_feeds
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.storage import watchers
from fcd_runtime.callers import Caller


class MemberView(BaseModel):
    entity_set: str
    organization: str
    """The set is this organization's."""
    feed: str
    is_agreed: bool
    awaited: list[str]

    @classmethod
    def of(cls, session: Session, member: Member) -> "MemberView":
        owner = session.get_one(EntitySet, member.entity_set).organization
        return cls(**member.model_dump(), organization=owner)


def add_member(
    session: Session, caller: Caller, name: str, feed_name: str, organization: str | None = None
) -> MemberView:
    """Add a feed with the records that it holds. Name the `organization` of one you cannot see."""
    given = stored_sets.find_set(session, caller, name).given
    if session.get(Member, (name, feed_name)):
        raise ConflictError(f"the feed '{feed_name}' is in the set '{name}' already")
    member = Member(entity_set=name, feed=feed_name)
    if organization and not caller.may_see(organization):
        checked_name(feed_name, "a feed")
        member.awaited = [checked_title(organization, "an organization")]
    else:
        _settle(session, caller, given, member, find_feed(session, caller, feed_name))
    session.add(member)
    return MemberView.of(session, member)


def remove_member(session: Session, caller: Caller, name: str, feed_name: str) -> None:
    """Take a feed out, with its records and the decisions on them."""
    stored_sets.find_set(session, caller, name)
    if (member := session.get(Member, (name, feed_name))) is None:
        raise NotFoundError(f"the feed '{feed_name}' is not in the set '{name}'")
    _leave(session, member)
    session.delete(member)


def memberships(session: Session, caller: Caller, feed_name: str | None = None) -> list[MemberView]:
    """List the sets that have or want the caller's feeds, or one of them."""
    feeds = visible_feeds(caller).with_only_columns(col(Feed.name))
    wanted = [find_feed(session, caller, feed_name).name] if feed_name else feeds
    own = select(Member).where(col(Member.feed).in_(wanted))
    found = session.exec(own.order_by(col(Member.feed), col(Member.entity_set))).all()
    return [MemberView.of(session, member) for member in found]


def agree(session: Session, caller: Caller, name: str, feed_name: str) -> MemberView:
    """Let the people of the set's organization see and match what the feed passes."""
    given, member, feed = _asked_of(session, caller, name, feed_name)
    if not member.is_agreed:
        _settle(session, caller, given, member, feed)
    return MemberView.of(session, member)


def withdraw(session: Session, caller: Caller, name: str, feed_name: str) -> MemberView:
    """Take an agreement back. From then on nobody sees the feed's records in the set."""
    given, member, feed = _asked_of(session, caller, name, feed_name)
    others = set(feed.organizations) - {given.organization}
    member.agreed = [each for each in member.agreed if not caller.may_see(each)]
    member.awaited = sorted(others - set(member.agreed))
    _leave(session, member)
    member.is_agreed = False
    return MemberView.of(session, member)


def _asked_of(
    session: Session, caller: Caller, name: str, feed_name: str
) -> tuple[EntitySet, Member, Feed]:
    feed = find_feed(session, caller, feed_name)
    locked = select(Member).filter_by(entity_set=name, feed=feed_name).with_for_update()
    if (member := session.exec(locked).first()) is None:
        raise NotFoundError(f"no entity set '{name}' has asked for the feed '{feed_name}'")
    given = session.get_one(EntitySet, name)
    if not any(map(caller.may_see, set(feed.organizations) - {given.organization})):
        cause = f"only another organization than the set's agrees to the feed '{feed_name}'"
        raise ForbiddenError(f"{cause}, or withdraws")
    return given, member, feed


def _settle(session: Session, caller: Caller, given: EntitySet, member: Member, feed: Feed) -> None:
    """Note the caller's agreement, and let the feed in if no other is awaited."""
    if feed.is_golden:
        raise FcdError(f"'{feed.name}' is a golden feed, which can be in no set")
    if not (feed.rule_set and rules_document(session, feed.organization, feed.rule_set).get("key")):
        raise FcdError(f"the feed '{feed.name}' needs rules with a 'key' to be in an entity set")
    others = set(feed.organizations) - {given.organization}
    member.agreed = sorted({*member.agreed, *filter(caller.may_see, others)})
    member.awaited = sorted(others - set(member.agreed))
    if not member.awaited:
        member.is_agreed = True
        given.vocabulary = given.vocabulary or _vocabulary_of(session, feed)
        watchers.watch(session, feed.name, given.name)
        stored_sets.ask_for_full_match(session, given.name)


def _vocabulary_of(session: Session, feed: Feed) -> str | None:
    """Name the vocabulary in which the feed's receiver gets the records."""
    for end in ("destination", "source"):
        application = session.get(Application, getattr(feed, end))
        if found := getattr(feed, f"{end}_vocabulary") or (application and application.vocabulary):
            return str(found)
    return None


def _leave(session: Session, member: Member) -> None:
    if member.is_agreed:
        watchers.stop_watching(session, member.feed, member.entity_set)
        stored_sets.ask_for_full_match(session, member.entity_set)
