"""These pages show concept flows. Names may hold slashes, so they go in the query."""

from fastapi import APIRouter

from fcd_console.pages.flows import editing, network

router = APIRouter()
for part in (network, editing):
    router.include_router(part.router, prefix="/flows")
