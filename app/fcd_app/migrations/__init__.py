"""All owners' tables have one history of migrations, since they share one database.

After changing a table, run `python -m fcd_app.migrations "what changed"`, and raise `LATEST`.
A new version of a stored document needs a migration too, if only an empty one: an earlier release
then refuses the database as a whole.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa
from sqlmodel import Session

from fcd.errors import FcdError, Place
from fcd_runtime.storage.database import Database

if TYPE_CHECKING:
    from alembic.config import Config

LATEST = "0014"
SEEDED_TABLES = ("installation", "audit_head")
"""A migration gives each its one row."""

_LOCKS = {
    "sqlite": ("BEGIN IMMEDIATE", None),
    "postgresql": ("SELECT pg_advisory_xact_lock(8000)", None),
    "mysql": ("SELECT GET_LOCK('fcd_migration', 600)", "SELECT RELEASE_LOCK('fcd_migration')"),
}


def bring_up_to_date(database: Database) -> None:
    with database.engine.connect() as connection:
        if revision_of(connection) == LATEST:  # Alembic is slow to load, and seldom needed
            return
        from alembic import command

        connection.rollback()
        with _alone(connection):
            _refuse_narrow_encoding(connection, database)
            if (revision_of(connection) or "") > LATEST:
                cause = "the database was written by a newer FCD; upgrade fcd-firewall"
                raise FcdError(cause, Place(database.name))
            command.upgrade(configuration(connection), LATEST)
            _derive(connection)


def start_at(database: Database, revision: str) -> None:
    """Give a new database the tables of that revision, as a backup of that time needs."""
    from alembic import command

    with database.engine.connect() as connection, _alone(connection):
        _refuse_narrow_encoding(connection, database)
        if (revision_of(connection) or "") > revision:
            cause = "the backup is an earlier FCD's, and needs a database without any tables"
            raise FcdError(cause, Place(database.name))
        command.upgrade(configuration(connection), revision)


def configuration(connection: sa.Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def _refuse_narrow_encoding(connection: sa.Connection, database: Database) -> None:
    """Refuse a new database that is not in UTF-8. An old one opens, so that it can be moved."""
    if connection.dialect.name == "postgresql" and revision_of(connection) is None:
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding != "UTF8":
            cause = f"the database is in {encoding}, which cannot hold all text"
            raise FcdError(f"{cause}; create it with ENCODING 'UTF8'", Place(database.name))


def _derive(connection: sa.Connection) -> None:
    """Fill the tables that only repeat others, if they are new."""
    from fcd_dictionary.terms.search_index import index_older_terms

    with Session(connection) as session:
        index_older_terms(session)


def revision_of(connection: sa.Connection) -> str | None:
    """Give the version of the schema, or None if the database has none."""
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    return revision


@contextmanager
def _alone(connection: sa.Connection) -> Iterator[None]:
    """Lock the database, since a server and a command may both be the first to open it."""
    lock, unlock = _LOCKS[connection.dialect.name.replace("mariadb", "mysql")]
    connection.exec_driver_sql(lock)
    yield
    connection.commit()
    if unlock:
        connection.exec_driver_sql(unlock)
