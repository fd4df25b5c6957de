"""No edit stops a feed: before one commits, each feed that uses it binds its last messages anew.

The database calls this for every transaction that has edited an audited row, so no route, page or
command can forget to.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from fcd.errors import DamagedError, FcdError, OutputError, RuleError, StoppedFeedsError
from fcd.option_values import characters_of
from fcd.readers import READERS
from fcd.rules.model import Party, Role
from fcd.scoring.absent_terms import refuse_absent_terms
from fcd.scoring.program import Program
from fcd.values.text import name_key
from fcd_dictionary.lists.reference_lists import list_finder
from fcd_dictionary.rule_sets.rule_sets import lists_in, rules_document
from fcd_dictionary.terms.tables import Term
from fcd_manager.feeds.last_messages import RecentMessage, last_sent
from fcd_manager.feeds.planning import Planner
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.routing import route_of_feed
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.recording import first_key
from fcd_manager.results.identity import is_keyed
from fcd_runtime.callers import Caller
from fcd_runtime.storage.audit import Subject
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.database import Database

_Dependency = tuple[str, ...]
"""A feed may depend on something that is edited, which is named by its kind and its key."""

_ALWAYS_READ_AS_THE_FEED_SAYS = ("csv", "xlsx", "xls", "ods")
# The file is not kept, so these options can only be compared. None stands for any value.
_READ_ALIKE: dict[str, Callable[[str], object]] = {
    "header_row": str,
    "delimiter": characters_of,
    "sheet": lambda text: None if text.isdigit() else name_key(text),
    "encoding": lambda text: re.findall("(?i)utf[-_]?(16|32)", text),
}


def refuse_stopped_feeds(
    open_store: Callable[[], RecordStore],
    database: Database,
    session: Session,
    caller: Caller,
    edited: Collection[Subject],
) -> None:
    """Raise if a feed can no longer take its last message, unless the caller means to stop it."""
    changed = set(_dependencies_in(session, edited))
    if not changed:
        return
    known, hidden = dict[str, FcdError](), dict[str, FcdError]()
    # The edit's own session may hold rows from before it had its turn.
    with Session(session.connection()) as after:
        for feed in after.exec(_feeds_near(edited, changed)).all():
            is_known = any(map(caller.may_see, feed.organizations))
            if is_known and feed.name in caller.may_stop:
                continue
            for sent in _last_messages(after, feed):
                if cause := _why_stopped(open_store(), database, after, feed, sent, changed):
                    (known if is_known else hidden)[feed.name] = cause
                    break
    if known or hidden:
        raise StoppedFeedsError(known, hidden=len(hidden))


def _dependencies_in(session: Session, edited: Collection[Subject]) -> Iterator[_Dependency]:
    for subject in edited:
        match subject.kind:
            case "feed" | "application":
                yield subject.kind, subject.name
            case "vocabulary" | "term" | "value":
                yield "vocabulary", subject.name.partition("/")[0]
            case "rule-set" | "list-version":
                yield subject.kind, subject.organization, subject.name
    if concepts := [subject.name for subject in edited if subject.kind == "concept"]:
        naming = select(Term.vocabulary).where(among(session, Term.identifier, concepts))
        yield from (("vocabulary", name) for name in session.exec(naming.distinct()))


def _feeds_near(edited: Collection[Subject], changed: set[_Dependency]) -> SelectOfScalar[Feed]:
    """Select the feeds that the edit may concern. Only vocabularies cross organizations."""
    feeds = select(Feed).filter_by(is_retired=False).order_by(Feed.name)
    if any(kind == "vocabulary" for kind, *_ in changed):
        return feeds
    owners = {subject.organization for subject in edited}
    return feeds.where(
        col(Feed.source_organization).in_(owners) | col(Feed.destination_organization).in_(owners)
    )


def _why_stopped(
    store: RecordStore,
    database: Database,
    after: Session,
    feed: Feed,
    sent: RecentMessage,
    edited: set[_Dependency],
) -> FcdError | None:
    """Give the refusal that the edit causes. An edit may be the repair of a feed that refuses."""
    others = _others_rules(store, sent)
    if not _uses_any(after, feed, sent, others, edited):
        return None
    refusal = _refusal(store, after, feed, sent, others)
    if refusal is None and not feed.is_agreed:
        refusal = FcdError("it would carry nothing until the other organization agrees again")
    if refusal is None:
        return None
    with database.read() as before:
        earlier = before.get(Feed, feed.name) or before.get_one(Feed, sent.feed)
        if not earlier.is_open:
            return refusal if feed.is_agreed else None  # it is being opened, or stays closed
        return None if _refusal(store, before, earlier, sent, others) else refusal


def _last_messages(session: Session, feed: Feed) -> list[RecentMessage]:
    """Give a feed's last messages, or those of the plain feed whose place it has taken."""
    found = last_sent(session, feed.name)
    if not found and not _rivals(session, feed):
        plain = select(Feed.name).filter_by(source=feed.source, destination=feed.destination)
        if name := session.exec(plain.filter_by(is_automatic=True)).first():
            found = last_sent(session, name)
    return found


def _rivals(session: Session, feed: Feed) -> list[str]:
    """Name the other open feeds between its two applications."""
    ends = {"source", "source_organization", "destination", "destination_organization"}
    alike = select(Feed.name).filter_by(**feed.model_dump(include=ends))
    found = session.exec(alike.filter_by(is_agreed=True, is_retired=False))
    return sorted(name for name in found if name != feed.name)


def _others_rules(store: RecordStore, sent: RecentMessage) -> list[Party]:
    """Give the rules that came with the message or its request, except a registered set."""
    try:
        parties = store.plans.get(sent.envelope.plan).parties
    except (DamagedError, RuleError):  # a plug-in that is gone must not stop other feeds' edits
        return []
    providers = [party for party in parties if party.role is Role.PROVIDER]
    requesters = [party for party in parties if party.role is Role.REQUESTER]
    return (providers[1:] if sent.intake.get("rule_set") else providers) + requesters


def _uses_any(
    session: Session, feed: Feed, sent: RecentMessage, others: list[Party], edited: set[_Dependency]
) -> bool:
    route, provider = route_of_feed(session, feed), feed.source_organization
    used: set[_Dependency] = {("feed", name) for name in (feed.name, *_rivals(session, feed))}
    used |= {("application", feed.source), ("application", feed.destination)}
    vocabularies = set(route.vocabularies)
    vocabularies |= {party.rules.vocabulary or "" for party in others}
    for party in others:
        sources = (name.partition("#")[0].partition("@")[0] for name in party.rules.lists)
        used |= {("list-version", provider, name) for name in sources}
    registered = (feed.organization, feed.rule_set), (provider, sent.intake.get("rule_set"))
    for owner, name in registered:
        if name:
            document = rules_document(session, owner, name)
            used |= {("list-version", owner, each) for each in lists_in(document)}
            used.add(("rule-set", owner, name))
            vocabularies.add(document.get("vocabulary") or "")
    return not edited.isdisjoint(used | {("vocabulary", name) for name in vocabularies})


def _refusal(
    store: RecordStore, session: Session, feed: Feed, sent: RecentMessage, others: list[Party]
) -> FcdError | None:
    """Tell why the message would be refused, as far as that shows without its records."""
    # What is not committed must not be remembered: its version may be given to another edit.
    planner = Planner(replace(store), session, route_of_feed(session, feed))
    try:
        _refuse_settings(session, feed, sent)
        _find_lists_again(session, feed, others)
        parties = planner.feeds_and_providers_rules(sent.intake.get("rule_set"))
        program = planner.bind(parties + others, sent.shape, {}).program
        _refuse_keyless(feed, sent, program)
        has_records = any(message.records for message in sent.envelope.messages)
        refuse_absent_terms(program, is_whole=has_records and not sent.is_answer)
        is_keyed_delta = is_keyed(program.plan) and not (sent.is_answer or _is_snapshot(feed, sent))
        if is_keyed_delta and first_key.lacks_earlier(store, session, feed.name):
            raise first_key.refusal_of_a_delta(feed)
    except OutputError:
        raise
    except FcdError as refusal:
        return refusal
    return None


def _refuse_keyless(feed: Feed, sent: RecentMessage, program: Program) -> None:
    (message,), absent = sent.envelope.messages, [term.is_absent for term in program.key]
    if message.deleted and (any(absent) or not absent):
        raise FcdError("it deletes records, but the rules name no 'key' among its columns")
    if _is_snapshot(feed, sent) and message.records and absent and all(absent):
        raise FcdError(f"a snapshot needs its key, and '{program.key[0].label}' is no column")


def _is_snapshot(feed: Feed, sent: RecentMessage) -> bool:
    (message,) = sent.envelope.messages
    is_delta = sent.is_answer or message.is_part or message.deleted or sent.shape.was_scored
    return bool(feed.is_snapshot and sent.intake.get("said_snapshot", not is_delta))


def _refuse_settings(session: Session, feed: Feed, sent: RecentMessage) -> None:
    if sent.intake.get("names_no_feed") and (rivals := _rivals(session, feed)):
        raise FcdError(f"it names no feed, and '{rivals[0]}' joins the same applications")
    if sent.intake.get("said_snapshot") and not feed.is_snapshot:
        raise FcdError("it is sent as a snapshot, and the feed would take only deltas")
    reading, wanted = sent.intake["reading"], feed.reader.get("format", "")
    if (came_as := reading.get("format", "")) not in _ALWAYS_READ_AS_THE_FEED_SAYS:
        return
    if wanted in READERS and READERS[came_as] != READERS[wanted]:
        raise FcdError(f"it is {came_as}, and the feed would read it as {wanted}")
    for name, spelled in _READ_ALIKE.items():
        was, now = reading.get(name), feed.reader.get(name)
        if was and now and spelled(str(now)) not in (None, spelled(str(was))):
            raise FcdError(f"it was read with the {name} {was!r}, and may not fit {now!r}")
    for name, usual in (("quote", '"'), ("escape", "")) if came_as == "csv" else ():
        was, now = reading.get(name, usual), feed.reader.get(name)
        if now not in (None, was):
            raise FcdError(f"it was read with the {name} {was!r}, and may not fit {now!r}")


def _find_lists_again(session: Session, feed: Feed, others: list[Party]) -> None:
    """Raise if a registered list has lost a column that the provider's own rules read."""
    find = list_finder(session, feed.source_organization)
    for party in others:
        for rule in party.rules.rules if party.role is Role.PROVIDER else ():
            if source := rule.settings.get("source"):
                find(source, rule)
