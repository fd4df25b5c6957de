"""Reference lists: their rows and versions, uploads, and edits."""

from fastapi import APIRouter

from fcd_console.pages.lists import grid, uploads, versions

router = APIRouter()
for part in (uploads, versions, grid):
    router.include_router(part.router, prefix="/lists")
