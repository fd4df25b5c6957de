"""Changes, on each kind of database."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from fcd.errors import FcdError
from fcd.readers.options import ReadOptions
from fcd_120.flows.discovery import Discovery
from fcd_120.flows.editing import flows, systems, taxonomies
from fcd_120.flows.files.importing import import_network
from fcd_120.flows.files.rows import read_folder
from fcd_120.flows.model import ElementSettings, Group, SystemSettings, TaxonomySettings
from fcd_120.flows.network import network_of
from fcd_app.migrations import bring_up_to_date
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.pages import Paging
from tests.services.fcd120.flows.networks import COLT


def test_flows_follow_renamings_and_writers_take_turns(database_url):
    database, longest = Database(database_url), "🦆" * 200
    bring_up_to_date(database)

    def change(function, *arguments):
        with database.write() as session:
            function(session, "o", *arguments)

    change(import_network, read_folder(COLT, ReadOptions()))
    change(systems.set_system, "Ž", SystemSettings(type="model"))
    change(systems.set_system, "Y", SystemSettings(name=longest))
    change(taxonomies.set_element, "product", "p", ElementSettings(name="P"))
    change(taxonomies.set_taxonomy, "product", TaxonomySettings(name="Product"))
    groups = [Group(elements={"Product": [name]}) for name in ("p1", "p2", "q")]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda group: change(flows.add_group, longest, "Ž", group), groups))
    with database.read() as session:
        network = network_of(session, "o")
        assert len(Discovery(session, "o").page(Paging()).items) == 8
    database.close()
    assert network.space.trees["Product"].parents == {"P": None, "p1": "P", "p2": "P", "q": None}
    assert network.links[longest, "Z"].groups[0]["elements"]["Product"] == ["P"]
    assert len(network.links[longest, "Ž"].groups) == 3


def test_the_children_of_a_removed_element_move_up_to_its_parent(wall):
    with wall.manager.database.write() as session:
        taxonomies.set_taxonomy(session, "o", "region", TaxonomySettings())
        for name, parent in (("World", None), ("EU", "World"), ("DE", "EU")):
            taxonomies.set_element(session, "o", "region", name, ElementSettings(parent=parent))
        taxonomies.remove_element(session, "o", "region", "EU")
    with wall.manager.database.read() as session:
        tree = network_of(session, "o").space.trees["region"]
    assert tree.parents == {"World": None, "DE": "World"}


def test_an_alias_cannot_hold_what_parts_aliases_in_an_export(wall):
    settings = SystemSettings(type="model", aliases=["a|b"])
    with wall.manager.database.write() as session, pytest.raises(FcdError, match="be an alias"):
        systems.set_system(session, "o", "A", settings)
