import pytest

from tests.support.receivers import Receiver


@pytest.fixture
def crm(wall):
    return Receiver(wall.client("crm"), wall.run)
