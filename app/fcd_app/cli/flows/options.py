"""What several of these commands take."""

from typing import Annotated

import typer
from sqlmodel import Session

from fcd_120.flows.analysis.graph import Network
from fcd_120.flows.model import Mode
from fcd_120.flows.network import network_of
from fcd_app.cli.organizations import within
from fcd_app.cli.state import reading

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
    return within(session, organization).owner()


def loaded(organization: str | None) -> Network:
    with reading() as session:
        return network_of(session, known_owner(session, organization))
