"""What the feeds and the OpenLineage graph have seen pass from one system to another."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlmodel import Session

from fcd.access import Caller
from fcd_120.exchanges.store import passages_of
from fcd_120.exchanges.traffic import Traffic, traffic
from fcd_120.flows.analysis.graph import Network
from fcd_120.flows.discovery.hops import Ends, Hop, hops_of
from fcd_120.flows.discovery.placing import Placing
from fcd_runtime.storage.columns import microseconds, moment_at


@dataclass
class Sighting:
    hops: Sequence[Hop] = ()
    feeds: list[Traffic] = field(default_factory=list)

    @property
    def last_seen(self) -> datetime:
        moments = [feed.last_at for feed in self.feeds]
        if self.hops:
            moments.append(moment_at(max(hop.at for hop in self.hops)))
        return max(moments)

    @property
    def jobs(self) -> list[str]:
        return sorted({hop.job for hop in self.hops if hop.job})

    @property
    def datasets(self) -> set[Ends]:
        """The ids of those that were read and written."""
        return {(hop.source or "", hop.target or "") for hop in self.hops}

    def since(self, moment: datetime) -> "Sighting":
        """Without the jobs, feeds and columns that had stopped by then."""
        feeds = []
        for feed in self.feeds:
            if feed.last_at >= moment:
                concepts = [each for each in feed.concepts if each.last_at >= moment]
                feeds.append(feed.model_copy(update={"concepts": concepts}))
        start = microseconds(moment)
        return Sighting([hop for hop in self.hops if hop.at >= start], feeds)


class Sightings:
    def __init__(self, session: Session, organization: str, network: Network) -> None:
        caller = Caller("discovery", organization, kind="system")
        placing = Placing(organization, network, passages_of(session, caller).values())
        graph = hops_of(session, organization, placing)
        self.between = {ends: Sighting(hops) for ends, hops in graph.between.items()}
        places = dict(graph.places)
        for feed in traffic(session, caller):
            source = placing.application(feed.source, feed.source_organization)
            destination = placing.application(feed.destination, feed.destination_organization)
            places |= {source.system: source, destination.system: destination}
            if source.system != destination.system:
                ends = source.system, destination.system
                self.between.setdefault(ends, Sighting()).feeds.append(feed)
        self.strangers = {name: places[name] for name in places.keys() - network.systems.keys()}
        """What is seen, and no system stands for yet."""
