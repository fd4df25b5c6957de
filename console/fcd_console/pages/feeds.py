"""The feeds' pages list them, and add, change, agree to and retire one."""

from typing import Any

from fastapi import APIRouter, Response

from fcd.errors import count_of
from fcd_console import forms
from fcd_console.addresses import url
from fcd_console.forms import reader_fields, reader_settings
from fcd_console.page_requests import PageRequest, Steward, Viewer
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
def list_feeds(request: Viewer) -> Response:
    page = request.read(feeds.list_feeds, request.paging)
    return request.page("feeds/list.html", page=page)


@router.get("/_new")
def new_feed(request: Steward) -> Response:
    return _form(request, None)


@router.post("/_new")
def add_feed(request: Steward) -> Response:
    with request.attempt():
        route = {name: request.required(name) for name in ("name", "source", "destination")}
        owners = {
            name: request.text(name) for name in ("source_organization", "destination_organization")
        }
        new = feeds.NewFeed.model_validate(route | owners | _settings(request))
        feed = request.write(feeds.add_feed, new)
        return request.redirect(url("feeds", feed.name), _said(feed, "added"))
    return new_feed(request)


@router.get("/{name}/settings")
def feed_settings(name: str, request: Viewer) -> Response:
    return _form(request, request.read(feeds.find_feed, name))


@router.post("/{name}/settings")
def change_feed(name: str, request: Steward) -> Response:
    with request.attempt():
        with request.db.write() as session:
            stored = feeds.find_feed(session, request.caller, name).model_dump()
            # What stays is left out: it may name a vocabulary that only the other end can see.
            changes = {key: new for key, new in _settings(request).items() if new != stored[key]}
            settings = feeds.FeedSettings.model_validate(changes)
            feed = feeds.change_feed(session, request.caller, name, settings)
        return request.redirect(url("feeds", name), _said(feed, "saved"))
    return feed_settings(name, request)


@router.post("/{name}/agreement")
def agree(name: str, request: Steward) -> Response:
    request.write(feeds.agree, name)
    return request.redirect(url("feeds", name), f"You have agreed to the feed {name}.")


@router.post("/{name}/confirmation")
def confirm_vanishing(name: str, request: Steward, records: int) -> Response:
    done = confirmation.confirm(request.logs, request.caller, name, records)
    notice = f"{count_of(done.vanished, 'record')} vanished, and the receiver is told."
    return request.redirect(url("feeds", name), notice)


@router.post("/{name}/retirement")
def retire_feed(name: str, request: Steward) -> Response:
    request.write(feeds.retire_feed, name)
    return request.redirect(url("feeds"), f"The feed {name} is retired. Its history stays.")


def _form(request: PageRequest, feed: Feed | None) -> Response:
    offered = {
        "applications": forms.application_names(request),
        "rule_sets": forms.rule_set_names(request),
        "vocabularies": forms.vocabulary_names(request),
    }
    stored = feed.model_dump() | reader_fields(feed.reader) if feed else {}
    return request.page("feeds/form.html", feed=feed, stored=stored, offered=offered)


def _settings(request: PageRequest) -> dict[str, Any]:
    return {
        **{name: request.text(name) for name in _TEXTS},
        **{name: request.is_ticked(name) for name in ("withhold", "clean", "is_snapshot")},
        "engine": request.text("engine") or "local",
        "reader": reader_settings(request),
    }


def _said(feed: Feed, done: str) -> str:
    waiting = "" if feed.is_agreed else " It carries nothing until the other organization agrees."
    return f"The feed {feed.name} is {done}.{waiting}"
