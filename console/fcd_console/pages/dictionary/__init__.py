"""The dictionary. Terms and identifiers may hold `/` and `#`, so they go in the query."""

from fastapi import APIRouter

from fcd_console.pages.dictionary import concepts, queue, search, terms, transfer, vocabularies

router = APIRouter()
for part in (search, concepts, terms, queue, vocabularies, transfer):
    router.include_router(part.router, prefix="/dictionary")
