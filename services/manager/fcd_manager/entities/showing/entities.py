"""A set's people read its entities, its unsure pairs, its keys and its decisions."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl
from sqlmodel import col, select

from fcd.errors import ForbiddenError, NotFoundError, suggest
from fcd.matching.golden import Reason
from fcd_manager.entities.showing import views
from fcd_manager.entities.showing.masking import Row, SetMasking, shown_to
from fcd_manager.entities.showing.views import EntityView, GoldenView, PairView
from fcd_manager.entities.storage import pairs, records, stored_decisions
from fcd_manager.entities.storage.golden import GoldenEntities, golden_entities
from fcd_manager.entities.storage.merges import present_id
from fcd_manager.entities.storage.stored_decisions import DecidedPairs
from fcd_manager.entities.storage.stored_sets import StoredSet, find_set
from fcd_manager.entities.tables import EntityDecision, EntityEvent, StoredPair
from fcd_manager.entities.updating.follower import catch_up
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.results.identity import spellings_of
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.columns import moment_at
from fcd_runtime.storage.pages import Page, Paging


def catch_up_for(logs: FeedLogs, caller: Caller, name: str) -> None:
    """Check the caller's access, and bring the set up to date if that is quick."""
    caller.require(Right.VIEWER)
    with logs.database.read() as session:
        find_set(session, caller, name)
    catch_up(logs.database, logs.store, name, if_quick=True)


@contextmanager
def caught_up(
    logs: FeedLogs, caller: Caller, name: str, *, reveal: bool = False
) -> Iterator[SetMasking]:
    catch_up_for(logs, caller, name)
    with shown_to(logs.database, logs.store, caller, name, reveal=reveal) as masking:
        yield masking


def list_entities(masking: SetMasking, paging: Paging) -> Page[GoldenView]:
    stored = masking.stored

    def following(start: Sequence[Any] | None) -> list[tuple[int]]:
        after, most = start[0] if start else 0, paging.limit + 1
        return [
            (each,) for each in records.entities_after(stored.session, stored.name, after, most)
        ]

    page = paging.of_walk([int], following)
    return Page(items=golden_views(masking, [each for (each,) in page.items]), next=page.next)


def golden_views(masking: SetMasking, entities: Collection[int]) -> list[GoldenView]:
    return views_of_records(masking, masking.stored.held("entity", entities))


def views_of_records(masking: SetMasking, rows: pl.DataFrame) -> list[GoldenView]:
    """Show the entities whose records these are."""
    golden = masking.golden(rows).items()
    found = {entity: GoldenView(id=entity, golden=values, keys=[]) for entity, values in golden}
    for row in rows.to_dicts():
        found[row["entity"]].keys.append(masking.key(row))
    return list(found.values())


def entity_of_key(masking: SetMasking, feed: str, key: str) -> int:
    """Give the id of the entity that a feed's record is in."""
    stored = masking.stored
    if feed not in stored.feeds:
        cause = f"the feed '{feed}' is not in the set '{stored.name}'"
        raise NotFoundError(cause + suggest(feed, stored.feeds))
    if masking.has_sensitive_key(feed) and not masking.reveals:
        raise ForbiddenError(f"the keys of '{feed}' are sensitive; a steward may ask with 'reveal'")
    for spelling in spellings_of(key):
        found = records.with_keys(stored.session, stored.name, feed, [spelling])
        for entity in found["entity"].drop_nulls():
            return int(entity)
    raise NotFoundError(f"the set '{stored.name}' has no record of '{feed}' with this key")


def show_entity(masking: SetMasking, entity: int) -> EntityView:
    stored = masking.stored
    made = golden_entities(stored, [entity := present_id(stored, entity)])
    numbers = set(made.rows["number"])
    own = pairs.of_records(stored.session, stored.name, numbers)
    partners = DecidedPairs.of(stored.session, stored.name).partners(numbers)
    decisions = stored_decisions.in_force_on(stored.session, stored.name, numbers | partners)
    return EntityView(
        id=entity,
        golden=masking.golden(made.rows).get(entity, {}),
        origins=_origins(stored, made),
        records=masking.records(made.rows),
        links=_links(masking, made.rows, own),
        unsure=_pair_views(masking, [pair for pair in own if not pair.is_link]),
        decisions=[masking.decision(d) for d in decisions if numbers & {d.record, *d.others}],
        events=_events(stored, entity),
    )


def list_unsure(masking: SetMasking, paging: Paging) -> Page[PairView]:
    """List the unsure pairs, the likeliest first."""
    own = select(StoredPair).filter_by(entity_set=masking.stored.name, is_link=False)
    keys = [col(StoredPair.tenths), col(StoredPair.record), col(StoredPair.other)]
    page = paging.of(masking.stored.session, own, keys, lambda pair: pair, descending=True)
    return Page(items=_pair_views(masking, page.items), next=page.next)


def list_decisions(masking: SetMasking, paging: Paging) -> Page[views.EntityDecisionView]:
    """List the decisions, also those that are undone, the latest first."""
    own = select(EntityDecision).filter_by(entity_set=masking.stored.name)
    keys = [col(EntityDecision.number)]
    return paging.of(masking.stored.session, own, keys, masking.decision, descending=True)


def _pair_views(masking: SetMasking, found: Sequence[StoredPair]) -> list[PairView]:
    ends = masking.stored.held("number", {n for pair in found for n in (pair.record, pair.other)})
    rows = {row["number"]: row for row in ends.to_dicts()}
    return [
        PairView(
            record=masking.record(rows[pair.record]),
            other=masking.record(rows[pair.other]),
            **_judged(masking, pair, rows),
        )
        for pair in found
        if pair.record in rows and pair.other in rows
    ]


def _judged(masking: SetMasking, pair: StoredPair, rows: dict[int, Row]) -> dict[str, Any]:
    evidence = masking.evidence(pairs.evidence_of(pair), rows[pair.record], rows[pair.other])
    return {"score": pair.tenths / 10, "evidence": evidence}


def _links(
    masking: SetMasking, rows: pl.DataFrame, found: Sequence[StoredPair]
) -> list[views.LinkView]:
    """Give the stored links, after one for each record that has the form of an older one."""
    twins = rows.drop_nulls("form").select(pl.col("number").min().over("form"), other="number")
    alike = [
        views.LinkView(record=record, other=other, score=100, evidence=[])
        for record, other in twins.rows()
        if record != other
    ]
    own = {row["number"]: row for row in rows.to_dicts()}
    return alike + [
        views.LinkView(record=pair.record, other=pair.other, **_judged(masking, pair, own))
        for pair in found
        if pair.is_link and pair.record in own and pair.other in own
    ]


def _origins(stored: StoredSet, made: GoldenEntities) -> dict[str, views.OriginView]:
    found = {}
    for origins, reasons in zip(
        made.golden.origins.rows(), made.golden.reasons.rows(), strict=True
    ):
        for name, origin, reason in zip(stored.terms.names, origins, reasons, strict=False):
            if reason is not None:
                record = None if origin is None else made.rows["number"][origin]
                sentence = Reason(reason).sentence
                found[name] = views.OriginView(record=record, reason=reason, sentence=sentence)
    return found


def _events(stored: StoredSet, entity: int) -> list[views.EntityEventView]:
    own = select(EntityEvent).filter_by(entity_set=stored.name)
    ends = (own.filter_by(entity=entity), own.filter_by(other=entity))
    found = sorted((e for end in ends for e in stored.session.exec(end)), key=lambda e: e.number)
    return [
        views.EntityEventView.model_validate(each.model_dump() | {"at": moment_at(each.at)})
        for each in found
    ]
