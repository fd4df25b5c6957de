"""These pages show operational lineage: the graph, runs, stitches, concepts and impact."""

from fastapi import APIRouter

from fcd_console.pages.lineage import concepts, nodes, runs, stitching

router = APIRouter()
for part in (nodes, runs, concepts, stitching):
    router.include_router(part.router, prefix="/lineage")
