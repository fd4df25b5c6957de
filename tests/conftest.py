import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import brokers, databases
from tests.support.commands import Commands

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The tests must never reach an installation that the shell is set up for.
for name in [name for name in os.environ if name.startswith("FCD_")]:
    del os.environ[name]


@pytest.fixture
def fcd(tmp_path, capfd, monkeypatch):
    """Runs the command in this process, in a folder of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FCD_HOME", str(tmp_path / "home"))
    return Commands(tmp_path, capfd)


@pytest.fixture(scope="session")
def postgresql():
    with databases.postgresql() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with databases.mariadb() as server:
        yield server


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with brokers.running(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'test.db'}"
    return request.getfixturevalue(request.param).new_database()
