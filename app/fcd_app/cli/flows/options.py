"""What several of these commands take."""

from typing import Annotated

import typer
from sqlmodel import Session

from fcd.access import DEFAULT_ORGANIZATION, OPERATOR
from fcd.errors import NotFoundError, suggest
from fcd_120.flows.analysis.graph import Network
from fcd_120.flows.model import Mode
from fcd_120.flows.network import network_of, organizations
from fcd_app.cli.state import reading
from fcd_manager.tables import Organization

Whose = Annotated[
    str | None, typer.Option("--organization", help="Whose network. The default is 'default'.")
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="TAXONOMY=ELEMENT", help="Repeat it: OR within a taxonomy, and AND across them."
    ),
]
FilterMode = Annotated[
    Mode, typer.Option(help="'exact' wants flows that carry a chosen element whole.")
]


def known_owner(session: Session, organization: str | None) -> str:
    """A misspelt name must not pass for an empty network, which is valid."""
    owner, known = OPERATOR.owner(organization), [DEFAULT_ORGANIZATION, *organizations(session)]
    if owner not in known and not session.get(Organization, owner):
        raise NotFoundError(f"there is no organization '{owner}'{suggest(owner, known)}")
    return owner


def loaded(organization: str | None) -> Network:
    with reading() as session:
        return network_of(session, known_owner(session, organization))
