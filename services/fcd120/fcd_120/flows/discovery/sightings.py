"""What the feeds and the OpenLineage graph have seen pass from one system to another."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

import sqlalchemy as sa
from sqlmodel import Session, col, select

from fcd.access import Caller
from fcd.storage.columns import moment_at
from fcd_120.exchanges import names as own_names
from fcd_120.exchanges.store import passages_of
from fcd_120.exchanges.traffic import Traffic, traffic
from fcd_120.flows.analysis.graph import Network
from fcd_120.flows.model import SystemType
from fcd_120.flows.tables import LONGEST_NAME
from fcd_120.lineage.queries.edges import LATEST, last_seen
from fcd_120.lineage.tables import EdgeRow, NodeRow

Ends = tuple[str, str]

_STEP = re.compile(r"[./]")


class Stranger(NamedTuple):
    """Something that is seen, and that no system stands for yet."""

    seen_as: str
    type: SystemType


@dataclass
class Sighting:
    last_seen: datetime
    feeds: list[Traffic] = field(default_factory=list)
    jobs: set[str] = field(default_factory=set)
    datasets: set[Ends] = field(default_factory=set)
    """The ids of those that were read and written."""


class Sightings:
    def __init__(self, session: Session, organization: str, network: Network) -> None:
        self._organization, self._network = organization, network
        self.between: dict[Ends, Sighting] = {}
        self.strangers: dict[str, Stranger] = {}
        caller = Caller("discovery", organization, kind="system")
        for feed in traffic(session, caller):
            source = self._application(feed.source, feed.source_organization)
            destination = self._application(feed.destination, feed.destination_organization)
            if source != destination:
                self._note((source, destination), feed.last_at).feeds.append(feed)
        self._read_graph(session, caller)

    def _read_graph(self, session: Session, caller: Caller) -> None:
        """FCD's own jobs are its feeds again. Their data sets lie in the feeds' applications."""
        own: dict[tuple[str, str], str] = {}
        for passage in passages_of(session, caller).values():
            sender, receiver = passage.sender, passage.receiver
            own[own_names.sent(passage)] = self._application(
                sender.application, sender.organization
            )
            own[own_names.delivered(passage)] = self._application(
                receiver.application, receiver.organization
            )
        namespaces = {namespace for namespace, _ in own}
        columns = NodeRow.id, NodeRow.kind, NodeRow.namespace, NodeRow.name
        nodes = select(*columns).filter_by(organization=self._organization)
        systems: dict[str, str | None] = defaultdict(lambda: None)
        jobs: dict[str, str] = {}
        for node, kind, namespace, name in session.exec(nodes.where(NodeRow.kind != "column")):
            if namespace in namespaces:
                systems[node] = own.get((namespace, name))
            elif kind == "job":
                systems[node], jobs[node] = self._claimant(namespace, name), name
            else:
                claimant = self._claimant(namespace, name)
                systems[node] = claimant or self._stranger(Stranger(namespace, "database"))
        for source, job, target, at in self._edges(session):
            way = filter(None, (systems[source], systems[job], systems[target]))
            for ends in pairwise(way) if job in jobs and at is not None else ():
                if ends[0] != ends[1]:
                    sighting = self._note(ends, moment_at(at))
                    sighting.jobs.add(jobs[job])
                    sighting.datasets.add((source or "", target or ""))

    def _edges(self, session: Session) -> Iterator[sa.Row[str, str, str, int]]:
        """Replaced ones too: their flow goes stale in time, as any other."""
        query = sa.select(col(EdgeRow.source), col(EdgeRow.job), col(EdgeRow.target), last_seen())
        own = query.where(col(EdgeRow.organization) == self._organization)
        return iter(
            session.connection().execute(own.where(col(EdgeRow.kind) == "data"), LATEST.bounds)
        )

    def _note(self, ends: Ends, at: datetime) -> Sighting:
        sighting = self.between.setdefault(ends, Sighting(at))
        sighting.last_seen = max(sighting.last_seen, at)
        return sighting

    def _application(self, name: str, organization: str) -> str:
        kind: SystemType = (
            "application" if organization == self._organization else "external source"
        )
        return self._network.systems_by_alias.get(name) or self._stranger(Stranger(name, kind))

    def _claimant(self, namespace: str, name: str) -> str | None:
        """The system with the longest alias that `NAMESPACE/NAME` starts with, in whole steps."""
        path = f"{namespace.rstrip('/')}/{name.lstrip('/')}"
        steps = [path[: step.start()] for step in _STEP.finditer(path, len(namespace))]
        known = self._network.systems_by_alias
        return next(filter(None, map(known.get, [path, *reversed(steps), namespace])), None)

    def _stranger(self, stranger: Stranger) -> str:
        name = " ".join(stranger.seen_as.split())[:LONGEST_NAME].strip()
        if name not in self._network.systems:
            self.strangers.setdefault(name, stranger)
        return name
