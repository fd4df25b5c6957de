import pytest

from tests.support.cranked import firewall


@pytest.fixture
def wall_on_each_database(fcd, monkeypatch, database_url):
    with firewall(fcd, monkeypatch, database_url) as opened:
        yield opened
