"""What has left an entity set or a golden feed leaves it again in a restored backup."""

from dataclasses import replace

from pydantic import BaseModel
from sqlmodel import Session, select

from fcd_manager.entities import members, sets
from fcd_manager.entities.tables import EntitySet, Member
from fcd_manager.feeds.golden import GoldenFeed
from fcd_runtime.callers import Caller


class _GoldenAgreements(BaseModel):
    agreed: dict[str, list[str]]
    is_withdrawn: bool


class EntityAgreements(BaseModel):
    """These still stand. Whatever a backup has beyond them has been taken back."""

    sets: dict[str, dict[str, list[str]]]
    """Each set has its feeds, each with the other organizations that agree to it."""
    golden_feeds: dict[str, _GoldenAgreements]


def agreements_in(session: Session) -> EntityAgreements:
    found = EntityAgreements(
        sets={name: {} for name in session.exec(select(EntitySet.name))},
        golden_feeds={
            each.feed: _GoldenAgreements(**each.model_dump())
            for each in session.exec(select(GoldenFeed))
        },
    )
    for member in session.exec(select(Member)):
        found.sets[member.entity_set][member.feed] = member.agreed
    return found


def take_back(session: Session, caller: Caller, later: EntityAgreements) -> int:
    """Take back what no longer stands, and count it. Retire the feeds first."""
    return _from_golden_feeds(session, later) + _from_sets(session, caller, later)


def _from_golden_feeds(session: Session, later: EntityAgreements) -> int:
    count = 0
    for golden in session.exec(select(GoldenFeed)).all():
        if since := later.golden_feeds.get(golden.feed):
            before = golden.model_dump()
            golden.is_withdrawn |= since.is_withdrawn
            golden.agreed = {
                feed: [each for each in organizations if each in since.agreed.get(feed, ())]
                for feed, organizations in golden.agreed.items()
            }
            count += golden.model_dump() != before
    return count


def _from_sets(session: Session, caller: Caller, later: EntityAgreements) -> int:
    count = 0
    for member in session.exec(select(Member)).all():
        name, feed = member.entity_set, member.feed
        if (agreed := later.sets.get(name, {}).get(feed)) is None:
            members.remove_member(session, caller, name, feed)
            count += 1
            continue
        for organization in sorted(set(member.agreed) - set(agreed)):
            members.withdraw(session, replace(caller, organization=organization), name, feed)
            count += 1
    for name in session.exec(select(EntitySet.name)).all():
        if name not in later.sets:
            sets.remove_set(session, caller, name)
            count += 1
    return count
