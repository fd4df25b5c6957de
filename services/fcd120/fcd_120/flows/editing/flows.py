"""Stewards edit flows. At most one leads from a system to another, with any number of groups."""

from math import prod

from sqlmodel import Session, select

from fcd.errors import FcdError, NotFoundError
from fcd_120.flows.analysis.filters import FlowFilter
from fcd_120.flows.analysis.graph import Network
from fcd_120.flows.editing.systems import find_system
from fcd_120.flows.model import Flow, Group, by_ends
from fcd_120.flows.network import begin_change, space_of
from fcd_120.flows.tables import FlowRow
from fcd_runtime.storage.pages import Page, Paging

_MOST_NAMED = 1_000_000  # each is a row of the export


def list_flows(
    network: Network,
    chosen: FlowFilter,
    paging: Paging,
    producer: str | None = None,
    consumer: str | None = None,
) -> Page[Flow]:
    for name in filter(None, (producer, consumer)):
        network.system(name)
    links = [
        link
        for link in network.links.values()
        if producer in (None, link.producer) and consumer in (None, link.consumer)
        if chosen.admits(link)
    ]
    page = by_ends(links, paging)
    items = [Flow.model_validate(link, from_attributes=True) for link in page.items]
    return Page(items=items, next=page.next)


def groups_of(session: Session, organization: str, producer: str, consumer: str) -> list[Group]:
    """Return a flow's groups to a writer, and keep other writers out until it commits."""
    begin_change(session, organization)
    row = session.get(FlowRow, (organization, producer, consumer))
    return [Group(**group) for group in row.boundary_groups] if row else []


def set_flow(session: Session, organization: str, flow: Flow) -> Flow:
    """Create the flow, or replace its groups."""
    begin_change(session, organization)
    ends = {"producer": flow.producer, "consumer": flow.consumer}
    for name in ends.values():
        find_system(session, organization, name)
    space, groups = space_of(session, organization), {}
    for group in flow.groups:
        checked = Group(treatment=group.treatment, elements=space.checked(group.elements))
        groups[checked.model_dump_json()] = checked
    if sum(prod(map(len, each.elements.values())) for each in groups.values()) > _MOST_NAMED:
        raise FcdError(f"the flow names over {_MOST_NAMED:,} combinations; name their parents")
    row = session.get(FlowRow, (organization, *ends.values()))
    row = row or FlowRow(organization=organization, boundary_groups=[], **ends)
    row.boundary_groups = [group.model_dump() for group in groups.values()]
    session.add(row)
    return Flow(groups=list(groups.values()), **ends)


def add_group(
    session: Session, organization: str, producer: str, consumer: str, group: Group
) -> Flow:
    groups = [*groups_of(session, organization, producer, consumer), group]
    flow = Flow(producer=producer, consumer=consumer, groups=groups)
    return set_flow(session, organization, flow)


def remove_flow(session: Session, organization: str, producer: str, consumer: str) -> None:
    begin_change(session, organization)
    for name in (producer, consumer):
        find_system(session, organization, name)
    row = session.get(FlowRow, (organization, producer, consumer))
    if row is None:
        raise NotFoundError(f"there is no flow from '{producer}' to '{consumer}'")
    session.delete(row)


def flows_naming(
    session: Session, organization: str, taxonomy: str, element: str | None = None
) -> list[FlowRow]:
    """Return the flows that name this element, or without one, any of the taxonomy."""

    found = []
    for row in session.exec(select(FlowRow).filter_by(organization=organization)):
        named = [group["elements"].get(taxonomy, ()) for group in row.boundary_groups]
        if any(element in names if element else names for names in named):
            found.append(row)
    return found
