"""Declared flows beside those that are seen."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict

from fcd_120.flows.discovery import DAYS, MOST_DAYS, Discovered, Discovery, State, accept
from fcd_120.flows.model import Flow
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import Db, Pages, Steward, Viewer

router = APIRouter(prefix="/flows/discovery", tags=["flows"])

Days = Annotated[int, Query(ge=1, le=MOST_DAYS, description="What is older counts as not seen.")]


class Proposal(BaseModel):
    model_config = ConfigDict(extra="forbid")

    producer: str
    consumer: str


@router.get("")
def discover_flows(
    caller: Viewer, db: Db, paging: Pages, state: State | None = None, days: Days = DAYS
) -> Page[Discovered]:
    """Every flow that is declared, or seen in feeds or OpenLineage events."""
    with db.read() as session:
        return Discovery(session, caller.owner(), days).page(paging, state)


@router.post("/accept")
def accept_flow(proposal: Proposal, caller: Steward, db: Db, days: Days = DAYS) -> Flow:
    """Declare what is seen between two systems."""
    return accept(db, caller.owner(), proposal.producer, proposal.consumer, days)
