"""Stewards keep entity sets through these routes, and applications ask them."""

from dataclasses import replace
from typing import Annotated, Self

from fastapi import APIRouter, Body, Query
from pydantic import BaseModel, ConfigDict, Field, model_validator

from fcd_manager.entities import decisions, members, question, sets
from fcd_manager.entities.members import MemberView
from fcd_manager.entities.sets import SetView
from fcd_manager.entities.showing import entities
from fcd_manager.entities.showing.entities import caught_up
from fcd_manager.entities.showing.views import EntityDecisionView, EntityView, GoldenView, PairView
from fcd_manager.entities.tables import DecisionKind
from fcd_manager.feeds.web import Logs, Store
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import AnyCaller, Db, Pages, Steward, Viewer

router = APIRouter(tags=["entities"])

Reveal = Annotated[bool, Query(description="Show a steward what is sensitive. This is audited.")]


class NewMember(BaseModel):
    model_config = ConfigDict(extra="forbid")

    feed: str
    organization: str | None = Field(default=None, description="Of a feed that you cannot see.")


class NewDecision(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: DecisionKind
    record: int
    other: int | None = Field(default=None, description="Without it, `different` means from all.")
    term: str | None = Field(default=None, description="For `value`: the term to take.")
    reason: str | None = Field(default=None, max_length=1000)

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if (self.kind is DecisionKind.VALUE) != (self.term is not None):
            raise ValueError("'term' goes with the kind 'value', which needs it")
        if self.kind is DecisionKind.SAME and self.other is None:
            raise ValueError("the kind 'same' needs 'other'")
        if self.kind is DecisionKind.VALUE and self.other is not None:
            raise ValueError("the kind 'value' takes no 'other'")
        return self


@router.get("/entity-sets")
def list_entity_sets(caller: Viewer, db: Db, paging: Pages) -> Page[SetView]:
    with db.read() as session:
        return sets.list_sets(session, caller, paging)


@router.post("/entity-sets", status_code=201)
def add_entity_set(new: sets.NewSet, caller: Steward, db: Db) -> SetView:
    with db.write() as session:
        return sets.add_set(session, caller, new)


@router.get("/entity-sets/{name}")
def show_entity_set(name: str, caller: Viewer, logs: Logs) -> SetView:
    with caught_up(logs, caller, name) as masking:
        return sets.show_set(masking.stored.session, caller, name)


@router.delete("/entity-sets/{name}", status_code=204)
def remove_entity_set(name: str, caller: Steward, db: Db) -> None:
    with db.write() as session:
        sets.remove_set(session, caller, name)


@router.put("/entity-sets/{name}/settings")
def set_match_settings(name: str, given: sets.SetSettings, caller: Steward, db: Db) -> SetView:
    """Replace the settings. The set is behind until all its records are matched again."""
    with db.write() as session:
        return sets.change_settings(session, caller, name, given)


@router.post("/entity-sets/{name}/matches", status_code=202)
def match_again(name: str, caller: Steward, db: Db) -> SetView:
    """Have all the records matched at once. The set is behind until that is done."""
    with db.write() as session:
        return sets.match_again(session, caller, name)


@router.post("/entity-sets/{name}/feeds", status_code=201)
def add_member(name: str, new: NewMember, caller: Steward, db: Db) -> MemberView:
    """Add a feed. One that another organization sends or gets waits for its agreement."""
    with db.write() as session:
        return members.add_member(session, caller, name, new.feed, new.organization)


@router.delete("/entity-sets/{name}/feeds/{feed}", status_code=204)
def remove_member(name: str, feed: str, caller: Steward, db: Db) -> None:
    with db.write() as session:
        members.remove_member(session, caller, name, feed)


@router.get("/feeds/{feed}/entity-sets")
def list_memberships(feed: str, caller: Viewer, db: Db) -> list[MemberView]:
    """List the sets that have this feed or want it, also those of other organizations."""
    with db.read() as session:
        return members.memberships(session, caller, feed)


@router.put("/entity-sets/{name}/feeds/{feed}/agreement")
def agree_to_member(name: str, feed: str, caller: Steward, db: Db) -> MemberView:
    with db.write() as session:
        return members.agree(session, caller, name, feed)


@router.delete("/entity-sets/{name}/feeds/{feed}/agreement")
def withdraw_member(name: str, feed: str, caller: Steward, db: Db) -> MemberView:
    with db.write() as session:
        return members.withdraw(session, caller, name, feed)


@router.get("/entity-sets/{name}/entities")
def list_entities(
    name: str, caller: Viewer, logs: Logs, paging: Pages, reveal: Reveal = False
) -> Page[GoldenView]:
    """List the golden records, each with the keys of its records."""
    with caught_up(logs, caller, name, reveal=reveal) as masking:
        return entities.list_entities(masking, paging)


@router.get("/entity-sets/{name}/entities/{id}")
def show_entity(
    name: str, id: int, caller: Viewer, logs: Logs, reveal: Reveal = False
) -> EntityView:
    """Show an entity. An id that was merged leads to the entity that has its records."""
    with caught_up(logs, caller, name, reveal=reveal) as masking:
        return entities.show_entity(masking, id)


@router.get("/entity-sets/{name}/feeds/{feed}/entity")
def show_entity_of_key(
    name: str, feed: str, key: str, caller: Viewer, logs: Logs, reveal: Reveal = False
) -> EntityView:
    """Show the entity that has the feed's record with this key."""
    with caught_up(logs, caller, name, reveal=reveal) as masking:
        return entities.show_entity(masking, entities.entity_of_key(masking, feed, key))


@router.get("/entity-sets/{name}/unsure-pairs")
def list_unsure_pairs(
    name: str, caller: Viewer, logs: Logs, paging: Pages, reveal: Reveal = False
) -> Page[PairView]:
    with caught_up(logs, caller, name, reveal=reveal) as masking:
        return entities.list_unsure(masking, paging)


@router.get("/entity-sets/{name}/decisions")
def list_entity_decisions(
    name: str, caller: Viewer, logs: Logs, paging: Pages
) -> Page[EntityDecisionView]:
    with caught_up(logs, caller, name) as masking:
        return entities.list_decisions(masking, paging)


@router.post("/entity-sets/{name}/decisions", status_code=201)
def decide_on_entity(
    name: str, new: NewDecision, caller: Steward, logs: Logs
) -> EntityDecisionView:
    """Say that two records are the same or not, or choose a record's value as the golden one."""
    caller = replace(caller, reason=new.reason or caller.reason)
    if new.term is not None:
        return decisions.choose_value(logs, caller, name, new.record, new.term)
    if new.kind is DecisionKind.SAME and new.other is not None:
        return decisions.say_same(logs, caller, name, new.record, new.other)
    return decisions.say_different(logs, caller, name, new.record, new.other)


@router.delete("/entity-sets/{name}/decisions/{number}")
def undo_entity_decision(name: str, number: int, caller: Steward, logs: Logs) -> EntityDecisionView:
    return decisions.undo(logs, caller, name, number)


@router.post("/entity-sets/{name}/questions")
def ask_for_like_entities(
    name: str,
    record: Annotated[dict[str, question.Value | list[str]], Body()],
    caller: AnyCaller,
    db: Db,
    store: Store,
    limit: Annotated[int, Query(ge=1, le=100)] = 10,
    reveal: Reveal = False,
) -> question.Answer:
    """Tell which entities are like a record in the caller's vocabulary. Nothing is stored."""
    return question.entities_like(db, store, caller, name, record, limit=limit, reveal=reveal)
