"""Concept flows. Names may hold slashes, so they stand in queries and not in paths."""

from fastapi import APIRouter

from fcd_console.pages.flows import editing, network

router = APIRouter()
for part in (network, editing):
    router.include_router(part.router, prefix="/flows")
