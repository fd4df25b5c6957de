import gc
import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

from deploy.hdfs import Hdfs
from fcd.files import path_of
from fcd.spark.session import session
from tests.support import brokers, databases, quick, schedule, shortcuts
from tests.support.answers import Exchange
from tests.support.clocks import Clock
from tests.support.commands import Commands
from tests.support.cranked import firewall
from tests.support.dictionaries import SUPPLIERS
from tests.support.programs import program
from tests.support.server import Server
from tests.support.worker_crashes import WorkerCrashes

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

gc.set_threshold(100_000)  # as the command sets it

# No JVM of a test lives long enough to repay its optimizing compiler or a concurrent collector.
os.environ.setdefault(
    "JAVA_TOOL_OPTIONS",
    "-XX:+IgnoreUnrecognizedVMOptions -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m"
    " -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote",
)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the tests of `make quick`")


def pytest_configure(config):
    config.pluginmanager.register(WorkerCrashes())
    quick.is_on = config.getoption("quick")
    if quick.is_on:
        settings.register_profile("quick", settings.get_profile("seeded"), max_examples=12)
        settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)  # before pytest orders the tests by their fixtures
def pytest_collection_modifyitems(config, items):
    if quick.is_on:
        quick.select(config, items)
    if hasattr(config, "workerinput"):
        schedule.arrange(items)


@pytest.hookimpl(trylast=True)  # after pytest's own teardown
def pytest_runtest_teardown(item, nextitem):
    if hasattr(item.config, "workerinput"):
        schedule.end_servers_between(item, nextitem)


@pytest.fixture(scope="session", autouse=True)
def _shortcuts(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        shortcuts.take(patch, tmp_path_factory.mktemp("shortcuts"))
        yield


@pytest.fixture
def fcd(tmp_path, capfd, monkeypatch):
    """Runs the command in this process, in a folder of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FCD_HOME", str(tmp_path / "home"))
    return Commands(tmp_path, capfd)


@pytest.fixture
def wall(fcd, monkeypatch):
    with firewall(fcd, monkeypatch) as opened:
        yield opened


@pytest.fixture
def clock(tmp_path, monkeypatch):
    return Clock(tmp_path, monkeypatch)


@pytest.fixture(scope="session")
def postgresql():
    with databases.postgresql() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with databases.mariadb() as server:
        yield server


@pytest.fixture(scope="session")
def mysql():
    with databases.mysql() as server:
        yield server


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with brokers.running(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture(scope="session")
def java():
    """For a test that starts Spark or HDFS."""
    quick.skip_if_on()
    program("java")


@pytest.fixture(scope="session")
def hdfs_servers(java, tmp_path_factory):
    program("mvn")
    running = Hdfs(tmp_path_factory.mktemp("hdfs"))
    running.start()
    yield running
    running.kill()


@pytest.fixture
def hdfs(hdfs_servers):
    """An empty folder."""
    return path_of(f"{hdfs_servers.url}/{uuid.uuid4().hex}")


@pytest.fixture(scope="module")
def spark(java):
    """The session that `--engine spark` also finds in this process."""
    running = session("local[2]")
    yield running
    running.stop()  # it is never quite idle


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'test.db'}"
    return request.getfixturevalue(request.param).new_database()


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


@pytest.fixture
def wall_on_each_database(fcd, monkeypatch, database_url):
    with firewall(fcd, monkeypatch, database_url) as opened:
        yield opened
