"""The lists' routes show and register reference lists."""

from fastapi import APIRouter, Response

from fcd.errors import Place
from fcd_dictionary.lists import reference_lists
from fcd_dictionary.lists.reference_lists import ListView
from fcd_dictionary.web import Reading, Version, table_in
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import Body, Db, Pages, SetLimits, Steward, Viewer, takes

router = APIRouter(tags=["rules"])


@router.get("/lists")
def list_lists(caller: Viewer, db: Db, paging: Pages) -> Page[ListView]:
    with db.read() as session:
        return reference_lists.list_lists(session, caller, paging)


@router.get(
    "/lists/{name}", response_class=Response, responses={200: {"content": {"text/csv": {}}}}
)
def show_list(name: str, caller: Viewer, db: Db, version: Version = None) -> Response:
    with db.read() as session:
        rows = reference_lists.list_content(session, caller.owner(), name, version)
    return Response(rows.write_csv(), media_type="text/csv")


@router.post("/lists/{name}/versions", openapi_extra=takes("text/csv", "application/json"))
def add_list_version(
    name: str, caller: Steward, body: Body, db: Db, limits: SetLimits, reading: Reading
) -> ListView:
    place = Place("the list")
    table = table_in(body, place, reading, limits)
    with db.write() as session:
        return reference_lists.register_list(session, caller, name, table, place)
