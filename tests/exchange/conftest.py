import pytest

from tests.support.answers import Exchange
from tests.support.dictionaries import SUPPLIERS
from tests.support.server import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        running.command("dictionary", "import", running.write(".csv", SUPPLIERS))
        yield running


@pytest.fixture
def erp(server):
    return server.app("--vocabulary", "erp")


@pytest.fixture
def crm(server):
    return server.app("--vocabulary", "crm")


@pytest.fixture
def plain(server):
    return Exchange(server, server.app(), server.app())


@pytest.fixture
def translated(server, erp, crm):
    return Exchange(server, erp, crm)
