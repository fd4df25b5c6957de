"""Stewards add and change entity sets, and say which feeds are in them."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from sqlmodel import Session, col, delete, func, select

from fcd.errors import (
    NOWHERE,
    ConflictError,
    FcdError,
    Place,
    RuleError,
    suggest,
)
from fcd.matching import match_records
from fcd.names import checked_name
from fcd.rules.document import Node
from fcd.rules.match import MatchSettings, parse_match
from fcd.rules.yaml_text import read_yaml
from fcd.rules.yaml_writing import write_yaml
from fcd.values.identifiers import FORMATS
from fcd.values.text import name_key
from fcd_dictionary.rule_sets.rule_sets import rules_document
from fcd_dictionary.terms.vocabularies import find_vocabulary
from fcd_manager.entities import tables
from fcd_manager.entities.members import MemberView, add_member
from fcd_manager.entities.storage import records, stored_sets
from fcd_manager.entities.storage.stored_sets import StoredSet, find_set
from fcd_manager.entities.tables import EntitySet, Member, SetState, StoredPair
from fcd_manager.entities.updating.follower import is_behind
from fcd_manager.feeds.golden import release
from fcd_manager.history.storage import watchers
from fcd_runtime.callers import Caller
from fcd_runtime.storage.database import changed, insert_if_absent
from fcd_runtime.storage.pages import Page, Paging

_CONTENTS = (
    *(tables.SetRecord, tables.IndexPage, tables.StoredPair, tables.GoldenOrigins),
    *(tables.EntityDecision, tables.EntityEvent, tables.EntityChange),
)


class SetSettings(BaseModel):
    """The settings are given in one of two ways. With neither, all is learnt from the records."""

    model_config = ConfigDict(extra="forbid")

    match: str | dict[str, Any] | None = Field(
        default=None, description="A rule file's `match`, as YAML or as an object."
    )
    rule_set: str | None = Field(default=None, description="Copy the `match` of this rule set.")


class NewSet(SetSettings):
    name: str
    organization: str | None = None
    vocabulary: str | None = Field(default=None, description="By default the first feed's.")
    feeds: list[str] = []


class SetView(BaseModel):
    name: str
    organization: str
    vocabulary: str | None
    feeds: list[MemberView]
    terms: list[str]
    records: int
    entities: int
    unsure_pairs: int
    given: str
    """These settings were given, as YAML."""
    settings: str
    """These are the settings with all that was learnt, as YAML that can be given again."""
    matched_at: datetime | None
    changed_since: int
    """So many records have come, changed or gone since that full match."""
    is_behind: bool
    problem: str | None


def add_set(session: Session, caller: Caller, new: NewSet) -> SetView:
    if session.get(EntitySet, checked_name(new.name, "an entity set")):
        raise ConflictError(f"the name '{new.name}' is taken; choose another")
    if new.vocabulary:
        find_vocabulary(session, caller, new.vocabulary)
    owner = caller.owner(new.organization)
    match = _document(settings := _settings(session, owner, new))
    session.add(
        EntitySet(name=new.name, organization=owner, vocabulary=new.vocabulary, match=match)
    )
    insert_if_absent(session, SetState(entity_set=new.name))
    session.flush()
    for feed in dict.fromkeys(new.feeds):
        add_member(session, caller, new.name, feed)
    _refuse_unknown_sources(session, new.name, settings)
    return show_set(session, caller, new.name)


def change_settings(session: Session, caller: Caller, name: str, given: SetSettings) -> SetView:
    """Replace the set's settings. All its records are then matched again."""
    stored = find_set(session, caller, name)
    settings = _settings(session, stored.given.organization, given)
    if lacking := _lacking_term(stored, settings):
        raise lacking
    _refuse_unknown_sources(session, name, settings)
    stored.given.match = _document(settings)
    return match_again(session, caller, name)


def match_again(session: Session, caller: Caller, name: str) -> SetView:
    """Ask for a full match, which the follower or `catch_up` then makes."""
    stored_sets.ask_for_full_match(session, find_set(session, caller, name).name)
    return show_set(session, caller, name)


def remove_set(session: Session, caller: Caller, name: str) -> None:
    """Remove a set with all its entities and decisions. The feeds keep their records."""
    stored = find_set(session, caller, name)
    release(session, name)
    for member in session.exec(select(Member).filter_by(entity_set=name)).all():
        watchers.stop_watching(session, member.feed, name)
        session.delete(member)
    session.flush()
    counters = {"edition", "matched_edition", "turn", "matched_turn", "entity_set"}
    kept = {each for each in SetState.model_fields if each.startswith("last_")} | counters
    empty = SetState(entity_set=name).model_dump(exclude=kept)
    stored_sets.note(session, name, **empty | {"version": SetState.version + 1})
    for table in _CONTENTS:
        changed(session, delete(table).filter_by(entity_set=name))
    session.delete(stored.given)


def list_sets(session: Session, caller: Caller, paging: Paging) -> Page[SetView]:
    def view(row: EntitySet) -> SetView:
        return show_set(session, caller, row.name)

    return paging.of(session, stored_sets.visible_sets(caller), [EntitySet.name], view)


def show_set(session: Session, caller: Caller, name: str) -> SetView:
    session.flush()
    stored = find_set(session, caller, name)
    given, state = stored.given, stored.state
    members = select(Member).filter_by(entity_set=name).order_by(col(Member.feed))
    unsure = select(func.count()).select_from(StoredPair).filter_by(entity_set=name, is_link=False)
    lacking = _lacking_term(stored, stored.settings)
    left = set(stored.terms.names) - set(stored.brought.values())
    ignored = tuple(each for each in stored.settings.ignore if each not in left)
    shown = replace(stored.settings, ignore=ignored)
    return SetView(
        **given.model_dump(exclude={"match"}),
        **state.model_dump(include={"records", "entities", "matched_at"}),
        problem=state.problem or (str(lacking) if lacking else None),
        feeds=[MemberView.of(session, each) for each in session.exec(members).all()],
        terms=list(stored.brought.values()),
        unsure_pairs=session.exec(unsure).one(),
        given=write_yaml({"match": given.match}),
        settings=write_yaml({"match": shown.to_document()}),
        changed_since=state.drift,
        is_behind=is_behind(session, name),
    )


def _lacking_term(stored: StoredSet, settings: MatchSettings) -> RuleError | None:
    """Tell of a term that only the settings name. Before the first record, nobody can know."""
    known = stored.terms.names
    for term in stored_sets.names_in(settings) if known else ():
        if name_key(term) not in map(name_key, known):
            cause = f"'match' names the term '{term}', which no feed of the set has brought"
            entries: Sequence[Any] = (*settings.terms, *settings.golden.choices)
            place = next((each.place for each in entries if term in each.names), NOWHERE)
            return RuleError(cause + suggest(term, known), place)
    return None


def _refuse_unknown_sources(session: Session, name: str, settings: MatchSettings) -> None:
    members = session.exec(select(Member.feed).filter_by(entity_set=name)).all()
    chosen = (feed for choice in settings.golden.choices for feed in choice.sources)
    for feed in (*settings.duplicate_free, *settings.golden.sources, *chosen):
        if members and feed not in members:
            cause = f"'match' names the source '{feed}', which is no feed of the set"
            raise RuleError(cause + suggest(feed, members))


def _settings(session: Session, owner: str, given: SetSettings) -> MatchSettings:
    if given.rule_set and given.match is not None:
        raise FcdError("give 'match' or 'rule_set', and not both")
    if given.rule_set:
        if (document := rules_document(session, owner, given.rule_set).get("match")) is None:
            raise FcdError(f"the rule set '{given.rule_set}' has no 'match'")
        return stored_sets.settings_of(document)
    if isinstance(given.match, str) and given.match.strip():
        node = read_yaml(given.match, "the settings")
    else:
        node = Node.of(given.match or {}, Place("the settings"), "'match'")
    if isinstance(node.value, dict) and "match" in node.value:  # it is a whole rule file
        node = node.value["match"]
    return parse_match(node)


def _document(settings: MatchSettings) -> dict[str, Any]:
    """Give the settings to store. What could never match any records is refused."""
    for term in settings.terms:
        if term.format:
            FORMATS.find(term.format, term.place)
    if settings.terms and settings.candidates:
        names = list(dict.fromkeys(stored_sets.names_in(settings)))
        match_records(records.as_records(records.NONE, names), settings)
    document = {} if settings == MatchSettings() else settings.to_document()
    assert isinstance(document, dict)
    return document
