"""What several routes take."""

from typing import Annotated

from fastapi import Depends, Query

from fcd_120.flows.analysis.filters import FlowFilter
from fcd_120.flows.analysis.graph import Network
from fcd_120.flows.model import Mode
from fcd_120.flows.network import network_of
from fcd_runtime.web.requests import Db, Viewer


def _network(caller: Viewer, db: Db) -> Network:
    with db.read() as session:
        return network_of(session, caller.owner())


OwnNetwork = Annotated[Network, Depends(_network)]


async def _filter(
    network: OwnNetwork,
    where: Annotated[
        list[str] | None,
        Query(description="`TAXONOMY=ELEMENT`; OR within a taxonomy, and AND across them."),
    ] = None,
    mode: Annotated[
        Mode, Query(description="`exact` wants flows that carry a chosen element whole.")
    ] = "any",
) -> FlowFilter:
    return FlowFilter(network.space, where or (), mode)


Chosen = Annotated[FlowFilter, Depends(_filter)]
