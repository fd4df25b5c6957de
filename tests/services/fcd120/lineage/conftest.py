import pytest

from tests.services.fcd120.lineage.telling import Graph, new_database


@pytest.fixture(scope="package")
def database(tmp_path_factory):
    with new_database(f"sqlite:///{tmp_path_factory.mktemp('lineage') / 'test.db'}") as opened:
        yield opened


@pytest.fixture
def graph(database):
    return Graph(database)
