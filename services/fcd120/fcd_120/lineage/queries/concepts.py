"""This query finds every column that carries a concept of the dictionary."""

from collections.abc import Collection
from typing import Literal

from sqlmodel import Session, col, select

from fcd_120.lineage.listing import visible_to
from fcd_120.lineage.names import dataset_of
from fcd_120.lineage.queries.edges import LATEST, When, edges_leaving, far_end, near_end
from fcd_120.lineage.queries.models import Direction, Node
from fcd_120.lineage.queries.nodes import FIRST_PAGE, describe, node_fields
from fcd_120.lineage.tables import AssignedConcept, NodeRow, StatedConcept
from fcd_dictionary.terms.terms import show_concept
from fcd_runtime.callers import Caller
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.pages import Page, Paging

Basis = Literal["event", "steward", "copy"]


class Carrying(Node):
    basis: Basis
    """The basis is an event's word, a steward's, or being a copy of a column that carries it."""
    through: str | None
    """A copy has the id of that column here."""


def columns_carrying(
    session: Session, caller: Caller, concept: str, when: When = LATEST, paging: Paging = FIRST_PAGE
) -> Page[Carrying]:
    """List them, following copies up to their origins and then down, until another concept."""
    named = _named(session, caller, concept)
    if not named:
        show_concept(session, caller, concept)  # an unknown one is an error
    through: dict[str, str | None] = dict.fromkeys(named)
    for direction in ("up", "down"):
        _add_copies(session, through, direction, when)
    datasets = describe(session, set(map(dataset_of, through)), when)
    living = {node for node, dataset in datasets.items() if not dataset.is_dropped}
    page = paging.of_keys(each for each in through if dataset_of(each) in living)
    items = [
        Carrying(**stated, basis=named.get(node, "copy"), through=through[node])
        for node, stated in node_fields(session, page.items, when).items()
    ]
    return Page(items=sorted(items, key=lambda each: (each.namespace, each.title)), next=page.next)


def own_concepts(session: Session, columns: Collection[str]) -> dict[str, str]:
    """Return the concepts of the columns that have one. A steward's goes before an event's."""
    stated = select(StatedConcept.node, StatedConcept.concept).where(
        among(session, StatedConcept.dataset, set(map(dataset_of, columns))),
        among(session, StatedConcept.node, columns),
    )
    assigned = select(AssignedConcept.node, AssignedConcept.concept)
    assigned = assigned.where(among(session, AssignedConcept.node, columns))
    return dict([*session.exec(stated), *session.exec(assigned)])


def _named(session: Session, caller: Caller, concept: str) -> dict[str, Basis]:
    named: dict[str, Basis] = {}
    bases: dict[Basis, type[StatedConcept | AssignedConcept]] = {
        "event": StatedConcept,
        "steward": AssignedConcept,
    }
    for basis, table in bases.items():
        query = select(table.node).filter_by(concept=concept)
        query = query.join(NodeRow, col(NodeRow.id) == table.node)
        query = visible_to(caller, query, NodeRow)
        named |= dict.fromkeys(session.exec(query), basis)
    concepts = own_concepts(session, named)
    return {node: basis for node, basis in named.items() if concepts.get(node) == concept}


def _add_copies(
    session: Session, through: dict[str, str | None], direction: Direction, when: When
) -> None:
    waiting = set(through)
    while waiting:
        found = {}
        for edge in sorted(edges_leaving(session, waiting, direction, when), key=str):
            far = far_end(edge, direction)
            if far and far not in through and edge.kind in ("identity", "same"):
                found[far] = near_end(edge, direction)
        waiting = found.keys() - own_concepts(session, found)
        through.update({node: found[node] for node in waiting})
