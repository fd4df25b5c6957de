import pytest

from tests.docs.launcher import launching


@pytest.fixture(scope="session")
def programs():
    with launching() as folder:
        yield folder
