"""Evidence is what the feeds and the OpenLineage graph have seen pass between two systems."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain

from sqlmodel import Session, select

from fcd_120.exchanges.store import setups_of
from fcd_120.exchanges.traffic import Traffic, traffic
from fcd_120.flows.analysis import sets
from fcd_120.flows.analysis.graph import FlowLink, Network
from fcd_120.flows.discovery.hops import Ends, Hop, SystemMatcher, hops_of
from fcd_120.lineage.names import dataset_of
from fcd_120.lineage.tables import AssignedConcept, StatedConcept
from fcd_runtime.callers import Caller
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import microseconds, moment_at


@dataclass
class FlowEvidence:
    """A flow's evidence is the jobs and the feeds that show it."""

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
        """Return the ids of the data sets that were read and written, in pairs."""
        return {(hop.source or "", hop.target or "") for hop in self.hops}

    def identifiers(self, by_dataset: Mapping[str, set[str]]) -> set[str]:
        """Return the concepts. A job passes those that its ends share, if both name any."""
        identifiers = {each.concept for feed in self.feeds for each in feed.concepts}
        for source, target in self.datasets:
            read, written = by_dataset.get(source, set()), by_dataset.get(target, set())
            identifiers |= read & written if read and written else read | written
        return identifiers

    def mean_level(self, level: str) -> float | None:
        """Return the feeds' `completeness` or `accuracy`, weighted by their records."""
        measured = [feed for feed in self.feeds if getattr(feed, level) is not None]
        records = sum(feed.records for feed in measured)
        return sum(getattr(f, level) * f.records for f in measured) / records if records else None

    def since(self, moment: datetime) -> "FlowEvidence":
        """Leave out the jobs, feeds and columns that had stopped by then."""
        feeds = []
        for feed in self.feeds:
            if feed.last_at >= moment:
                concepts = [each for each in feed.concepts if each.last_at >= moment]
                feeds.append(feed.model_copy(update={"concepts": concepts}))
        start = microseconds(moment)
        return FlowEvidence([hop for hop in self.hops if hop.at >= start], feeds)


class SeenFlows:
    """The seen flows hold the evidence for each pair of systems that anything passed between."""

    def __init__(self, session: Session, organization: str, network: Network) -> None:
        caller = Caller("discovery", organization, kind="system")
        matcher = SystemMatcher(organization, network, setups_of(session, caller).values())
        graph = hops_of(session, organization, matcher)
        self.between = {ends: FlowEvidence(hops) for ends, hops in graph.between.items()}
        matches = dict(graph.matches)
        for feed in traffic(session, caller):
            source = matcher.application(feed.source, feed.source_organization)
            destination = matcher.application(feed.destination, feed.destination_organization)
            matches |= {source.system: source, destination.system: destination}
            if source.system != destination.system:
                ends = source.system, destination.system
                self.between.setdefault(ends, FlowEvidence()).feeds.append(feed)
        self.unknown_systems = {
            name: matches[name] for name in matches.keys() - network.systems.keys()
        }
        """These are seen, but the network has no system for them yet."""


def concepts_by_dataset(
    session: Session, organization: str, datasets: Collection[str]
) -> Mapping[str, set[str]]:
    are_theirs = among(session, StatedConcept.dataset, datasets)
    stated = select(StatedConcept.node, StatedConcept.concept).where(are_theirs)
    assigned = select(AssignedConcept.node, AssignedConcept.concept)
    assigned = assigned.filter_by(organization=organization)
    concepts = defaultdict(set)
    for column, concept in dict([*session.exec(stated), *session.exec(assigned)]).items():
        concepts[dataset_of(column)].add(concept)
    return concepts


def elements_for(network: Network, identifiers: set[str], beyond: FlowLink | None) -> list[str]:
    """Return the elements of the concept taxonomy that a flow would need, beyond those it has.

    A concept such as a name may belong to several. If none of them is there yet, it adds the one of
    whose concepts the largest share is seen and still unexplained.
    """
    tree = network.space.concepts
    if tree is None:
        return []
    level = network.space.level_of(tree.name)
    covered = sets.leaves_at(beyond.carried, level) if beyond else 0
    owners = list(filter(None, map(network.elements_by_identifier.get, sorted(identifiers))))
    needed = []
    for elements in sorted(owners, key=lambda each: (len(each), tree.mask_of(each).bit_count())):
        if not tree.mask_of(elements) & covered:
            open_ones = (each for each in owners if not tree.mask_of(each) & covered)
            seen = Counter(chain.from_iterable(open_ones))
            best = max(sorted(elements), key=lambda e: seen[e] / len(network.identifiers[e]))
            needed.append(best)
            covered |= tree.masks[best]
    return sorted(needed)
