"""Stewards add, change, agree to and retire feeds."""

from datetime import timedelta
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlmodel import Session, or_, select
from sqlmodel.sql.expression import SelectOfScalar

from fcd.errors import ConflictError, FcdError, ForbiddenError, NotFoundError, suggest
from fcd.names import checked_name, checked_title
from fcd.readers.encoding import known_encoding
from fcd.values.written_times import duration_of, positive_duration_of
from fcd_dictionary.rule_sets.rule_sets import find_rule_set, rules_document
from fcd_dictionary.terms.vocabularies import find_vocabulary
from fcd_manager.access.applications import find_application
from fcd_manager.access.tables import Application
from fcd_manager.feeds.tables import Feed
from fcd_runtime.callers import Caller
from fcd_runtime.reader_settings import ReaderSettings
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.pages import Page, Paging

DETECTED = ReaderSettings()


class FeedSettings(BaseModel):
    """These settings make or change a feed. What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    rule_set: str | None = None
    source_vocabulary: str | None = None
    destination_vocabulary: str | None = None
    reader: ReaderSettings = DETECTED
    withhold: bool = False
    clean: bool = Field(default=False, description="Repair records before they are checked.")
    engine: Literal["local", "spark"] = "local"
    is_snapshot: bool = False
    schedule: str | None = Field(default=None, description="How often it is due, such as 1d.")
    keep_payloads: str | None = Field(default=None, description="Such as 30d. Null is for good.")
    keep_history: str | None = Field(default=None, description="Such as 10y. Null is for good.")


class NewFeed(FeedSettings):
    name: str
    source: str
    destination: str
    source_organization: str | None = None
    """An end's organization must be named if it is another one."""
    destination_organization: str | None = None


def add_feed(
    session: Session, caller: Caller, new: NewFeed, of_set: Application | None = None
) -> Feed:
    """Add a feed. Between two organizations, it carries nothing until the other one agrees.

    A golden feed's source stands for its set, whose organization keeps the feed.
    """
    if session.get(Feed, checked_name(new.name, "a feed")):
        raise ConflictError(f"the name '{new.name}' is taken; choose another")
    owner = of_set.organization if of_set else None
    source = owner or _organization_of(session, caller, new.source, new.source_organization)
    destination = _organization_of(session, caller, new.destination, new.destination_organization)
    if not (caller.may_see(source) or caller.may_see(destination)):
        raise ForbiddenError("one end of a feed must be your organization's")
    feed = Feed(
        name=new.name,
        organization=owner or caller.organization or destination,
        source=new.source,
        source_organization=source,
        destination=new.destination,
        destination_organization=destination,
    )
    # Or a sender could go on using the plain feed, and escape this one's rules.
    if source == destination:
        plain = select(Feed).filter_by(source=new.source, destination=new.destination)
        for earlier in session.exec(plain.filter_by(is_automatic=True)).all():
            earlier.is_retired = True
    session.add(_configure(session, caller, feed, new))
    return feed


def change_feed(session: Session, caller: Caller, name: str, settings: FeedSettings) -> Feed:
    """Change a feed. Another organization agreed to it as it was, and must agree again."""
    feed = find_feed(session, caller, name)
    if not caller.may_see(feed.organization):
        raise ForbiddenError(f"only the stewards of '{feed.organization}' change the feed '{name}'")
    feed.is_automatic, before = False, feed.model_dump()
    _configure(session, caller, feed, settings)
    if feed.model_dump() | {"is_agreed": True} == before:  # nothing has changed
        feed.is_agreed = True
    return feed


def agree(session: Session, caller: Caller, name: str) -> Feed:
    feed = find_feed(session, caller, name)
    if caller.organization == feed.organization and not _sees_both_ends(caller, feed):
        raise ForbiddenError(f"it is for the other organization to agree to the feed '{name}'")
    feed.is_agreed = True
    _pin_vocabularies(session, feed)
    return feed


def retire_feed(session: Session, caller: Caller, name: str) -> Feed:
    """Let a feed carry no more messages. Those that it has carried stay."""
    feed = find_feed(session, caller, name)
    feed.is_retired = True
    return feed


def find_feed(session: Session, caller: Caller, name: str) -> Feed:
    feed = session.get(Feed, name)
    if feed is None or not any(map(caller.may_see, feed.organizations)):
        known = [each.name for each in list_feeds(session, caller, Paging(limit=1000)).items]
        raise NotFoundError(f"there is no feed '{name}'{suggest(name, known)}")
    return feed


def readable_feed(session: Session, caller: Caller, name: str) -> Feed:
    """Find a feed whose records the caller may see, and not only its settings."""
    feed = find_feed(session, caller, name)
    if not any(map(caller.may_see, feed.readers)):
        raise ForbiddenError(f"the feed '{name}' withholds records; its provider's people see them")
    return feed


def list_feeds(session: Session, caller: Caller, paging: Paging) -> Page[Feed]:
    return paging.of(session, visible_feeds(caller), [Feed.name], lambda row: row)


def visible_feeds(caller: Caller) -> SelectOfScalar[Feed]:
    own = caller.organization
    is_theirs = or_(Feed.source_organization == own, Feed.destination_organization == own)
    return select(Feed).where(is_theirs) if own else select(Feed)


def _organization_of(session: Session, caller: Caller, application: str, named: str | None) -> str:
    if named and not caller.may_see(named):
        checked_name(application, "an application")
        return checked_title(named, "an organization")
    actual = find_application(session, caller, application).organization
    if named not in (None, actual):
        raise FcdError(f"'{application}' belongs to '{actual}', not to '{named}'")
    return actual


def _sees_both_ends(caller: Caller, feed: Feed) -> bool:
    return all(map(caller.may_see, feed.organizations))


def _configure(session: Session, caller: Caller, feed: Feed, settings: FeedSettings) -> Feed:
    given = settings.model_fields_set & FeedSettings.model_fields.keys()
    if settings.rule_set:
        find_rule_set(session, feed.organization, settings.rule_set)
        if feed.is_golden:
            refuse_own_key(
                feed, rules_document(session, feed.organization, settings.rule_set).get("key")
            )
    for name in filter(None, (settings.source_vocabulary, settings.destination_vocabulary)):
        find_vocabulary(session, caller, name)
    stored = feed.model_dump()
    if "schedule" in given and settings.schedule != feed.schedule:
        feed.scheduled_at = now()
    feed.sqlmodel_update(settings.model_dump(include=given - {"reader"}))
    _check_durations(feed, stored)
    if "reader" in given:
        known_encoding(settings.reader.encoding or "utf-8")
        feed.reader = settings.reader.model_dump(mode="json", exclude_none=True)
    feed.is_agreed, feed.is_retired = _sees_both_ends(caller, feed), False
    if feed.is_agreed:
        _pin_vocabularies(session, feed)
    return feed


def refuse_own_key(feed: Feed, key: object) -> None:
    if key and feed.is_golden:
        cause = f"the rules of the golden feed '{feed.name}' can name no 'key'"
        raise FcdError(f"{cause}, since its records go by their entities' ids")


def _check_durations(feed: Feed, stored: dict[str, Any]) -> None:
    """Refuse a bad length of time. A zero that is stored already blocks no other change."""
    lengths = {}
    for name in ("schedule", "keep_payloads", "keep_history"):
        if (text := getattr(feed, name)) is not None:
            read = duration_of if text == stored[name] else positive_duration_of
            try:
                lengths[name] = read(text)
            except ValueError as error:
                raise FcdError(f"'{name}' {error}") from error
            setattr(feed, name, text.strip())
    if lengths.get("keep_payloads", timedelta.max) > lengths.get("keep_history", timedelta.max):
        raise FcdError("payloads expire before history: give 'keep_payloads' no longer a time")


def _pin_vocabularies(session: Session, feed: Feed) -> None:
    """Make the vocabularies part of an agreement, or a side could rename terms past the rules."""
    if feed.source_organization == feed.destination_organization:
        return
    for end in ("source", "destination"):
        application = session.get(Application, getattr(feed, end))
        is_theirs = application and application.organization == getattr(feed, f"{end}_organization")
        if application and is_theirs and getattr(feed, f"{end}_vocabulary") is None:
            setattr(feed, f"{end}_vocabulary", application.vocabulary)
