import pytest

from tests.support.clocks import Clock
from tests.support.cranked import firewall


@pytest.fixture
def wall(fcd, monkeypatch):
    with firewall(fcd, monkeypatch) as opened:
        yield opened


@pytest.fixture
def wall_on_each_database(fcd, monkeypatch, database_url):
    with firewall(fcd, monkeypatch, database_url) as opened:
        yield opened


@pytest.fixture
def clock(tmp_path, monkeypatch):
    return Clock(tmp_path, monkeypatch)
