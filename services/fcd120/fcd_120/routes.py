"""These routers of FCD.120 stand under `/v1`."""

from fcd_120.exchanges import routes as exchanges
from fcd_120.flows import routes as flows
from fcd_120.lineage import routes as lineage

ROUTERS = (lineage.router, exchanges.router, flows.router)
