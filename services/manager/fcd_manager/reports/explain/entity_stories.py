"""A source record's explanation tells its entities, and a golden record's its values' origins.

Both tell what the set holds now, and only to the people of its organization.
"""

from collections.abc import Iterator
from contextlib import suppress

from sqlmodel import col

from fcd.errors import NotFoundError
from fcd.scoring.sensitive import MASK
from fcd.values.text import name_key
from fcd_manager.entities.export import own_names
from fcd_manager.entities.golden.agreements import AgreedSet
from fcd_manager.entities.showing.entities import caught_up, show_entity
from fcd_manager.entities.showing.masking import SetMasking
from fcd_manager.entities.showing.views import EntityView
from fcd_manager.entities.storage import records
from fcd_manager.entities.storage.stored_sets import visible_sets
from fcd_manager.entities.tables import EntitySet, Member
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.golden import GoldenFeed
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.receivers_table import HELD_AS, ReceiversTable
from fcd_manager.reports.explain.explanations import (
    EntityLink,
    EntityStory,
    Explanation,
    GoldenOrigin,
)
from fcd_runtime.callers import Caller, Right


def add_entities(logs: FeedLogs, caller: Caller, feed: Feed, key: str, told: Explanation) -> None:
    """Add to the explanation of the record with this key in history. Other keys stay masked."""
    if caller.right < Right.VIEWER:
        return
    holder = GoldenFeed if feed.is_golden else Member
    theirs = visible_sets(caller).join(holder, col(holder.entity_set) == EntitySet.name)
    with logs.database.read() as session:
        sets = session.exec(theirs.where(holder.feed == feed.name).order_by(EntitySet.name)).all()
    for given in sets:
        with suppress(NotFoundError), caught_up(logs, caller, given.name) as masking:
            if feed.is_golden:
                _add_origins(logs, masking, feed, key, told)
            else:
                told.entities += _entities_of(logs, masking, feed, key)


def _entities_of(
    logs: FeedLogs, masking: SetMasking, feed: Feed, key: str
) -> Iterator[EntityStory]:
    stored = masking.stored
    if feed.name not in stored.feeds:
        return
    held_as = ReceiversTable(logs.store, stored.session, feed).versions_under([key])[HELD_AS]
    own = records.with_keys(stored.session, stored.name, feed.name, held_as.to_list())
    for number, entity in own.drop_nulls("entity").select("number", "entity").rows():
        yield _story(stored.name, show_entity(masking, entity), number)


def _story(name: str, entity: EntityView, number: int) -> EntityStory:
    by_number, links = {each.number: each for each in entity.records}, []

    def link(kind: str, other: int, why: str, score: float | None = None) -> None:
        if record := by_number.get(other):
            facts = {"feed": record.feed, "key": record.key, "score": score, "why": why}
            links.append(EntityLink.model_validate({"kind": kind, **facts}))

    for each in entity.links:
        if number in (each.record, each.other):
            why = "; ".join(e.sentence for e in each.evidence) or "the compared terms are alike"
            link("linked", each.record + each.other - number, why, each.score)
    for made in entity.decisions:
        if made.kind == "same" and number in (ends := {made.record, *made.others}):
            why = f"decided by {made.author}" + (f": {made.reason}" if made.reason else "")
            link("decided", sum(ends) - number, why)
    for pair in entity.unsure:
        if number in (ends := {pair.record.number, pair.other.number}):
            by_number |= {each.number: each for each in (pair.record, pair.other)}
            why = "; ".join(each.sentence for each in pair.evidence)
            link("unsure", sum(ends) - number, why, pair.score)
    return EntityStory(
        entity_set=name,
        id=entity.id,
        records=len(entity.records),
        links=links,
        golden_terms=[term for term, origin in entity.origins.items() if origin.record == number],
    )


def _add_origins(
    logs: FeedLogs, whole: SetMasking, feed: Feed, key: str, told: Explanation
) -> None:
    session = whole.stored.session
    agreed = AgreedSet.of(session, session.get_one(GoldenFeed, feed.name))
    entity = show_entity(SetMasking(logs.store, agreed, reveals=False), int(key))
    story = EntityStory(entity_set=agreed.name, id=entity.id, records=len(entity.records))
    told.entities.append(story)
    by_number = {each.number: each for each in entity.records}
    terms = dict(zip(map(name_key, own_names(agreed.terms.names)), agreed.terms.names, strict=True))
    repeated = {term.name for term in agreed.terms.terms if term.is_repeated}
    for value in told.values if str(entity.id) == key else ():
        term = terms.get(name_key(value.term), "")
        values = {value.value, entity.golden.get(term)}
        # The set may have moved on since this version was sent. It spells lists in its own way.
        is_same = len(values) == 1 or MASK in values or term in repeated
        if (origin := entity.origins.get(term)) and is_same:
            record = by_number.get(origin.record or 0)
            source = {"feed": record.feed, "key": record.key} if record else {}
            value.golden = GoldenOrigin(**source, reason=origin.reason, sentence=origin.sentence)
