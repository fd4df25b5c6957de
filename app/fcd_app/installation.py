"""An installation's database and blob store are opened, and the manager's parts wired to them."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy.exc import DBAPIError
from sqlmodel import SQLModel, select

from fcd.databases import cause_of, is_absent_file, parse_url, read_only, without_secrets
from fcd.errors import FcdError, InputError, OutputError, Place
from fcd.files import AnyPath, is_hdfs, path_of
from fcd_110 import decode, examine
from fcd_120.exchanges.erasure import mask_names
from fcd_120.exchanges.store import store as store_exchanges
from fcd_app.checking.engines import STAGES
from fcd_app.migrations import SEEDED_TABLES, bring_up_to_date, revision_of
from fcd_app.settings import Settings
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import StoredMessage
from fcd_manager.history.lineage import LineageService
from fcd_manager.manager import Manager
from fcd_manager.publish.edit_check import refuse_stopped_feeds
from fcd_manager.submissions.intake import Intake, Throttle
from fcd_runtime.bursts import Bursts
from fcd_runtime.bus.envelope import folder_of
from fcd_runtime.bus.service import Bus
from fcd_runtime.runner import Runner
from fcd_runtime.storage.blobs import Blobs
from fcd_runtime.storage.database import Database

if TYPE_CHECKING:
    from fcd_runtime.bus.kafka.cluster import Cluster


@contextmanager
def open_database(settings: Settings, *, create: bool = False) -> Iterator[Database]:
    """Open the database, and migrate it as needed. Only with `create` is a new one made."""
    if not (create or is_installed(settings)):
        where = f"in {settings.home.absolute()}; FCD_HOME names its folder"
        if settings.database:
            where = f"in {without_secrets(parse_url(settings.database))}, which FCD_DATABASE names"
        raise FcdError(f"there is no installation {where}")
    with connect(settings) as database:
        bring_up_to_date(database)
        open_store = cache(partial(_store_of, settings, database))
        database.check_edits = partial(refuse_stopped_feeds, open_store, database)
        yield database


@contextmanager
def open_for_adding(settings: Settings) -> Iterator[Database]:
    """Open the database, or make one. A new SQLite file goes again if nothing was added to it."""
    url = parse_url(_url_of(settings))
    is_new, had_home = is_absent_file(url), settings.home.exists()
    try:
        with open_database(settings, create=True) as database:
            yield database
    except Exception:
        if is_new:
            with suppress(OSError, sqlite3.Error):  # another process has begun to use it
                _remove_if_empty(Path(url.database or ""))
                if not had_home:
                    settings.home.rmdir()
        raise


def _remove_if_empty(file: Path) -> None:
    with closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=rw", 0, uri=True)) as own:
        own.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF")
        tables = set(SQLModel.metadata.tables).difference(SEEDED_TABLES)
        if not any(own.execute(f'SELECT 1 FROM "{name}"').fetchone() for name in tables):
            file.unlink()


def is_installed(settings: Settings) -> bool:
    """Tell whether the database holds FCD's tables, without making or changing anything."""
    url = parse_url(_url_of(settings))
    try:
        if is_absent_file(url):
            return False
        with read_only(url) as connection:
            return revision_of(connection) is not None
    except OSError as error:
        raise OutputError(f"cannot be read: {error.strerror}", Place(error.filename)) from error
    except InputError as error:
        raise OutputError(error.cause, error.place) from error


@contextmanager
def connect(settings: Settings) -> Iterator[Database]:
    if settings.database is None:
        _make_private(settings.home)
    database = Database(_url_of(settings))
    try:
        yield database
    except DBAPIError as error:
        cause = f"the database answers: {cause_of(error)}"
        if getattr(error.orig, "sqlite_errorname", None) == "SQLITE_BUSY":
            cause = "the database is busy with another writer; try again"
        raise OutputError(cause, Place(database.name)) from error
    finally:
        database.close()


def blob_folder(settings: Settings, *, create: bool = True) -> AnyPath:
    if is_hdfs(settings.blobs):
        return _store_on_hdfs(settings.blobs or "") if create else path_of(settings.blobs or "")
    if settings.blobs and "://" in settings.blobs:
        raise FcdError(f"FCD_BLOBS names a folder or an hdfs:// URL, not '{settings.blobs}'")
    if create and not settings.blobs:
        _make_private(settings.home)
    folder = Path(settings.blobs) if settings.blobs else settings.home / "blobs"
    return _make_private(folder) if create else folder.absolute()


def cluster_of(settings: Settings) -> "Cluster | None":
    if settings.kafka is None:
        return None
    from fcd_runtime.bus.kafka.cluster import Cluster

    sizes = settings.kafka_partitions, settings.kafka_replication or -1
    return Cluster(settings.kafka, settings.kafka_prefix, *sizes, settings.kafka_options)


def required_cluster(settings: Settings) -> "Cluster":
    cluster = cluster_of(settings)
    if cluster is None:
        raise FcdError("this command is for the mesh; FCD_KAFKA names its brokers")
    return cluster


def manager_of(
    settings: Settings, database: Database, bus: Bus | None = None, *, takes_records: bool = True
) -> Manager:
    """Make the manager. If it takes no records, it makes no folder for them."""
    cluster, store = cluster_of(settings), _store_of(settings, database, create=takes_records)
    runner = Runner(database, Bursts(), is_alone=cluster is None)
    logs = FeedLogs(database, store, runner, bus, settings.deadline_seconds, cluster is not None)
    return Manager(
        database,
        store,
        logs,
        Intake(logs, Throttle(settings.max_rate, settings.max_backlog), settings.request_seconds),
        LineageService(settings.lineage_namespace, store_exchanges, mask_names),
        cluster,
        settings.lease_seconds,
        settings.drop_seconds,
        settings.webhook_networks,
    )


def _store_of(settings: Settings, database: Database, *, create: bool = True) -> RecordStore:
    blobs = _blobs_of(settings, database, create=create)
    return RecordStore(blobs, settings.limits, examine, decode, STAGES)


def _blobs_of(settings: Settings, database: Database, *, create: bool) -> Blobs:
    """Open the store. An empty folder is a new store, unless the database refers to files in it."""
    folder = blob_folder(settings, create=create)
    if not isinstance(folder, Path):
        return Blobs(folder)
    blobs = Blobs(folder, is_in_use=True)
    with suppress(OSError):  # an outage, which shows when the store is used
        if blobs.is_away():
            with database.read() as session:
                if session.scalar(select(StoredMessage.id).filter_by(is_expired=False).limit(1)):
                    return blobs
        if not create:
            return Blobs(folder)
        (folder / folder_of("")).mkdir(exist_ok=True)
    return blobs


def _url_of(settings: Settings) -> str:
    return settings.database or f"sqlite:///{settings.home.absolute() / 'fcd.db'}"


def _store_on_hdfs(url: str) -> AnyPath:
    """Make the folders on HDFS, so that providers get through to their own, and no further."""
    from fcd.files.hdfs import HdfsPath

    root = HdfsPath.of(url)
    try:
        root.mkdir(0o711)
        (root / "providers").mkdir(0o711)
        for name in ("messages", "plans", "layouts", "uploads", "history", "owners"):
            (root / name).mkdir(0o700)
    except OSError as error:
        raise OutputError(f"cannot be made: {error.strerror}", Place(url)) from error
    return root


def _make_private(folder: Path) -> Path:
    """Make a folder for its owner alone, since whoever can read the state needs no token."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"cannot be made: {error.strerror}", Place(str(folder))) from error
    return folder.absolute()
