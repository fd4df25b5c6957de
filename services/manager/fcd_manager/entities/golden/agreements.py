"""A feed's records leave the set's organization only if every organization at its ends agrees."""

from dataclasses import dataclass
from functools import cached_property

from sqlmodel import Session

from fcd_manager.entities.storage.stored_sets import StoredSet
from fcd_manager.feeds.golden import GoldenFeed
from fcd_manager.feeds.tables import Feed


@dataclass(frozen=True)
class AgreedSet(StoredSet):
    """This is a set as one receiver may have it: without the records that are not agreed."""

    awaited: dict[str, list[str]]
    """Each of the set's feeds has here the organizations that have yet to agree."""

    @classmethod
    def of(cls, session: Session, golden: GoldenFeed) -> "AgreedSet":
        whole, feed = StoredSet.named(session, golden.entity_set or ""), golden.feed
        outward, awaited = session.get_one(Feed, feed), {}
        for member in whole.feeds:
            others = asked_for(outward, session.get_one(Feed, member))
            others -= set(golden.agreed.get(member, ()))
            awaited[member] = sorted(
                others | {outward.organization} if golden.is_withdrawn else others
            )
        return cls(session, whole.given, whole.state, awaited)

    @cached_property
    def feeds(self) -> list[str]:
        return [feed for feed, organizations in self.awaited.items() if not organizations]


def asked_for(outward: Feed, member: Feed) -> set[str]:
    """Name who must agree. Agreeing to the set covers the set's own organization, and no other."""
    if outward.destination_organization == outward.organization:
        return set()
    return set(member.organizations) - set(outward.organizations)
