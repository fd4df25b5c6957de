"""The lists, their versions, and the difference between two."""

from fastapi import APIRouter, Response

from fcd.errors import Place
from fcd_console.addresses import url
from fcd_console.version_numbers import Version, number_in
from fcd_console.visit import Steward, Viewer
from fcd_dictionary.lists import edits, reference_lists
from fcd_dictionary.rule_sets import rule_sets

router = APIRouter()

_VERSIONS_A_PAGE = 10


@router.get("")
def list_lists(visit: Viewer) -> Response:
    with visit.db.read() as session:
        page = reference_lists.list_lists(session, visit.caller, visit.paging)
        users = rule_sets.users_of_lists(session, visit.caller.owner())
    return visit.page("lists/list.html", page=page, users=users)


@router.get("/{name}")
def show_list(name: str, visit: Viewer, version: Version = None, q: str = "") -> Response:
    owner = visit.caller.owner()
    older = visit.paging_by("older", _VERSIONS_A_PAGE)
    with visit.db.read() as session:
        latest = reference_lists.find_list(session, owner, name)
        rows = reference_lists.list_content(session, owner, name, version or latest.version)
        versions = reference_lists.list_versions(session, owner, name, older)
        users = rule_sets.users_of_lists(session, owner).get(name, [])
    return visit.page(
        "lists/rows.html",
        latest=latest,
        version=version or latest.version,
        rows=rows,
        page=edits.page_of_rows(rows, q, visit.paging),
        versions=versions,
        users=users,
    )


@router.get("/{name}/compare")
def compare(name: str, visit: Viewer, old: Version = None, new: Version = None) -> Response:
    owner = visit.caller.owner()
    with visit.db.read() as session:
        latest = reference_lists.find_list(session, owner, name)
        new = new or latest.version
        old = old or max(new - 1, 1)
        before, after = (reference_lists.list_content(session, owner, name, n) for n in (old, new))
    difference = edits.compare_rows(before, after)
    page = edits.page_of_rows(difference.rows, "", visit.paging)
    return visit.page(
        "lists/compare.html", latest=latest, old=old, new=new, difference=difference, page=page
    )


@router.get("/{name}/download")
def download(name: str, visit: Viewer, version: Version = None) -> Response:
    with visit.db.read() as session:
        rows = reference_lists.list_content(session, visit.caller.owner(), name, version)
    return visit.download(edits.for_spreadsheets(rows), f"{name}.csv")


@router.post("/{name}")
def restore(name: str, visit: Steward) -> Response:
    number = number_in(visit, "version")
    with visit.attempt():
        with visit.db.write() as session:
            rows = reference_lists.list_content(session, visit.caller.owner(), name, number)
            new = reference_lists.register_rows(session, visit.caller, name, rows, Place(name))
        notice = f"Version {new.version} is the latest, with the rows of version {number}."
        return visit.redirect(url("lists", name), notice)
    return show_list(name, visit)
