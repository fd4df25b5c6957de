"""Makes a database forget what was deleted or overwritten: its free pages, and its log."""

import time
from collections.abc import Sequence

import sqlalchemy as sa
from sqlmodel import SQLModel

from fcd.errors import BusyError
from fcd_runtime.storage.database import Database

_SECONDS_FOR_READERS = 60


def purge(database: Database, models: Sequence[type[SQLModel]]) -> list[str]:
    """The tables are written anew, and wait meanwhile. Returns what a client cannot reach."""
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
