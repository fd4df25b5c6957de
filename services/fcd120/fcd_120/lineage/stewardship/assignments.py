"""An assignment is a steward's word on which concept a column carries."""

from sqlmodel import Session

from fcd.errors import FcdError, NotFoundError
from fcd_120.lineage.queries.nodes import KIND_WORDS, get_node
from fcd_120.lineage.stewardship.stitches import label_of
from fcd_120.lineage.tables import AssignedConcept, NodeRow
from fcd_dictionary.terms.terms import show_concept
from fcd_runtime.callers import Caller, Right


def assign_concept(session: Session, caller: Caller, column: str, concept: str) -> None:
    """Give a column a concept, which goes before what events say of it."""
    node = _column(session, caller, column)
    identifier = show_concept(session, caller, concept).identifier
    own = {"node": node.id, "organization": node.organization, "label": label_of(node)}
    session.merge(AssignedConcept(**own, concept=identifier))


def unassign_concept(session: Session, caller: Caller, column: str) -> None:
    node = _column(session, caller, column)
    assignment = session.get(AssignedConcept, node.id)
    if assignment is None:
        raise NotFoundError(f"no steward has given '{label_of(node)}' a concept")
    session.delete(assignment)


def _column(session: Session, caller: Caller, column: str) -> NodeRow:
    caller.require(Right.STEWARD)
    node = get_node(session, caller, column)
    if node.kind != "column":
        raise FcdError(f"a concept is carried by a column, not by a {KIND_WORDS[node.kind]}")
    return node
