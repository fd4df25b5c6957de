"""The rule sets, their versions, and the choice of the active one."""

from collections import defaultdict
from typing import Annotated

from fastapi import APIRouter, Path, Response

from fcd.errors import InputError
from fcd.rules.document import Node
from fcd_console.addresses import url
from fcd_console.pages.rules.trials import feeds_to_try, own_feeds, try_on_feed
from fcd_console.version_numbers import LAST_VERSION, Version
from fcd_console.visit import Steward, Viewer, Visit
from fcd_dictionary.rule_sets import edits, rule_sets
from fcd_dictionary.rule_sets.compatibility import Compatibility
from fcd_manager.reports.trial import Trial

router = APIRouter()

Number = Annotated[int, Path(ge=1, le=LAST_VERSION)]


@router.get("")
def list_rule_sets(visit: Viewer) -> Response:
    feeds = defaultdict(list)
    with visit.db.read() as session:
        page = rule_sets.list_rule_sets(session, visit.caller, visit.paging)
        for feed in own_feeds(visit, session):
            feeds[feed.rule_set].append(feed.name)
    return visit.page("rules/list.html", page=page, feeds=feeds)


@router.get("/{name}")
def show_rule_set(name: str, visit: Viewer) -> Response:
    owner = visit.caller.owner()
    with visit.db.read() as session:
        rule_set = rule_sets.show_rule_set(session, owner, name)
        text = edits.text_of_version(session, owner, name, rule_set.active_version)
        document = rule_sets.rules_document(session, owner, name)
        earlier = rule_sets.earlier_version(session, owner, name)
        feeds = [feed.name for feed in own_feeds(visit, session) if feed.rule_set == name]
    return visit.page(
        "rules/rule_set.html",
        rule_set=rule_set,
        earlier=earlier,
        page=rule_set.page_of_versions(visit.paging),
        text=text,
        feeds=feeds,
        lists=sorted(rule_sets.lists_in(document)),
        vocabulary=document.get("vocabulary"),
    )


@router.post("/{name}/compatibility")
def set_compatibility(name: str, visit: Steward) -> Response:
    wanted = visit.required("compatibility")
    if wanted not in list(Compatibility):
        raise InputError(f"there is no compatibility '{wanted}'")
    with visit.db.write() as session:
        edits.set_compatibility(session, visit.caller, name, Compatibility(wanted))
    return visit.redirect(url("rules", name), f"The compatibility of {name} is now “{wanted}”.")


@router.get("/{name}/versions/{number}")
def show_version(name: str, number: Number, visit: Viewer, against: Version = None) -> Response:
    return _version_page(visit, name, number, against)


@router.post("/{name}/versions/{number}")
def try_or_activate(name: str, number: Number, visit: Steward) -> Response:
    trial = None
    with visit.attempt():
        if visit.text("do") == "activate":
            with visit.db.write() as session:
                edits.activate(
                    session,
                    visit.caller,
                    name,
                    number,
                    visit.manager.store.limits,
                    accepts_breaks=visit.is_ticked("accepts_breaks"),
                )
            return visit.redirect(url("rules", name), f"Version {number} of {name} is active.")
        with visit.db.read() as session:
            document = rule_sets.rules_document(session, visit.caller.owner(), name, number)
        trial = try_on_feed(visit, name, Node.of(document))
    return _version_page(visit, name, number, None, trial)


@router.get("/{name}/versions/{number}/download")
def download(name: str, number: Number, visit: Viewer) -> Response:
    with visit.db.read() as session:
        text = edits.file_of_version(session, visit.caller.owner(), name, number)
    return visit.download(text.encode(), f"{name}-{number}.yaml")


def _version_page(
    visit: Visit, name: str, number: int, against: int | None, trial: Trial | None = None
) -> Response:
    owner = visit.caller.owner()
    with visit.db.read() as session:
        rule_set = rule_sets.show_rule_set(session, owner, name)
        version = rule_sets.find_version(session, owner, name, number)
        is_active = number == rule_set.active_version
        earlier = rule_sets.earlier_version(session, owner, name)
        against = against or (earlier if is_active else rule_set.active_version)
        changes = edits.difference_of(session, owner, name, against or number, number)
        review = edits.review_version(session, owner, name, number)
        text = edits.text_of_version(session, owner, name, number)
        feeds = feeds_to_try(visit, session, name)
    return visit.page(
        "rules/version.html",
        rule_set=rule_set,
        version=version,
        text=text,
        against=against,
        earlier=earlier,
        changes=changes,
        review=review,
        feeds=feeds,
        trial=trial,
    )
