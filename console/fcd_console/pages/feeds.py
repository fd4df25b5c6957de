"""Feeds: the list, and adding, changing, agreeing to and retiring one."""

from typing import Any

from fastapi import APIRouter, Response

from fcd.errors import count_of
from fcd_console import choices
from fcd_console.addresses import url
from fcd_console.reading import reader_fields, reader_settings
from fcd_console.visit import Steward, Viewer, Visit
from fcd_manager.corrections import confirmation
from fcd_manager.feeds import feeds
from fcd_manager.feeds.tables import Feed

router = APIRouter(prefix="/feeds")

_TEXTS = (
    "rule_set",
    "source_vocabulary",
    "destination_vocabulary",
    "schedule",
    "keep_payloads",
    "keep_history",
)


@router.get("")
def list_feeds(visit: Viewer) -> Response:
    with visit.db.read() as session:
        page = feeds.list_feeds(session, visit.caller, visit.paging)
    return visit.page("feeds/list.html", page=page)


@router.get("/_new")
def new_feed(visit: Steward) -> Response:
    return _form(visit, None)


@router.post("/_new")
def add_feed(visit: Steward) -> Response:
    with visit.attempt():
        route = {name: visit.required(name) for name in ("name", "source", "destination")}
        owners = {
            name: visit.text(name) for name in ("source_organization", "destination_organization")
        }
        new = feeds.NewFeed.model_validate(route | owners | _settings(visit))
        with visit.db.write() as session:
            feed = feeds.add_feed(session, visit.caller, new)
        return visit.redirect(url("feeds", feed.name), _said(feed, "added"))
    return new_feed(visit)


@router.get("/{name}/settings")
def feed_settings(name: str, visit: Viewer) -> Response:
    with visit.db.read() as session:
        feed = feeds.find_feed(session, visit.caller, name)
    return _form(visit, feed)


@router.post("/{name}/settings")
def change_feed(name: str, visit: Steward) -> Response:
    with visit.attempt():
        with visit.db.write() as session:
            stored = feeds.find_feed(session, visit.caller, name).model_dump()
            # What stays is left out: it may name a vocabulary that only the other end can see.
            changes = {key: new for key, new in _settings(visit).items() if new != stored[key]}
            settings = feeds.FeedSettings.model_validate(changes)
            feed = feeds.change_feed(session, visit.caller, name, settings)
        return visit.redirect(url("feeds", name), _said(feed, "saved"))
    return feed_settings(name, visit)


@router.post("/{name}/agreement")
def agree(name: str, visit: Steward) -> Response:
    with visit.db.write() as session:
        feeds.agree(session, visit.caller, name)
    return visit.redirect(url("feeds", name), f"You have agreed to the feed {name}.")


@router.post("/{name}/confirmation")
def confirm_vanishing(name: str, visit: Steward, records: int) -> Response:
    done = confirmation.confirm(visit.manager.logs, visit.caller, name, records)
    notice = f"{count_of(done.vanished, 'record')} vanished, and the receiver is told."
    return visit.redirect(url("feeds", name), notice)


@router.post("/{name}/retirement")
def retire_feed(name: str, visit: Steward) -> Response:
    with visit.db.write() as session:
        feeds.retire_feed(session, visit.caller, name)
    return visit.redirect(url("feeds"), f"The feed {name} is retired. Its history stays.")


def _form(visit: Visit, feed: Feed | None) -> Response:
    with visit.db.read() as session:
        offered = {
            "applications": choices.application_names(session, visit.caller),
            "rule_sets": choices.rule_set_names(session, visit.caller),
            "vocabularies": choices.vocabulary_names(session, visit.caller),
        }
    stored = feed.model_dump() | reader_fields(feed.reader) if feed else {}
    return visit.page("feeds/form.html", feed=feed, stored=stored, offered=offered)


def _settings(visit: Visit) -> dict[str, Any]:
    return {
        **{name: visit.text(name) for name in _TEXTS},
        **{name: visit.is_ticked(name) for name in ("withhold", "is_snapshot")},
        "engine": visit.text("engine") or "local",
        "reader": reader_settings(visit),
    }


def _said(feed: Feed, done: str) -> str:
    waiting = "" if feed.is_agreed else " It carries nothing until the other organization agrees."
    return f"The feed {feed.name} is {done}.{waiting}"
