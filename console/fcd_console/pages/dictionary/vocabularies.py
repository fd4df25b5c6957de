"""Vocabularies: the list, one with its settings and values, and two side by side."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Response
from sqlmodel import Session

from fcd.errors import ConflictError
from fcd_console import choices
from fcd_console.addresses import url
from fcd_console.pages.dictionary.sections import section
from fcd_console.visit import Steward, Viewer, Visit
from fcd_dictionary.rule_sets import rule_sets
from fcd_dictionary.terms import coverage, value_maps, vocabularies
from fcd_dictionary.terms.coverage import Pair, Shown
from fcd_dictionary.terms.vocabularies import VocabularySettings
from fcd_manager.access.applications import list_applications
from fcd_manager.feeds.feeds import list_feeds
from fcd_runtime.storage.pages import Page, every

router = APIRouter()


@router.get("/vocabularies")
def list_vocabularies(visit: Viewer) -> Response:
    with visit.db.read() as session:
        page = vocabularies.list_vocabularies(
            session, visit.caller, visit.paging, with_retired=True
        )
        counts = vocabularies.count_terms(session, [each.name for each in page.items])
    return section(visit, "vocabularies", page=page, counts=counts)


@router.post("/vocabularies")
def add_vocabulary(visit: Steward) -> Response:
    with visit.attempt():
        name, settings = visit.required("name"), _settings(visit)
        with visit.db.write() as session, visit.about("name"):
            vocabularies.add_vocabulary(session, visit.caller, name, settings)
        return visit.redirect(_address(name), f"The vocabulary {name} is added.")
    return list_vocabularies(visit)


@router.get("/vocabulary")
def show_vocabulary(visit: Viewer, name: str) -> Response:
    with visit.db.read() as session:
        shown: dict[str, Any] = {
            "vocabulary": vocabularies.show_vocabulary(session, visit.caller, name),
            "terms": vocabularies.count_terms(session, [name])[name],
            "values": value_maps.list_values(session, visit.caller, visit.paging, vocabulary=name),
            "users": _users(visit, session, name),
        }
    return visit.page("dictionary/vocabulary.html", **shown)


@router.post("/vocabulary")
def change_vocabulary(visit: Steward, name: str) -> Response:
    with visit.attempt():
        with visit.db.write() as session:
            vocabularies.find_vocabulary(session, visit.caller, name)
            vocabularies.set_vocabulary(session, visit.caller, name, _settings(visit))
        return visit.redirect(_address(name), f"The vocabulary {name} is saved.")
    return show_vocabulary(visit, name)


@router.post("/vocabulary/retirement")
def retire_vocabulary(visit: Steward, name: str) -> Response:
    with visit.db.write() as session:
        if users := _users(visit, session, name):
            kind, user, _ = users[0]
            raise ConflictError(f"the {kind} '{user}' has this vocabulary; give it another first")
        vocabularies.set_retired(session, visit.caller, name, is_retired=True)
    return visit.redirect(_address(name), f"The vocabulary {name} is retired.")


@router.post("/vocabulary/restoration")
def restore_vocabulary(visit: Steward, name: str) -> Response:
    with visit.db.write() as session:
        vocabularies.set_retired(session, visit.caller, name, is_retired=False)
    return visit.redirect(_address(name), f"The vocabulary {name} is restored.")


@router.get("/compare")
def compare(visit: Viewer, left: str = "", right: str = "", show: Shown = Shown.ALL) -> Response:
    gaps, page = None, Page[Pair](items=[])
    with visit.db.read() as session:
        names = choices.vocabulary_names(session, visit.caller)
        left = left or next((each for each in names if each != right), "")
        right = right or next((each for each in names if each != left), "")
        if left and right:
            gaps = coverage.count_gaps(session, visit.caller, left, right)
            if part := gaps.worth_reading(show):
                page = coverage.side_by_side(session, visit.caller, left, right, part, visit.paging)
    return section(visit, "compare", left=left, right=right, show=show, gaps=gaps, page=page)


def _users(visit: Visit, session: Session, name: str) -> list[tuple[str, str, str]]:
    """The kind, name and address of whatever has the vocabulary."""
    users = []
    for application in every(partial(list_applications, session, visit.caller)):
        if application.vocabulary == name:
            users.append(("application", application.name, url("applications", application.name)))
    for feed in every(partial(list_feeds, session, visit.caller)):
        if not feed.is_retired and name in (feed.source_vocabulary, feed.destination_vocabulary):
            users.append(("feed", feed.name, url("feeds", feed.name)))
    for rule_set, document in rule_sets.active_documents(session, visit.caller.owner()).items():
        if document.get("vocabulary") == name:
            users.append(("rule set", rule_set, url("rules", rule_set)))
    return users


def _settings(visit: Visit) -> VocabularySettings:
    with visit.about("language"):
        language = vocabularies.checked_language(visit.required("language"))
    return VocabularySettings(language=language, strict=visit.is_ticked("strict"))


def _address(name: str) -> str:
    return url("dictionary", "vocabulary", name=name)
