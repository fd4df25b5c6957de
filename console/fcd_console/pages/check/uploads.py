"""A steward's file is checked here. It stays in this process for a while, and is not stored."""

import re
import secrets
import tempfile
import threading
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from sqlmodel import Session

from fcd.errors import ConflictError, ForbiddenError, InputError, NotFoundError
from fcd.profiling import profile_table, rule_file
from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.report.model import Report
from fcd.report.wording import how_it_was_read
from fcd.rule_files import read_document
from fcd.rules.document import Node
from fcd.rules.lists import ReferenceList
from fcd.rules.model import Party, Role, Rule, RuleSet
from fcd.scoring.plan import Plan
from fcd.scoring.rulings import NO_RULINGS
from fcd.tables.table import Table
from fcd_console.page_requests import PageRequest
from fcd_console.pages.check.cleaning import CleanedFile
from fcd_dictionary.lists.reference_lists import list_finder
from fcd_dictionary.rule_sets.rule_sets import active_rules, checked_rules
from fcd_dictionary.terms.lexicons import VocabularyChoice, with_lexicons
from fcd_dictionary.terms.vocabularies import find_vocabulary
from fcd_manager.feeds.feeds import find_feed
from fcd_manager.feeds.planning import Planner
from fcd_manager.feeds.routing import Route, route_of_feed
from fcd_manager.feeds.tables import Feed
from fcd_manager.publish.preview import FeedPreview, preview
from fcd_manager.publish.submit import read_records
from fcd_manager.submissions.submission import Submission
from fcd_runtime.callers import Caller
from fcd_runtime.reader_settings import ReaderSettings
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database

_KEPT_SECONDS = 3600
_REPORTS_FOR_A_PERSON, _REFUSED_FOR_A_PERSON = 5, 2
_LONGEST_NAME = 64


@dataclass(frozen=True)
class CheckOptions:
    rules: str = ""
    """The rules are `feed:NAME` or `set:NAME`. If this is empty, they are in `text`."""
    text: str | None = None
    """These rules are for this file alone. Without any, FCD suggests some."""
    vocabulary: str | None = None
    reader: ReaderSettings = field(default_factory=ReaderSettings)


@dataclass(frozen=True)
class CheckResult:
    chosen: CheckOptions
    records: FeedPreview
    report: Report
    options: ReadOptions
    """The file was read with these."""
    cleaned: dict[bool, CleanedFile] = field(default_factory=dict)
    """The file has been cleaned so, by whether suggestions were asked for."""
    writing: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def _temporary(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="fcd-")

    @property
    def folder(self) -> Path:
        """Name the folder for the workbooks, which is removed together with this result."""
        return Path(self._temporary.name) / "result"


class Publication(NamedTuple):
    feed: str
    at: datetime


@dataclass
class UploadedFile:
    owner: str
    source: Source
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    checked: CheckResult | None = None
    suggestions: set[str] = field(default_factory=set)
    """FCD has suggested these rules for the file, so they are no steward's work."""
    published: dict[str, Publication] = field(default_factory=dict)
    """The file was published in these messages, which go by their ids."""

    @property
    def name_for_rules(self) -> str:
        letters = unicodedata.normalize("NFKD", PurePath(self.source.name).stem)
        words = re.findall("[a-z0-9]+", letters.encode("ascii", "ignore").decode().lower())
        return "-".join(words)[:_LONGEST_NAME]


class UploadedFiles:
    def __init__(self) -> None:
        self._uploads: dict[str, UploadedFile] = {}

    def add(self, caller: Caller, source: Source) -> UploadedFile:
        upload = UploadedFile(caller.title, source)
        self._uploads[upload.id] = upload
        forgetting = threading.Timer(_KEPT_SECONDS, self._uploads.pop, [upload.id, None])
        forgetting.daemon = True
        forgetting.start()
        return upload

    def drop_oldest(self, caller: Caller) -> None:
        """Refused files wait for another try apart from the reports, and so push none out."""
        reports = [each for each in self.of(caller) if each.checked]
        refused = [each for each in self.of(caller) if not each.checked]
        for old in (*reports[_REPORTS_FOR_A_PERSON:], *refused[_REFUSED_FOR_A_PERSON:]):
            self._uploads.pop(old.id, None)

    def of(self, caller: Caller) -> list[UploadedFile]:
        """List the caller's files, the newest first."""
        return [each for each in list(self._uploads.values())[::-1] if each.owner == caller.title]

    def find(self, caller: Caller, upload_id: str) -> UploadedFile:
        upload = self._uploads.get(upload_id)
        if upload is None or upload.owner != caller.title:
            raise NotFoundError("a checked file is kept for an hour at most; check it again")
        return upload


def check(request: PageRequest, upload: UploadedFile, chosen: CheckOptions) -> CheckResult:
    if chosen.rules.startswith("feed:"):
        options, records = _as_on_feed(request, upload.source, chosen)
    else:
        chosen, options, records = _by_itself(request, upload, chosen)
    return CheckResult(chosen, records, request.host.check(upload.source, records, None), options)


def own_route(request: PageRequest, name: str) -> Route:
    with request.db.read() as session:
        feed = find_feed(session, request.caller, name)
        if not request.caller.may_see(feed.source_organization) or not feed.is_agreed:
            cause = f"only its provider's stewards send on '{name}', once it is agreed"
            raise ForbiddenError(cause)
        return route_of_feed(session, feed)


def as_providers(feed: Feed, source: Source, reader: ReaderSettings) -> tuple[Caller, Submission]:
    """Hand the file in as the feed's provider, whose tokens this steward could make anyway."""
    submission = Submission(source, to=feed.destination, feed=feed.name, reader=reader)
    return Caller(feed.source, feed.source_organization), submission


def refuse_other_reading(
    request: PageRequest, provider: Caller, submission: Submission, checked: CheckResult
) -> None:
    """Refuse to publish if the feed's options or terms lead to other records than were shown."""
    if checked.chosen.rules == f"feed:{submission.feed}":
        return
    shown = checked.records.table.reading
    theirs = read_records(request.intake.logs, provider, submission).table.reading
    if any(theirs.get(name) != value for name, value in shown.items()):
        cause = f"the feed '{submission.feed}' reads this file as {how_it_was_read(theirs)}"
        raise ConflictError(f"{cause}, unlike this report; check it as on that feed first")


def _as_on_feed(
    request: PageRequest, source: Source, chosen: CheckOptions
) -> tuple[ReadOptions, FeedPreview]:
    route = own_route(request, chosen.rules.removeprefix("feed:"))
    spoken = route.sender and route.sender.vocabulary
    with request.about("vocabulary"):
        if chosen.vocabulary not in (None, spoken):
            terms = f"in the vocabulary '{spoken}'" if spoken else "without a vocabulary"
            raise InputError(f"the feed '{route.feed.name}' reads its files {terms}")
    with request.db.read() as session:
        parties = Planner(request.store, session, route).feeds_and_providers_rules(None, None)
        rule_sets = [party.rules for party in parties]
        options = _options(request, rule_sets, chosen.reader, route.feed.reader)
    with request.reading([source], is_sensitive=any(party.rules.sensitive for party in parties)):
        return options, preview(
            request.intake.logs, *as_providers(route.feed, source, chosen.reader)
        )


def _by_itself(
    request: PageRequest, upload: UploadedFile, chosen: CheckOptions
) -> tuple[CheckOptions, ReadOptions, FeedPreview]:
    """Check the file under a rule set, under the steward's text, or under suggested rules."""
    name, rules = chosen.rules.removeprefix("set:"), None
    with request.db.read() as session:
        if name:
            rules = active_rules(session, request.owner, name)
        elif chosen.text:
            rules = _written(request, session, chosen.text)
        options = _options(request, [rules] if rules else [], chosen.reader, {})
        table = _read(request, upload.source, rules, options)
        if rules is None:
            suggested = _suggested(table, upload.source)
            upload.suggestions.add(suggested.strip())
            chosen, rules = replace(chosen, text=suggested), _written(request, session, suggested)
        plan = Plan.of([Party(name or "rules", Role.FEED, rules)])
        if chosen.vocabulary:
            vocabulary = find_vocabulary(session, request.caller, chosen.vocabulary)
            terms = [column.name for column in table.shape.columns]
            plan = with_lexicons(session, plan, terms, VocabularyChoice(vocabulary.name), None)
    return chosen, options, FeedPreview(table, plan, now(), NO_RULINGS)


def _suggested(table: Table, source: Source) -> str:
    """Suggest rules without a name, since the steward gives one on accepting them."""
    profile = profile_table(table, source.name)
    profile["rules"].pop("name", None)
    return rule_file(profile)


def _written(request: PageRequest, session: Session, text: str) -> RuleSet:
    with request.about("text"):
        document = read_document(Source("the rules", text.encode()))
        return checked_rules(session, request.caller, request.owner, document, request.limits)


def _options(
    request: PageRequest,
    rule_sets: Sequence[RuleSet],
    reader: ReaderSettings,
    of_feed: Mapping[str, Any],
) -> ReadOptions:
    return ReadOptions(
        **{**of_feed, **reader.model_dump(exclude_none=True)},
        expected_terms=frozenset(term for rules in rule_sets for term in rules.expected_terms),
        limits=request.limits,
        skip_result_rules=True,
        find_list=partial(_find_list, request.db, request.owner),
    )


def _find_list(database: Database, owner: str, name: Node, rule: Rule) -> ReferenceList | None:
    """Find a list in a session of its own, since a file is read again to be cleaned."""
    with database.read() as session:
        return list_finder(session, owner)(name, rule)


def _read(
    request: PageRequest, source: Source, rules: RuleSet | None, options: ReadOptions
) -> Table:
    limits = request.limits
    with request.reading([source], is_sensitive=bool(rules and rules.sensitive)):
        table = read_table(source.unpacked(limits), options)
    limits.enforce("terms", len(table.shape.columns), source.place)
    return table
