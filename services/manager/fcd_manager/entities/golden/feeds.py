"""Stewards add golden feeds, and agree to them. All else is done as for any feed."""

import hashlib

from pydantic import BaseModel
from sqlmodel import Session, col, select

from fcd.errors import ForbiddenError, NotFoundError, suggest
from fcd_manager.access.applications import ensure_organization
from fcd_manager.access.tables import Application
from fcd_manager.entities.golden.agreements import AgreedSet, asked_for
from fcd_manager.entities.storage.stored_sets import find_set
from fcd_manager.entities.tables import EntitySet, Member
from fcd_manager.feeds.feeds import FeedSettings, NewFeed, add_feed
from fcd_manager.feeds.golden import HAS_WORK, GoldenFeed, GoldenState
from fcd_manager.feeds.tables import Feed
from fcd_runtime.callers import SET_PREFIX, Caller


class NewGoldenFeed(FeedSettings):
    name: str
    destination: str
    destination_organization: str | None = None
    """The receiver's organization must be named if it is another one."""


class GoldenFeedView(BaseModel):
    """Other organizations than the set's see only their own among its feeds."""

    name: str
    entity_set: str
    organization: str
    destination: str
    destination_organization: str
    is_open: bool
    """It is not retired, and the receiver's organization has agreed to it."""
    feeds: list[str]
    """The golden records are made from these feeds."""
    awaited: dict[str, list[str]]
    """These feeds are left out until these organizations agree."""
    is_behind: bool
    problem: str | None


def add_golden_feed(
    session: Session, caller: Caller, name: str, new: NewGoldenFeed
) -> GoldenFeedView:
    """Add a feed on which a set sends all its golden records, and from then on their changes."""
    sender = _sender_for(session, find_set(session, caller, name).given)
    given = NewFeed(**new.model_dump(exclude_unset=True), source=sender.name)
    add_feed(session, caller, given, sender)
    session.flush()
    session.add_all(
        [golden := GoldenFeed(feed=new.name, entity_set=name), GoldenState(feed=new.name)]
    )
    _note_agreement(session, caller, golden)
    return _view(session, caller, golden)


def list_golden_feeds(session: Session, caller: Caller) -> list[GoldenFeedView]:
    """List those that the caller's organization sends or gets, or that want its records."""
    return [_view(session, caller, each) for each in _visible(session, caller).values()]


def agree(session: Session, caller: Caller, name: str) -> GoldenFeedView:
    """Let the records go that the caller's organization has in the set by now."""
    golden = _asked_of(session, caller, name)
    _note_agreement(session, caller, golden)
    return _view(session, caller, golden)


def withdraw(session: Session, caller: Caller, name: str) -> GoldenFeedView:
    """Take the agreement back. The receiver is sent golden records without those records."""
    golden = _asked_of(session, caller, name)
    golden.is_withdrawn |= caller.may_see(session.get_one(Feed, name).organization)
    golden.agreed = {
        feed: [each for each in organizations if not caller.may_see(each)]
        for feed, organizations in golden.agreed.items()
    }
    return _view(session, caller, golden)


def _sender_for(session: Session, given: EntitySet) -> Application:
    """Give the application that stands for the set. It has no token, and no list shows it."""
    name = SET_PREFIX + given.name
    # An earlier set of this name may have been another organization's.
    while len(name) > 64 or (
        (found := session.get(Application, name)) and found.organization != given.organization
    ):
        name = f"{name[:55]}~{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    if (sender := session.get(Application, name)) is None:
        owner = ensure_organization(session, given.organization)
        session.add(sender := Application(name=name, organization=owner, uses_kafka=False))
    sender.vocabulary = given.vocabulary
    session.flush()
    return sender


def _members(session: Session, golden: GoldenFeed) -> list[Feed]:
    own = select(Feed).join(Member, col(Member.feed) == Feed.name)
    return list(session.exec(own.where(Member.entity_set == golden.entity_set, Member.is_agreed)))


def _visible(session: Session, caller: Caller) -> dict[str, GoldenFeed]:
    found = {}
    with_sets = select(GoldenFeed).where(col(GoldenFeed.entity_set).is_not(None))
    for golden in session.exec(with_sets.order_by(col(GoldenFeed.feed))).all():
        feed = session.get_one(Feed, golden.feed)
        asked = (each for member in _members(session, golden) for each in asked_for(feed, member))
        agreed = (each for organizations in golden.agreed.values() for each in organizations)
        if any(map(caller.may_see, (*feed.organizations, *asked, *agreed))):
            found[golden.feed] = golden
    return found


def _asked_of(session: Session, caller: Caller, name: str) -> GoldenFeed:
    if name not in (known := _visible(session, caller)):
        raise NotFoundError(f"there is no golden feed '{name}'{suggest(name, known)}")
    feed = session.get_one(Feed, name)
    if feed.organization != caller.organization == feed.destination_organization:
        raise ForbiddenError(f"its receiver agrees to '{name}', or retires it, as with any feed")
    return session.get_one(GoldenFeed, name, with_for_update=True, populate_existing=True)


def _note_agreement(session: Session, caller: Caller, golden: GoldenFeed) -> None:
    feed, agreed = session.get_one(Feed, golden.feed), dict(golden.agreed)
    golden.is_withdrawn &= not caller.may_see(feed.organization)
    for member in _members(session, golden):
        if own := set(filter(caller.may_see, asked_for(feed, member))):
            agreed[member.name] = sorted(own.union(agreed.get(member.name, ())))
    golden.agreed = agreed


def _view(session: Session, caller: Caller, golden: GoldenFeed) -> GoldenFeedView:
    session.flush()
    feed, state = session.get_one(Feed, golden.feed), session.get_one(GoldenState, golden.feed)
    stored, is_own = AgreedSet.of(session, golden), caller.may_see(feed.organization)
    shown = {
        member.name: stored.awaited[member.name]
        for member in sorted(_members(session, golden), key=lambda each: each.name)
        if is_own or any(map(caller.may_see, member.organizations))
    }
    is_done = (state.last_change, state.feeds) == (stored.state.last_change, stored.feeds)
    return GoldenFeedView(
        **feed.model_dump(),
        entity_set=stored.name,
        is_open=feed.is_open,
        feeds=[name for name, awaited in shown.items() if not awaited],
        awaited={name: awaited for name, awaited in shown.items() if awaited},
        is_behind=not is_done or state.seen_edit == HAS_WORK or state.problem is not None,
        problem=state.problem if is_own else None,
    )
