"""An organization's network is loaded once for each revision."""

import secrets
import threading
from collections import OrderedDict
from typing import Any

from sqlmodel import Session, select, update

from fcd.errors import FcdError
from fcd_120.flows.analysis.graph import FlowLink, Network
from fcd_120.flows.analysis.taxonomies import CombinationSpace
from fcd_120.flows.model import System
from fcd_120.flows.tables import (
    FORMAT_VERSION,
    ElementRow,
    FlowRow,
    NetworkHead,
    SystemRow,
    TaxonomyRow,
)
from fcd_runtime.storage.database import changed, insert_if_absent

_NETWORKS_KEPT = 16
_TABLES = (TaxonomyRow, ElementRow, SystemRow, FlowRow)

_kept: OrderedDict[str, tuple[str | None, Network]] = OrderedDict()
_loading = threading.Lock()


def network_of(session: Session, organization: str) -> Network:
    """Return the network as last committed, so without the session's own changes."""
    revision = _revision(session, organization)
    kept = _kept.get(organization)
    if kept and kept[0] == revision:
        return kept[1]
    with _loading:
        while not (kept := _kept.get(organization)) or kept[0] != revision:
            rows = [_plain_rows(session, table, organization) for table in _TABLES]
            before, revision = revision, _revision(session, organization)
            if revision == before:  # else a writer came between two of the queries
                _kept[organization] = (revision, _network(*rows))
                _kept.move_to_end(organization)
        if len(_kept) > _NETWORKS_KEPT:
            _kept.popitem(last=False)
        return kept[1]


def begin_change(session: Session, organization: str) -> None:
    """Wait for the network's other writers, and outdate what is loaded of it."""
    revision = secrets.token_hex(16)
    head = update(NetworkHead).filter_by(organization=organization).values(revision=revision)
    if not changed(session, head):
        insert_if_absent(session, NetworkHead(organization=organization, revision=revision))
        changed(session, head)


def space_of(session: Session, organization: str) -> CombinationSpace:
    """Return the taxonomies as this session has them, for a writer."""
    return _space(*(_plain_rows(session, t, organization) for t in (TaxonomyRow, ElementRow)))


def _revision(session: Session, organization: str) -> str | None:
    query = select(NetworkHead.revision, NetworkHead.format_version)
    head = session.exec(query.filter_by(organization=organization)).first()
    if head is None:
        return None
    revision, version = head
    if version > FORMAT_VERSION:
        raise FcdError("a newer FCD has written these flows; upgrade fcd-firewall")
    return revision


def _plain_rows(session: Session, table: Any, organization: str) -> list[Any]:
    """Read rows without the ORM, whose objects take several times as long to make."""
    session.flush()
    query = table.__table__.select().where(table.organization == organization)
    return list(session.connection().execute(query))


def _space(taxonomies: list[Any], elements: list[Any]) -> CombinationSpace:
    taxonomies.sort(key=lambda row: row.position)
    parents: dict[str, dict[str, str | None]] = {row.name: {} for row in taxonomies}
    for element in elements:
        parents[element.taxonomy][element.name] = element.parent
    return CombinationSpace(parents)


def _network(
    taxonomies: list[Any], elements: list[Any], systems: list[Any], flows: list[Any]
) -> Network:
    space = _space(taxonomies, elements)
    systems.sort(key=lambda row: row.name)  # databases differ in their order of texts
    flows.sort(key=lambda row: (row.producer, row.consumer))
    return Network(
        space,
        (System(**row._mapping) for row in systems),
        (FlowLink(row.producer, row.consumer, row.boundary_groups, space) for row in flows),
        {row.name: row.identifiers for row in elements if row.identifiers},
    )
