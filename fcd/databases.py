"""Database URLs: which driver each takes, and how one is shown."""

import re

from sqlalchemy import URL, Engine, create_engine, make_url
from sqlalchemy.exc import ArgumentError, NoSuchModuleError

from fcd.errors import FcdError

# For a URL that names no driver: the one that FCD's extra of this name installs.
_DRIVERS = {
    "postgres": ("postgresql+psycopg", "postgresql"),
    "postgresql": ("postgresql+psycopg", "postgresql"),
    "mysql": ("mysql+pymysql", "mysql"),
    "mariadb": ("mariadb+pymysql", "mysql"),
}


def parse_url(text: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError) as error:
        example = "postgresql://user:password@host/name"
        raise FcdError(f"the database URL cannot be read; write it like {example}") from error
    return url.set(drivername=_DRIVERS[url.drivername][0]) if url.drivername in _DRIVERS else url


def without_secrets(url: URL) -> str:
    """Drivers take passwords among their options too, so those are left out."""
    return re.sub(r"\+\w+://", "://", url.set(query={}).render_as_string(hide_password=True))


def open_engine(url: URL, **options: object) -> Engine:
    try:
        return create_engine(url, **options)
    except (ImportError, NoSuchModuleError) as error:
        extras = dict(_DRIVERS.values())
        advice = (
            f"pip install 'fcd-firewall[{extras[url.drivername]}]'"
            if url.drivername in extras
            else "install its SQLAlchemy dialect"
        )
        raise FcdError(f"there is no driver for {url.drivername}; {advice}") from error


def cause_of(error: Exception) -> str:
    """The database's own words, without the statement and its values."""
    return str(getattr(error, "orig", None) or error).strip().splitlines()[0]
