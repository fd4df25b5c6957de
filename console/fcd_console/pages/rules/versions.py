"""The version pages list rule sets and their versions, and try or activate one."""

from collections import defaultdict
from typing import Annotated

from fastapi import APIRouter, Path, Response

from fcd.errors import InputError, NotFoundError
from fcd.rules.document import Node
from fcd_120.lineage.listing import page_by_key
from fcd_console.addresses import url
from fcd_console.page_requests import PageRequest, Steward, Viewer
from fcd_dictionary.rule_sets import edits, rule_sets
from fcd_dictionary.rule_sets.compatibility import Compatibility
from fcd_dictionary.web import LAST_VERSION, Version
from fcd_manager.feeds.feeds import list_feeds
from fcd_manager.feeds.tables import Feed
from fcd_manager.reports.trial import Trial, try_rules

router = APIRouter(prefix="/rules")

Number = Annotated[int, Path(ge=1, le=LAST_VERSION)]


@router.get("")
def list_rule_sets(request: Viewer) -> Response:
    page, feeds = request.read(rule_sets.list_rule_sets, request.paging), defaultdict(list)
    for feed in _own_feeds(request):
        feeds[feed.rule_set].append(feed.name)
    return request.page("rules/list.html", page=page, feeds=feeds)


@router.get("/{name}")
def show_rule_set(name: str, request: Viewer) -> Response:
    owner = request.owner
    with request.db.read() as session:
        rule_set = rule_sets.show_rule_set(session, owner, name)
        text = edits.text_of_version(session, owner, name, rule_set.active_version)
        document = rule_sets.rules_document(session, owner, name)
        earlier = rule_sets.earlier_version(session, owner, name)
    latest_first = {f"{LAST_VERSION - each.version:010}": each for each in rule_set.versions}
    return request.page(
        "rules/rule_set.html",
        rule_set=rule_set,
        earlier=earlier,
        page=page_by_key(request.paging, latest_first),
        text=text,
        feeds=[feed.name for feed in _own_feeds(request) if feed.rule_set == name],
        lists=sorted(rule_sets.lists_in(document)),
        vocabulary=document.get("vocabulary"),
    )


@router.post("/{name}/compatibility")
def set_compatibility(name: str, request: Steward) -> Response:
    wanted = request.required("compatibility")
    if wanted not in list(Compatibility):
        raise InputError(f"there is no compatibility '{wanted}'")
    request.write(edits.set_compatibility, name, Compatibility(wanted))
    return request.redirect(url("rules", name), f"The compatibility of {name} is now “{wanted}”.")


@router.get("/{name}/versions/{number}")
def show_version(name: str, number: Number, request: Viewer, against: Version = None) -> Response:
    return _version_page(request, name, number, against)


@router.post("/{name}/versions/{number}")
def try_or_activate(name: str, number: Number, request: Steward) -> Response:
    trial = None
    with request.attempt():
        if request.text("do") == "activate":
            accepts = request.is_ticked("accepts_breaks")
            request.write(edits.activate, name, number, request.limits, accepts_breaks=accepts)
            return request.redirect(url("rules", name), f"Version {number} of {name} is active.")
        with request.db.read() as session:
            document = rule_sets.rules_document(session, request.owner, name, number)
        trial = try_on_feed(request, name, Node.of(document))
    return _version_page(request, name, number, None, trial)


@router.get("/{name}/versions/{number}/download")
def download(name: str, number: Number, request: Viewer) -> Response:
    with request.db.read() as session:
        text = edits.file_of_version(session, request.owner, name, number)
    return request.download(text.encode(), f"{name}-{number}.yaml")


def _version_page(
    request: PageRequest, name: str, number: int, against: int | None, trial: Trial | None = None
) -> Response:
    owner = request.owner
    with request.db.read() as session:
        rule_set = rule_sets.show_rule_set(session, owner, name)
        version = rule_sets.find_version(session, owner, name, number)
        is_active = number == rule_set.active_version
        earlier = rule_sets.earlier_version(session, owner, name)
        against = against or (earlier if is_active else rule_set.active_version)
        changes = edits.difference_of(session, owner, name, against or number, number)
        review = edits.review_version(session, owner, name, number)
        text = edits.text_of_version(session, owner, name, number)
    return request.page(
        "rules/version.html",
        rule_set=rule_set,
        version=version,
        text=text,
        against=against,
        earlier=earlier,
        changes=changes,
        review=review,
        feeds=feeds_to_try(request, name),
        cleaning=[
            feed.name for feed in _own_feeds(request) if feed.rule_set == name and feed.clean
        ],
        trial=trial,
    )


def _own_feeds(request: PageRequest) -> list[Feed]:
    """List the feeds in use whose rule sets are this organization's."""
    feeds = request.read_all(list_feeds)
    return [f for f in feeds if request.caller.may_see(f.organization) and not f.is_retired]


def feeds_to_try(request: PageRequest, rule_set: str) -> list[str]:
    """Name the feeds on whose records the caller may try rules, the rule set's own first."""
    feeds = [f for f in _own_feeds(request) if any(map(request.caller.may_see, f.readers))]
    return [feed.name for feed in sorted(feeds, key=lambda feed: feed.rule_set != rule_set)]


def try_on_feed(request: PageRequest, rule_set: str, rules: Node) -> Trial:
    feed = request.required("feed")
    if feed not in feeds_to_try(request, rule_set):
        raise NotFoundError(f"there is no feed '{feed}' on which you can try rules")
    return try_rules(request.logs, request.caller, feed, rules)
