"""Concept flows. Names may hold slashes, so they stand in queries and not in paths."""

from fastapi import APIRouter

from fcd_console.pages.flows import discovery, exploring, files, groups, systems, taxonomies

router = APIRouter()
for part in (exploring, discovery, systems, groups, taxonomies, files):
    router.include_router(part.router, prefix="/flows")
