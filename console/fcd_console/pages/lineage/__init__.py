"""Operational lineage: search, the graph, runs, stitching, concepts and impact."""

from fastapi import APIRouter

from fcd_console.pages.lineage import concepts, impact, nodes, runs, search, stitching

router = APIRouter()
for part in (search, nodes, runs, concepts, impact, stitching):
    router.include_router(part.router, prefix="/lineage")
