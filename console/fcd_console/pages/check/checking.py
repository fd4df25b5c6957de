"""Reads a steward's file and scores it, under the rules that were chosen."""

from dataclasses import replace

from sqlmodel import Session

from fcd.errors import ConflictError, ForbiddenError, InputError
from fcd.profiling import profile_table, rule_file
from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.report.wording import how_it_was_read
from fcd.rule_files import read_document
from fcd.rules.model import Party, Role, RuleSet
from fcd.scoring.plan import Plan
from fcd.scoring.rulings import NO_RULINGS
from fcd.tables.table import Table
from fcd_console.page_requests import PageRequest
from fcd_console.pages.check.uploads import CheckOptions, CheckResult, UploadedFile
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


def check(request: PageRequest, upload: UploadedFile, choices: CheckOptions) -> CheckResult:
    if choices.rules.startswith("feed:"):
        records = _as_on_feed(request, upload.source, choices)
    else:
        choices, records = _by_itself(request, upload, choices)
    return CheckResult(choices, records, request.host.check(upload.source, records, None))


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
    """The feed's reading options or its rules' terms may lead to other records than were shown."""
    if checked.choices.rules == f"feed:{submission.feed}":
        return
    shown = checked.records.table.reading
    theirs = read_records(request.intake, provider, submission).table.reading
    if any(theirs.get(name) != value for name, value in shown.items()):
        cause = f"the feed '{submission.feed}' reads this file as {how_it_was_read(theirs)}"
        raise ConflictError(f"{cause}, unlike this report; check it as on that feed first")


def _as_on_feed(request: PageRequest, source: Source, choices: CheckOptions) -> FeedPreview:
    route = own_route(request, choices.rules.removeprefix("feed:"))
    spoken = route.sender and route.sender.vocabulary
    with request.about("vocabulary"):
        if choices.vocabulary not in (None, spoken):
            terms = f"in the vocabulary '{spoken}'" if spoken else "without a vocabulary"
            raise InputError(f"the feed '{route.feed.name}' reads its files {terms}")
    with request.db.read() as session:
        parties = Planner(request.store, session, route).feeds_rules()
    with request.reading([source], is_sensitive=any(party.rules.sensitive for party in parties)):
        return preview(request.intake, *as_providers(route.feed, source, choices.reader))


def _by_itself(
    request: PageRequest, upload: UploadedFile, choices: CheckOptions
) -> tuple[CheckOptions, FeedPreview]:
    """Check the file under a rule set, under the steward's text, or under suggested rules."""
    name, rules = choices.rules.removeprefix("set:"), None
    with request.db.read() as session:
        if name:
            rules = active_rules(session, request.owner, name)
        elif choices.text:
            rules = _written(request, session, choices.text)
        table = _read(request, session, upload.source, rules, choices.reader)
        if rules is None:
            suggested = _suggested(table, upload.source)
            upload.suggestions.add(suggested.strip())
            choices, rules = replace(choices, text=suggested), _written(request, session, suggested)
        plan = Plan.of([Party(name or "rules", Role.FEED, rules)])
        if choices.vocabulary:
            sender = VocabularyChoice(
                find_vocabulary(session, request.caller, choices.vocabulary).name
            )
            terms = [column.name for column in table.shape.columns]
            plan = with_lexicons(session, plan, terms, sender, None)
    return choices, FeedPreview(table, plan, now(), NO_RULINGS)


def _suggested(table: Table, source: Source) -> str:
    """Without a name, since the steward gives one on accepting them."""
    profile = profile_table(table, source.name)
    profile["rules"].pop("name", None)
    return rule_file(profile)


def _written(request: PageRequest, session: Session, text: str) -> RuleSet:
    caller, limits = request.caller, request.limits
    with request.about("text"):
        document = read_document(Source("the rules", text.encode()))
        return checked_rules(session, caller, caller.owner(), document, limits)


def _read(
    request: PageRequest,
    session: Session,
    source: Source,
    rules: RuleSet | None,
    reader: ReaderSettings,
) -> Table:
    limits = request.limits
    options = ReadOptions(
        **reader.model_dump(exclude_none=True),
        expected_terms=frozenset(rules.expected_terms if rules else ()),
        limits=limits,
        skip_result_rules=True,
        find_list=list_finder(session, request.owner),
    )
    with request.reading([source], is_sensitive=bool(rules and rules.sensitive)):
        table = read_table(source.unpacked(limits), options)
    limits.enforce("terms", len(table.shape.columns), source.place)
    return table
