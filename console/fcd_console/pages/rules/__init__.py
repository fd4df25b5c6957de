"""These pages show the versions of rule sets, edit them, and try them on stored records."""

from fastapi import APIRouter

from fcd_console.pages.rules import editor, versions

router = APIRouter()
for part in (editor, versions):
    router.include_router(part.router, prefix="/rules")
