"""The example's stewards have set up terms, rules, applications, feeds and flows."""

from pathlib import Path
from typing import Any

import yaml
from sqlmodel import Session

from fcd.errors import Place
from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.rules.document import Node
from fcd.tables.table import Table
from fcd_120.flows.files.importing import import_network
from fcd_120.flows.files.rows import read_folder
from fcd_dictionary.lists.reference_lists import register_list
from fcd_dictionary.rule_sets.compatibility import Compatibility
from fcd_dictionary.rule_sets.rule_sets import register_rules
from fcd_dictionary.terms.transfer import import_entries
from fcd_manager.access.applications import ApplicationSettings, add_application
from fcd_manager.feeds.feeds import NewFeed, add_feed
from fcd_manager.manager import Manager
from fcd_runtime.callers import DEFAULT_ORGANIZATION, Caller, Right

STEWARD = Caller("example", DEFAULT_ORGANIZATION, Right.STEWARD, "system")
FEEDS = (
    NewFeed(
        name="suppliers",
        source="erp",
        destination="analytics",
        rule_set="suppliers",
        is_snapshot=True,
        withhold=True,
        schedule="1d",
    ),
    NewFeed(name="products", source="shop", destination="warehouse", rule_set="products"),
    NewFeed(name="customers", source="crm", destination="erp", rule_set="customers"),
)
FOLDER = Path(__file__).parent


def set_up(manager: Manager, irdi_prefix: str) -> None:
    database = manager.database.used_by(STEWARD)
    with database.write() as session:
        import_entries(session, STEWARD, *_table("dictionary.csv"), irdi_prefix)
        register_list(session, STEWARD, "payment-terms", *_table("payment-terms.csv"))
    for feed in FEEDS:
        register(manager, feed.name, without_last=2 if feed.name == "suppliers" else 0)
    with database.write() as session:
        for name in ("erp", "shop", "crm", "warehouse", "analytics"):
            add_application(session, STEWARD, name, ApplicationSettings(vocabulary=name))
        for feed in FEEDS:
            add_feed(session, STEWARD, feed)
        declare_flows(session, STEWARD.owner())


def register(manager: Manager, name: str, without_last: int = 0) -> None:
    """Register the rule file of that name, without its last rules, which a later version adds."""
    document: dict[str, Any] = yaml.safe_load((FOLDER / f"{name}.yaml").read_text("utf-8"))
    del document["rules"][len(document["rules"]) - without_last :]
    rules = Node.of(document, Place(f"{name}.yaml"))
    with manager.database.used_by(STEWARD).write() as session:
        register_rules(
            session, STEWARD, name, rules, manager.store.limits, compatibility=Compatibility.NONE
        )


def _table(name: str) -> tuple[Table, Place]:
    return read_table(Source(name, FOLDER / name), ReadOptions()), Place(name)


def declare_flows(session: Session, organization: str) -> None:
    """Declare a map of flows that has one of each thing that the console can find.

    The feed from `crm` to `erp` is undeclared, no feed carries the flow from `warehouse` to
    `analytics`, `warehouse` sends more regions than it gets, and `crm` and `shop` both create
    contacts. The example's dictionary must be there.
    """
    import_network(session, organization, read_folder(FOLDER / "flows", ReadOptions()))
