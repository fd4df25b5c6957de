"""Discovery compares the declared flows with those seen, and declares what a steward accepts."""

from collections import Counter
from datetime import datetime, timedelta
from typing import Literal, get_args

from pydantic import BaseModel, Field
from sqlmodel import Session

from fcd.errors import NotFoundError
from fcd_120.flows.discovery import evidence
from fcd_120.flows.discovery.evidence import FlowEvidence, SeenFlows
from fcd_120.flows.discovery.hops import Ends
from fcd_120.flows.editing.flows import add_group
from fcd_120.flows.editing.systems import may_be_alias, set_system
from fcd_120.flows.model import Flow, Group, SystemSettings, unknown
from fcd_120.flows.network import begin_change, network_of
from fcd_120.flows.tables import SystemRow
from fcd_120.lineage.listing import page_by_key
from fcd_120.lineage.queries.edges import LATEST
from fcd_120.lineage.queries.nodes import node_fields
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.pages import Page, Paging

State = Literal["undeclared", "confirmed", "stale"]

STATES: tuple[State, ...] = get_args(State)
DAYS = 30
MOST_DAYS = 36_500


class Discovered(BaseModel):
    producer: str
    consumer: str
    state: State
    last_seen_at: datetime | None = Field(description="Null if it has never been seen.")
    feeds: list[str] = []
    jobs: list[str] = Field(default=[], description="OpenLineage's.")
    concepts: list[str] = Field(default=[], description="The elements that are seen on it.")
    undeclared_concepts: list[str] = Field(default=[], description="Accepting it adds these.")
    new_systems: list[str] = Field(default=[], description="Accepting it adds these too.")
    completeness: float | None = Field(default=None, description="On its feeds' last day.")
    accuracy: float | None = None
    assertions_passed: int = Field(default=0, description="Of the data sets that its jobs write.")
    assertions_failed: int = 0

    @property
    def is_proposal(self) -> bool:
        return self.state == "undeclared" or bool(self.undeclared_concepts)


class Discovery:
    """A discovery gives each flow its state. One counts as seen if it was within so many days."""

    def __init__(self, session: Session, organization: str, days: int = DAYS) -> None:
        self._session, self._organization = session, organization
        self.network = network_of(session, organization)
        self.seen = SeenFlows(session, organization, self.network)
        self._since = now() - timedelta(days=days)
        self.states: dict[Ends, State] = {
            ends: "stale" for ends, link in self.network.links.items() if not link.is_loop
        }
        for ends, seen in self.seen.between.items():
            if seen.last_seen >= self._since:
                self.states[ends] = "confirmed" if ends in self.states else "undeclared"

    def counts(self) -> Counter[State]:
        return Counter(self.states.values())

    def page(self, paging: Paging, state: State | None = None) -> Page[Discovered]:
        """List the flows in the order of `STATES`, so that proposals come first."""
        keyed = {
            "\n".join([str(STATES.index(own)), *ends]): ends
            for ends, own in self.states.items()
            if state in (None, own)
        }
        page = page_by_key(paging, keyed)
        return Page(items=self.described(page.items), next=page.next)

    def evidence_for(self, ends: Ends) -> FlowEvidence | None:
        """Return a flow's recent evidence, or for a stale flow, all that there ever was."""
        whole = self.seen.between.get(ends)
        return whole.since(self._since) if whole and self.states.get(ends) != "stale" else whole

    def described(self, flows: list[Ends]) -> list[Discovered]:
        seen_on = {ends: seen for ends in flows if (seen := self.evidence_for(ends))}
        pairs = {pair for seen in seen_on.values() for pair in seen.datasets}
        datasets = {dataset for pair in pairs for dataset in pair}
        held = evidence.concepts_by_dataset(self._session, self._organization, datasets)
        described = []
        for producer, consumer in flows:
            state = self.states[producer, consumer]
            found = Discovered(producer=producer, consumer=consumer, state=state, last_seen_at=None)
            if seen := seen_on.get((producer, consumer)):
                self._add_evidence(found, seen, seen.identifiers(held))
            described.append(found)
        return described

    def _add_evidence(self, found: Discovered, seen: FlowEvidence, identifiers: set[str]) -> None:
        ends = (found.producer, found.consumer)
        found.last_seen_at, found.jobs = seen.last_seen, seen.jobs
        found.feeds = [feed.feed for feed in seen.feeds]
        found.new_systems = [name for name in ends if name in self.seen.unknown_systems]
        found.concepts = evidence.elements_for(self.network, identifiers, None)
        if found.state != "stale":
            declared = self.network.links.get(ends)
            found.undeclared_concepts = evidence.elements_for(self.network, identifiers, declared)
        found.completeness = seen.mean_level("completeness")
        found.accuracy = seen.mean_level("accuracy")
        written = node_fields(self._session, {target for _, target in seen.datasets}, LATEST)
        for quality in filter(None, (node["quality"] for node in written.values())):
            found.assertions_passed += quality.passed
            found.assertions_failed += quality.failed


def accept(
    database: Database, organization: str, producer: str, consumer: str, days: int = DAYS
) -> Flow:
    """Declare a flow as it is seen, with the systems that it needs. Its boundaries are whole."""
    with database.read() as session:
        discovery, ends = Discovery(session, organization, days), (producer, consumer)
        known = [*discovery.network.systems, *discovery.seen.unknown_systems]
        for name in ends:
            if name not in known:
                raise unknown("system", name, known)
        found = discovery.described([ends])[0] if ends in discovery.states else None
    if found is None or not found.is_proposal:
        raise NotFoundError(f"nothing undeclared is seen from '{producer}' to '{consumer}'")
    tree = discovery.network.space.concepts
    group = Group(elements={tree.name: found.undeclared_concepts} if tree else {})
    with database.write() as session:
        begin_change(session, organization)
        for name in found.new_systems:
            _, seen_as, kind = discovery.seen.unknown_systems[name]
            # With the alias, the system is still recognized once a steward has renamed it.
            aliases = [seen_as] if may_be_alias(seen_as) else []
            if not session.get(SystemRow, (organization, name)):
                set_system(session, organization, name, SystemSettings(type=kind, aliases=aliases))
        return add_group(session, organization, producer, consumer, group)
