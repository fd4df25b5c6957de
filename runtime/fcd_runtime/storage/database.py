"""All of FCD's tables share one database."""

import copy
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError
from sqlmodel import Session, SQLModel

from fcd.databases import in_unicode, open_engine, parse_url, without_secrets
from fcd.errors import BusyError, ConflictError
from fcd_runtime.callers import FCD_ITSELF, Caller
from fcd_runtime.storage.audit import AuditedSession, Subject, append_noted
from fcd_runtime.storage.bulk import inserting_absent
from fcd_runtime.storage.edits import locked_edits, refuse_new_twins, refuse_overtaken

_SQLITE_WAIT_SECONDS = _SECONDS_FOR_READERS = 60
_SQLITE_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "cache_size = -16384",  # KiB; a batch of history fits
    # Pages. A server calls `checkpoint` long before, so that no commit waits for one.
    "wal_autocheckpoint = 50000",
    f"journal_size_limit = {2**24}",
)


class Database:
    def __init__(self, url: str) -> None:
        parsed = parse_url(url)
        self.name = without_secrets(parsed)
        self._actor = FCD_ITSELF
        self.check_edits: Callable[[Session, Caller, Collection[Subject]], None] | None = None
        """This hook may refuse a transaction that has edited these subjects, before it commits."""
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        options: dict[str, Any] = {"pool_size": 10, "max_overflow": 40, "hide_parameters": True}
        self.one_writer: AbstractContextManager[object] = nullcontext()
        if self.is_sqlite:
            arguments = {"timeout": _SQLITE_WAIT_SECONDS, "isolation_level": None}
            options["max_overflow"] = -1  # a connection is only an open file, so none need wait
            self.engine = open_engine(parsed, connect_args=arguments, **options)
            sa.event.listen(self.engine, "connect", _prepare_sqlite)
            # SQLite's own way to wait is to sleep and try again.
            self.one_writer = threading.Lock()
        else:
            options |= {"isolation_level": "READ COMMITTED", "pool_pre_ping": True}
            self.engine = open_engine(in_unicode(parsed), **options)

    def used_by(self, actor: Caller) -> "Database":
        """Give this database, with its changes going into the audit log under that name."""
        theirs = copy.copy(self)
        theirs._actor = actor
        return theirs

    def read(self) -> Session:
        return Session(self.engine, autoflush=False, expire_on_commit=False)

    @contextmanager
    def snapshot(self) -> Iterator[Session]:
        """Give a reading session, in which every query sees the database as the first did."""
        with self.read() as session:
            if self.is_sqlite:
                session.connection().exec_driver_sql("BEGIN")
            else:
                session.connection(execution_options={"isolation_level": "REPEATABLE READ"})
            yield session

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[Session]:
        """Run one transaction. Unless `durable` is off, a later power cut cannot undo it."""
        with self.one_writer, AuditedSession(self.engine, expire_on_commit=False) as session:
            if self.is_sqlite:
                mode = "FULL" if durable else "NORMAL"
                driver = session.connection().connection
                driver.execute(f"PRAGMA synchronous = {mode}")
                # A transaction that began by reading could not wait its turn to write.
                session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            try:
                yield session
                self._check(session)
                append_noted(session, self._actor)
                session.commit()
            except IntegrityError as error:
                raise RaceError("someone else made the same change just now; try again") from error

    def _check(self, session: Session) -> None:
        if edited := locked_edits(session):
            refuse_overtaken(session, self._actor, edited)
            refuse_new_twins(session)
            if self.check_edits:
                self.check_edits(session, self._actor, edited)

    def checkpoint(self) -> None:
        """Copy SQLite's log into its file, while others read and write."""
        if self.is_sqlite:
            with self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        self.engine.dispose()


class RaceError(ConflictError):
    """Another transaction stored the same key first."""


def insert_if_absent(session: Session, row: SQLModel) -> None:
    """Insert the row, unless its key is there or another transaction has it."""
    connection = session.connection()
    connection.execute(inserting_absent(connection.dialect.name, type(row)), row.model_dump())


def changed(session: Session, statement: sa.Update | sa.Delete) -> int:
    """Run the statement, and return how many rows it matched."""
    return session.connection().execute(statement).rowcount


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def purge(database: Database, models: Sequence[type[SQLModel]]) -> list[str]:
    """Write the tables anew, so that free pages and logs forget what was deleted.

    Their users wait meanwhile. Return the places that a client cannot purge.
    """
    with database.engine.connect() as connection:
        if database.is_sqlite:
            _purge_sqlite(database, connection)
            return []
        connection.execution_options(isolation_level="AUTOCOMMIT")
        quote = connection.dialect.identifier_preparer.quote
        tables = [quote(str(model.__tablename__)) for model in models]
        if connection.dialect.name == "postgresql":
            for table in tables:
                connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {table}")
            connection.exec_driver_sql("VACUUM FULL pg_statistic")  # it holds samples of values
            return ["PostgreSQL's write-ahead log until it is overwritten, and its archives"]
        connection.exec_driver_sql(f"OPTIMIZE TABLE {', '.join(tables)}").all()
        return ["the database's redo and undo logs until they are overwritten, and its binary log"]


def _purge_sqlite(database: Database, connection: sa.Connection) -> None:
    with database.one_writer:
        connection.exec_driver_sql("VACUUM")
    give_up_at = time.monotonic() + _SECONDS_FOR_READERS
    while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
        if time.monotonic() > give_up_at:
            cause = "a long reader, such as a backup, keeps the database's log from being emptied"
            raise BusyError(f"{cause}; erase again when it has ended", retry_after=60)
        time.sleep(0.1)
