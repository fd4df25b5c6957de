"""`ROUTERS` stand under `/v1`. OpenLineage's own, `openlineage.router`, stands under `/api/v1`."""

from fcd_120.lineage.routes import graph, stewardship

ROUTERS = (graph.router, stewardship.router)
