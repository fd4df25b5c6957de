"""A test with a server runs twice: over HTTP to one process, and over Kafka to a mesh."""

import pytest

from tests.conftest import crm, erp
from tests.support.dictionaries import SUPPLIERS
from tests.support.server import Server, unique

__all__ = ["crm", "erp"]


@pytest.fixture(scope="module", params=["http", "kafka"])
def server(request, tmp_path_factory):
    settings = {}
    if request.param == "kafka":
        address = request.getfixturevalue("broker").address
        settings = {"kafka": address, "kafka_prefix": unique("client"), "kafka_partitions": 1}
    with Server(tmp_path_factory.mktemp("server"), **settings) as running:
        running.command("dictionary", "import", running.write(".csv", SUPPLIERS))
        yield running


@pytest.fixture(autouse=True)
def _own_clients(server):
    with server.closing_new_clients():
        yield
