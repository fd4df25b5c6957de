"""These pages list the entity sets, add and remove one, and keep its feeds and settings."""

from fastapi import APIRouter, Response

from fcd_console import forms
from fcd_console.addresses import url
from fcd_console.page_requests import PageRequest, Steward, Viewer
from fcd_console.pages.entities.shared import frame, reading
from fcd_manager.entities import members, sets
from fcd_manager.feeds.feeds import list_feeds

router = APIRouter(prefix="/entities")


@router.get("")
def list_sets(request: Viewer) -> Response:
    page = request.read(sets.list_sets, request.paging)
    everyones = request.read(members.memberships)
    theirs = [each for each in everyones if not request.caller.may_see(each.organization)]
    return request.page("entities/sets.html", page=page, theirs=theirs)


@router.get("/_new")
def new_set(request: Steward) -> Response:
    feeds = [feed for feed in request.read_all(list_feeds) if not feed.is_retired]
    vocabularies = forms.vocabulary_names(request)
    return request.page("entities/new.html", feeds=feeds, vocabularies=vocabularies)


@router.post("/_new")
def add_set(request: Steward) -> Response:
    with request.attempt():
        name, feeds = request.required("name"), request.texts("feeds")
        new = sets.NewSet(name=name, feeds=feeds, vocabulary=request.text("vocabulary"))
        request.write(sets.add_set, new)
        return _to_settings(request, name, f"The entity set {name} is added.")
    return new_set(request)


@router.get("/{name}/settings")
def show_settings(name: str, request: Viewer) -> Response:
    with reading(request, name) as masking:
        values = frame(request, masking)
        values["has_own"] = bool(masking.stored.given.match)
    taken = {member.feed for member in values["entity_set"].feeds}
    offered = [feed for feed in forms.feed_names(request) if feed not in taken]
    return request.page("entities/settings.html", offered=offered, **values)


@router.post("/{name}/settings")
def change_settings(name: str, request: Steward) -> Response:
    with request.attempt(), request.about("text"):
        request.write(sets.change_settings, name, sets.SetSettings(match=request.typed("text")))
        return _to_settings(request, name, "The settings are saved, and all is matched again.")
    return show_settings(name, request)


@router.post("/{name}/match")
def match_again(name: str, request: Steward) -> Response:
    request.write(sets.match_again, name)
    return _to_settings(request, name, "All records are matched again.")


@router.post("/{name}/removal")
def remove_set(name: str, request: Steward) -> Response:
    request.write(sets.remove_set, name)
    notice = f"The entity set {name} is removed. Its feeds keep their records."
    return request.redirect(url("entities"), notice)


@router.post("/{name}/feeds")
def add_feed(name: str, request: Steward) -> Response:
    with request.attempt(), request.about("feed"):
        feed = request.required("feed")
        member = request.write(members.add_member, name, feed, request.text("organization"))
        return _to_settings(request, name, f"The feed {feed} is added.{_waiting(member)}")
    return show_settings(name, request)


@router.post("/{name}/feeds/removal")
def remove_feed(name: str, request: Steward) -> Response:
    request.write(members.remove_member, name, feed := request.required("feed"))
    return _to_settings(request, name, f"The feed {feed} is taken out.")


@router.post("/{name}/agreement")
def agree(name: str, request: Steward) -> Response:
    member = request.write(members.agree, name, request.required("feed"))
    notice = f"You have agreed that {member.feed} is in the set {name}.{_waiting(member)}"
    return request.redirect(url("entities"), notice)


@router.post("/{name}/withdrawal")
def withdraw(name: str, request: Steward) -> Response:
    member = request.write(members.withdraw, name, request.required("feed"))
    notice = f"Your agreement is withdrawn. The records of {member.feed} have left the set {name}."
    return request.redirect(url("entities"), notice)


def _to_settings(request: PageRequest, name: str, notice: str) -> Response:
    return request.redirect(url("entities", name, "settings"), notice)


def _waiting(member: members.MemberView) -> str:
    awaited = " and ".join(member.awaited)
    return f" Its records stay out without the agreement of {awaited}." if awaited else ""
