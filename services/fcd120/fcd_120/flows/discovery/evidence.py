"""What a sighting says of the data: its concepts, and its quality."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from itertools import chain

from sqlmodel import Session, select

from fcd_120.flows.analysis import sets
from fcd_120.flows.analysis.graph import Link, Network
from fcd_120.flows.discovery.sightings import Sighting
from fcd_120.lineage.names import dataset_of
from fcd_120.lineage.tables import Assignment, Carrier
from fcd_runtime.storage.bulk import among


def concepts_by_dataset(
    session: Session, organization: str, datasets: Collection[str]
) -> Mapping[str, set[str]]:
    stated = select(Carrier.node, Carrier.concept).where(among(session, Carrier.dataset, datasets))
    assigned = select(Assignment.node, Assignment.concept).filter_by(organization=organization)
    concepts = defaultdict(set)
    for column, concept in dict([*session.exec(stated), *session.exec(assigned)]).items():
        concepts[dataset_of(column)].add(concept)
    return concepts


def identifiers_in(sighting: Sighting, held: Mapping[str, set[str]]) -> set[str]:
    """Of a job, the concepts that its input and its output share, if both name any."""
    identifiers = {each.concept for feed in sighting.feeds for each in feed.concepts}
    for source, target in sighting.datasets:
        read, written = held.get(source, set()), held.get(target, set())
        identifiers |= read & written if read and written else read | written
    return identifiers


def elements_for(network: Network, identifiers: set[str], beyond: Link | None) -> list[str]:
    """The elements of the concept taxonomy that a flow would need, beyond those it has.

    A concept such as a name may belong to several. If none of them is there yet, it adds the one
    of whose concepts the largest share is seen and still unexplained.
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


def mean_level(sighting: Sighting, level: str) -> float | None:
    """Of several feeds, weighted by their records."""
    measured = [feed for feed in sighting.feeds if getattr(feed, level) is not None]
    records = sum(feed.records for feed in measured)
    return sum(getattr(f, level) * f.records for f in measured) / records if records else None
