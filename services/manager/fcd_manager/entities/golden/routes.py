"""Stewards add golden feeds through these routes, and agree to them."""

from fastapi import APIRouter

from fcd_manager.entities.golden import feeds
from fcd_manager.entities.golden.feeds import GoldenFeedView, NewGoldenFeed
from fcd_runtime.web.requests import Db, Steward, Viewer

router = APIRouter(tags=["entities"])


@router.post("/entity-sets/{name}/golden-feeds", status_code=201)
def add_golden_feed(name: str, new: NewGoldenFeed, caller: Steward, db: Db) -> GoldenFeedView:
    """Add a feed that brings the set's golden records to a receiver."""
    with db.write() as session:
        return feeds.add_golden_feed(session, caller, name, new)


@router.get("/golden-feeds")
def list_golden_feeds(caller: Viewer, db: Db) -> list[GoldenFeedView]:
    """List the golden feeds that your organization sends or gets, or that want its records."""
    with db.read() as session:
        return feeds.list_golden_feeds(session, caller)


@router.put("/golden-feeds/{feed}/agreement")
def agree_to_golden_feed(feed: str, caller: Steward, db: Db) -> GoldenFeedView:
    with db.write() as session:
        return feeds.agree(session, caller, feed)


@router.delete("/golden-feeds/{feed}/agreement")
def withdraw_from_golden_feed(feed: str, caller: Steward, db: Db) -> GoldenFeedView:
    with db.write() as session:
        return feeds.withdraw(session, caller, feed)
