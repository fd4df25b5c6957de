"""Hops are the OpenLineage graph's edges, or parts of them, from one system to another.

An event changes only the edges of its own job. So the hops are kept, and of a graph that has been
read once, only the jobs that have run since are read again.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

import sqlalchemy as sa
from sqlmodel import Session, col, select

from fcd_120.exchanges import names as own_names
from fcd_120.flows.analysis.graph import Network
from fcd_120.flows.model import SystemType
from fcd_120.flows.tables import LONGEST_NAME
from fcd_120.lineage.log import last_position
from fcd_120.lineage.queries.edges import LATEST, last_seen
from fcd_120.lineage.rebuilding import is_rebuilding
from fcd_120.lineage.tables import EdgeRow, LogEntry, NodeRow, RunRow
from fcd_runtime.exchanges import ExchangeSetup
from fcd_runtime.storage.bulk import among

_STEP = re.compile(r"[./]")


Ends = tuple[str, str]
_GRAPHS_KEPT = 16
_MOST_EVENTS_BEHIND = 20_000
"""Beyond that, finding their jobs may take longer than reading all."""


class SystemMatch(NamedTuple):
    system: str
    """If there is no system of this name, accepting a flow would add it."""
    seen_as: str
    type: SystemType


class SystemMatcher:
    """A matcher finds the system that an application, a data set or a job lies in."""

    def __init__(
        self, organization: str, network: Network, setups: Iterable[ExchangeSetup]
    ) -> None:
        self._organization, self._aliases = organization, network.systems_by_alias
        self._own: dict[tuple[str, str], SystemMatch] = {}
        for setup in setups:
            ends = (own_names.sent, setup.sender), (own_names.delivered, setup.receiver)
            for name_of, end in ends:
                self._own[name_of(setup)] = self.application(end.application, end.organization)
        self._own_namespaces = {namespace for namespace, _ in self._own}

    def agrees_with(self, other: "SystemMatcher") -> bool:
        return self._aliases == other._aliases and self._own == other._own

    def application(self, name: str, organization: str) -> SystemMatch:
        is_own = organization == self._organization
        kind: SystemType = "application" if is_own else "external source"
        return SystemMatch(self._aliases.get(name) or _as_name(name), name, kind)

    def of_nodes(
        self, session: Session, nodes: Collection[str]
    ) -> tuple[dict[str, str | None], dict[str, str], dict[str, SystemMatch]]:
        """Return each node's system, each job's name, and what each system was seen as."""
        systems, job_names, matches = dict[str, str | None](), {}, dict[str, SystemMatch]()
        query = select(NodeRow.id, NodeRow.kind, NodeRow.namespace, NodeRow.name)
        rows = session.connection().execute(query.where(among(session, NodeRow.id, nodes))).all()
        for node, kind, namespace, name in rows:
            if kind == "job" and namespace not in self._own_namespaces:  # FCD's own are its feeds
                systems[node], job_names[node] = self._by_alias(namespace, name), name
            elif kind == "dataset" and (match := self._dataset(namespace, name)):
                systems[node] = match.system
                matches.setdefault(match.system, match)
        return systems, job_names, matches

    def _dataset(self, namespace: str, name: str) -> SystemMatch | None:
        """Find a data set's system. FCD's own lie in the applications of their feeds."""
        if namespace in self._own_namespaces:
            return self._own.get((namespace, name))
        system = self._by_alias(namespace, name) or _as_name(namespace)
        return SystemMatch(system, namespace, "database")

    def _by_alias(self, namespace: str, name: str) -> str | None:
        """Find the system with the longest alias that starts `NAMESPACE/NAME`, in whole steps."""
        path = f"{namespace.rstrip('/')}/{name.lstrip('/')}"
        steps = [path[: step.start()] for step in _STEP.finditer(path, len(namespace))]
        return next(filter(None, map(self._aliases.get, [path, *reversed(steps), namespace])), None)


def _as_name(seen_as: str) -> str:
    """Return a name that a system may have, whatever an event has called its namespace."""
    if not seen_as.isprintable():
        seen_as = "".join(each if each.isprintable() else " " for each in seen_as)
    name = " ".join(seen_as.split())[:LONGEST_NAME].strip()
    return name if name.strip(".") else f"({name[: LONGEST_NAME - 2]})"


class Hop(NamedTuple):
    at: int
    ends: Ends
    job: str | None
    """An edge that a data set states of itself, as a view does, has no job to name."""
    source: str | None
    target: str | None


@dataclass(frozen=True)
class Hops:
    """A graph's hops as of a position in the log never change, since requests share them."""

    position: int
    matcher: SystemMatcher
    by_job: Mapping[str | None, Sequence[Hop]]
    matches: Mapping[str, SystemMatch]
    """The keys are the systems' names."""

    @cached_property
    def between(self) -> Mapping[Ends, Sequence[Hop]]:
        between = defaultdict(list)
        for hop in chain.from_iterable(self.by_job.values()):
            between[hop.ends].append(hop)
        return dict(between)


_kept: WeakKeyDictionary[sa.Engine, dict[str, Hops]] = WeakKeyDictionary()


def hops_of(session: Session, organization: str, matcher: SystemMatcher) -> Hops:
    kept = _kept.setdefault(session.get_bind().engine, {})
    # The position comes first, so that what arrives meanwhile is read again next time.
    position, was_whole = last_position(session), not is_rebuilding(session)
    earlier, jobs = kept.get(organization), None
    if earlier and earlier.matcher.agrees_with(matcher):
        if earlier.position == position:
            return earlier
        jobs = _jobs_run(session, organization, earlier.position, position)
    by_job, matches = _read(session, organization, matcher, jobs)
    if earlier and jobs is not None:
        by_job, matches = {**earlier.by_job, **by_job}, {**matches, **earlier.matches}
    hops = Hops(position, matcher, by_job, matches)
    if was_whole and not is_rebuilding(session):
        if organization not in kept and len(kept) >= _GRAPHS_KEPT:
            kept.clear()
        kept[organization] = hops
    return hops


def _jobs_run(session: Session, organization: str, after: int, until: int) -> set[str] | None:
    """Return the jobs that have run, or None if any may have changed, as a JobEvent can do."""
    if not 0 < until - after <= _MOST_EVENTS_BEHIND:
        return None
    query = select(RunRow.job).select_from(LogEntry).distinct()
    query = query.outerjoin(RunRow, col(RunRow.id) == col(LogEntry.run))
    own = query.where(LogEntry.position > after, LogEntry.organization == organization)
    jobs = set(session.exec(own))
    return jobs if all(jobs) else None


def _read(
    session: Session, organization: str, matcher: SystemMatcher, jobs: Collection[str] | None
) -> tuple[dict[str | None, Sequence[Hop]], dict[str, SystemMatch]]:
    """Read the hops, also of replaced edges: their flow goes stale in time, as any other."""
    query = sa.select(col(EdgeRow.source), col(EdgeRow.job), col(EdgeRow.target), last_seen())
    own = col(EdgeRow.organization) == organization
    query = query.where(own if jobs is None else among(session, EdgeRow.job, jobs))
    edges = session.connection().execute(query.filter_by(kind="data"), LATEST.bounds).all()
    nodes = {node for edge in edges for node in edge[:3] if node}
    systems, job_names, matches = matcher.of_nodes(session, nodes)
    by_job: dict[str | None, list[Hop]] = {job: [] for job in jobs or ()}
    for source, job, target, at in edges:
        if at is None or (job and job not in job_names):
            continue
        way = (systems.get(node) for node in (source, job, target) if node)
        name = job_names[job] if job else None
        for ends in pairwise(filter(None, way)):
            if ends[0] != ends[1]:
                by_job.setdefault(job, []).append(Hop(at, ends, name, source, target))
    return dict(by_job), matches
