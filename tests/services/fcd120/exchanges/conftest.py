import os
from unittest import mock

import pytest

from tests.services.fcd120.exchanges.backends import Backend
from tests.services.fcd120.exchanges.suppliers import Suppliers


@pytest.fixture
def suppliers(wall):
    return Suppliers(wall)


@pytest.fixture(autouse=True)
def own_configuration(tmp_path):
    """The client writes to the environment, and reads the user's home."""
    kept = {name: value for name, value in os.environ.items() if "OPENLINEAGE_" not in name}
    spec = {name: os.environ[name] for name in os.environ.keys() & {"OPENLINEAGE_SPEC"}}
    with mock.patch.dict(os.environ, {**kept, **spec, "HOME": str(tmp_path)}, clear=True):
        yield


@pytest.fixture
def backend():
    with Backend() as running:
        os.environ["OPENLINEAGE_URL"] = running.url
        yield running
