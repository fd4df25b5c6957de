"""These pages show the dictionary. Terms and identifiers may hold `/`, so they go in the query."""

from fastapi import APIRouter

from fcd_console.pages.dictionary import search, terms, vocabularies

router = APIRouter()
for part in (search, terms, vocabularies):
    router.include_router(part.router, prefix="/dictionary")
