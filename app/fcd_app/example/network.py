"""The example's map of flows, with one of each thing that the console can find.

The feed from `crm` to `erp` is undeclared, no feed carries the flow from `warehouse` to
`analytics`, `warehouse` sends more regions than it gets, and `crm` and `shop` both create contacts.
"""

from pathlib import Path

from sqlmodel import Session

from fcd.readers.options import ReadOptions
from fcd_120.flows.files.importing import import_network
from fcd_120.flows.files.rows import read_folder

FOLDER = Path(__file__).with_name("flows")


def declare_flows(session: Session, organization: str) -> None:
    """The example's dictionary must be there."""
    import_network(session, organization, read_folder(FOLDER, ReadOptions()))
