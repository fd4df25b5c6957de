"""`fcd lineage concept` and `assign` show and set which columns carry a concept."""

from functools import partial
from typing import Annotated

import typer
from sqlmodel import Session

from fcd.errors import FcdError
from fcd_120.lineage.queries.concepts import columns_carrying
from fcd_120.lineage.queries.edges import When
from fcd_120.lineage.queries.nodes import find_node
from fcd_120.lineage.stewardship.assignments import assign_concept, unassign_concept
from fcd_app.cli.installation import caller_within, reading, writing_as
from fcd_app.cli.lineage.options import NAME_WIDTH, At, Namespace, Within
from fcd_app.cli.options import ActingAs, Why
from fcd_app.cli.terminal import AsJson, say, show_table
from fcd_dictionary.terms.terms import find_term
from fcd_runtime.callers import Caller
from fcd_runtime.storage.pages import every

app = typer.Typer()

Vocabulary = Annotated[
    str | None, typer.Option(metavar="V", help="The concept is given by its term in this one.")
]


@app.command("concept")
def list_columns(
    concept: Annotated[str, typer.Argument(help="Its identifier.")],
    vocabulary: Vocabulary = None,
    at: At = None,
    organization: Within = None,
    as_json: AsJson = False,
) -> None:
    """List every column that carries a concept of the dictionary."""
    with reading() as session:
        caller = caller_within(session, organization)
        identifier = _identifier(session, caller, concept, vocabulary)
        found = every(partial(columns_carrying, session, caller, identifier, When.of(at)))
        fields = ("namespace", "name", "column", "basis")
        show_table(found, fields, as_json=as_json, widest=NAME_WIDTH)


@app.command()
def assign(
    dataset: str,
    column: str,
    concept: Annotated[str | None, typer.Argument(help="Its identifier.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Undo the assignment.")] = False,
    namespace: Namespace = None,
    vocabulary: Vocabulary = None,
    organization: Within = None,
    acting_as: ActingAs = None,
    reason: Why = None,
) -> None:
    """Say which concept a column carries."""
    if remove == (concept is not None):
        raise FcdError("give either a concept or --remove")
    with writing_as(acting_as, reason) as (session, actor):
        caller = caller_within(session, organization, actor)
        node = find_node(session, caller, dataset, namespace, column=column).id
        if concept is None:
            unassign_concept(session, caller, node)
        else:
            concept = _identifier(session, caller, concept, vocabulary)
            assign_concept(session, caller, node, concept)
    say([f"{dataset}.{column} " + (f"carries {concept}" if concept else "has no assignment now")])


def _identifier(session: Session, caller: Caller, concept: str, vocabulary: str | None) -> str:
    return find_term(session, caller, vocabulary, concept)[0].identifier if vocabulary else concept
