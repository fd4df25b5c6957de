"""Stewards keep their feeds through these routes."""

from fastapi import APIRouter

from fcd_manager.feeds import feeds
from fcd_manager.feeds.tables import Feed
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import Db, Pages, Steward, Viewer

router = APIRouter(tags=["stewardship"])


@router.get("/feeds")
def list_feeds(caller: Viewer, db: Db, paging: Pages) -> Page[Feed]:
    with db.read() as session:
        return feeds.list_feeds(session, caller, paging)


@router.post("/feeds", status_code=201)
def add_feed(new: feeds.NewFeed, caller: Steward, db: Db) -> Feed:
    """Add a feed. One with another organization carries nothing until a steward there agrees."""
    with db.write() as session:
        return feeds.add_feed(session, caller, new)


@router.patch("/feeds/{name}")
def change_feed(name: str, settings: feeds.FeedSettings, caller: Steward, db: Db) -> Feed:
    """Change a feed, or reopen a retired one. Another organization must then agree again."""
    with db.write() as session:
        return feeds.change_feed(session, caller, name, settings)


@router.delete("/feeds/{name}")
def retire_feed(name: str, caller: Steward, db: Db) -> Feed:
    with db.write() as session:
        return feeds.retire_feed(session, caller, name)


@router.put("/feeds/{name}/agreement")
def agree(name: str, caller: Steward, db: Db) -> Feed:
    with db.write() as session:
        return feeds.agree(session, caller, name)
