import pytest

from tests.support.clocks import Clock
from tests.support.cranked import firewall
from tests.support.receivers import Receiver


@pytest.fixture
def wall(fcd, monkeypatch):
    with firewall(fcd, monkeypatch) as opened:
        yield opened


@pytest.fixture
def crm(wall):
    return Receiver(wall.client("crm"), wall.run)


@pytest.fixture
def clock(tmp_path, monkeypatch):
    return Clock(tmp_path, monkeypatch)
