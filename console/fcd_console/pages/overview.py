"""Pages."""

from fastapi import APIRouter, Response

from fcd_console.addresses import url
from fcd_console.visit import Viewer

router = APIRouter()


@router.get("/")
def overview(visit: Viewer) -> Response:
    return visit.redirect(url("feeds"))


@router.get("/feeds/{name}")
def feed(name: str, visit: Viewer) -> Response:
    return visit.redirect(url("feeds", name, "settings"))
