"""FCD picks a driver for a database's URL, shows it without secrets, and opens it for reading."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from sqlalchemy import URL, Connection, Engine, create_engine, make_url
from sqlalchemy.exc import ArgumentError, NoSuchModuleError, SQLAlchemyError

from fcd.errors import FcdError, InputError, Place

# For a URL that names no driver: the one that FCD's extra of this name installs.
_DRIVERS = {
    "postgres": ("postgresql+psycopg", "postgresql"),
    "postgresql": ("postgresql+psycopg", "postgresql"),
    "mysql": ("mysql+pymysql", "mysql"),
    "mariadb": ("mariadb+pymysql", "mysql"),
}

# Other databases rely on the transaction, which is never committed.
_READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    "postgresql": "SET TRANSACTION READ ONLY",
    "mysql": "SET SESSION TRANSACTION READ ONLY",
    "mariadb": "SET SESSION TRANSACTION READ ONLY",
}

# These say where a database is. Other options may hold a password, name a file or run a command.
_PLAIN_OPTIONS = ("host", "port", "unix_socket", "sslmode", "charset")

# The rest of such a password would be taken for the host, and be shown in every message.
_AT_IN_A_PASSWORD = re.compile(r"[\w+]+://[^:/]*:[^@]*@[^?]*@")


@dataclass(frozen=True)
class TableAddress:
    """An address names a table or view in provenance: `postgresql://ann@host/erp#sales.orders`."""

    database: URL
    """The URL has no password, and only options that are safe to show and to take from anyone."""
    table: str
    needs_password: bool

    @classmethod
    def of(cls, url: URL, table: str) -> "TableAddress":
        backend, database = url.get_backend_name(), url.database
        options = {name: url.query[name] for name in _PLAIN_OPTIONS if name in url.query}
        plain = URL.create(backend, url.username, None, url.host, url.port, database, options)
        has_password = bool(url.password or {"password", "passwd"} & set(url.query))
        return cls(plain, table, has_password)

    @classmethod
    def parse(cls, text: str) -> "TableAddress | None":
        """Read an address, or give None for any other name, such as a file's."""
        location, _, table = text.rpartition("#")
        try:
            url = parse_url(location)
        except FcdError:
            return None
        if not table or url.get_backend_name() not in _READ_ONLY:
            return None
        return cls.of(url, unquote(table))

    def __str__(self) -> str:
        url = self.database.set(password="hidden") if self.needs_password else self.database
        return f"{url.render_as_string(hide_password=True)}#{quote(self.table)}"


def parse_url(text: str) -> URL:
    if _AT_IN_A_PASSWORD.match(text):
        raise FcdError("the database URL has a second @; in a password or a name, write it as %40")
    try:
        url = make_url(text)
    except (ArgumentError, ValueError) as error:
        example = "postgresql://user:password@host/name"
        raise FcdError(f"the database URL cannot be read; write it like {example}") from error
    return url.set(drivername=_DRIVERS[url.drivername][0]) if url.drivername in _DRIVERS else url


def without_secrets(url: URL) -> str:
    """Show the URL without its password and its options, which may hold one too."""
    return re.sub(r"\+\w+://", "://", url.set(query={}).render_as_string(hide_password=True))


def open_engine(url: URL, **options: object) -> Engine:
    try:
        if url.drivername.endswith("+pymysql"):
            from fcd.mysql_packets import MeasuringCursor

            options["connect_args"] = {"cursorclass": MeasuringCursor}
        return create_engine(url, **options)
    except (ImportError, NoSuchModuleError) as error:
        extras = dict(_DRIVERS.values())
        advice = (
            f"pip install 'fcd-firewall[{extras[url.drivername]}]'"
            if url.drivername in extras
            else "install its SQLAlchemy dialect"
        )
        raise FcdError(f"there is no driver for {url.drivername}; {advice}") from error


def is_absent_file(url: URL) -> bool:
    """Tell whether the URL names an absent SQLite file, which connecting would create."""
    is_file = url.get_backend_name() == "sqlite" and "uri" not in url.query
    return is_file and not Path(url.database or "").is_file()


def with_own_driver(url: URL) -> URL:
    """Name the driver that FCD's extra installs for this kind of database, if there is one."""
    backend = url.get_backend_name()
    return url.set(drivername=_DRIVERS[backend][0]) if backend in _DRIVERS else url


def in_unicode(url: URL) -> URL:
    """Ask PostgreSQL for UTF-8, since a database in SQL_ASCII would answer in bytes."""
    is_postgresql = url.get_backend_name() == "postgresql"
    return url.set(query={"client_encoding": "utf8", **url.query}) if is_postgresql else url


@contextmanager
def read_only(url: URL) -> Iterator[Connection]:
    """Connect to somebody else's database in such a way that nothing can be changed."""
    place = Place(without_secrets(url))
    if is_absent_file(url):
        raise InputError("there is no such database file", place)
    url = in_unicode(url)
    engine = open_engine(url)
    try:
        with engine.connect() as connection:
            if engine.dialect.name in _READ_ONLY:
                connection.exec_driver_sql(_READ_ONLY[engine.dialect.name])
            yield connection
    except (SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        raise InputError(f"the database answers: {cause_of(error)}", place) from error
    finally:
        engine.dispose()


def cause_of(error: Exception) -> str:
    """Give the database's own words for an error, without the statement and its values."""
    return str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
