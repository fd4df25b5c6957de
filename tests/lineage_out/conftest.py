import pytest

from tests.lineage_out.suppliers import Suppliers
from tests.support.clocks import Clock
from tests.support.cranked import firewall


@pytest.fixture
def wall(fcd, monkeypatch):
    with firewall(fcd, monkeypatch) as opened:
        yield opened


@pytest.fixture
def suppliers(wall):
    return Suppliers(wall)


@pytest.fixture
def clock(tmp_path, monkeypatch):
    return Clock(tmp_path, monkeypatch)
