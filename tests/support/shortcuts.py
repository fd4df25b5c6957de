"""Spares the tests' own process the work that each test would repeat and none is about.

The commands and servers that the tests start as processes take none of these shortcuts.
"""

import functools
import gc
import secrets
import sqlite3
from contextlib import closing

import httpx
import sqlalchemy as sa
import typer
from argon2 import PasswordHasher, profiles

from fcd.databases import open_engine
from fcd_app import cli, installation
from fcd_app.migrations import bring_up_to_date
from fcd_manager.access import people
from fcd_runtime.storage import database as storage


def take(patch, folder):
    gc.freeze()  # the modules and the collected tests stay to the end
    patch.setattr(storage, "open_engine", _SharingEngines())
    patch.setattr(installation, "bring_up_to_date", _Template(folder / "template.db"))
    # Every command would be built anew from its annotations.
    patch.setattr(cli, "command_line", functools.cache(cli.command_line))
    patch.setattr(typer.main, "get_command", functools.cache(typer.main.get_command))
    # A hash names its own costs, so a server checks these as quickly.
    patch.setattr(people, "_HASHER", PasswordHasher.from_parameters(profiles.CHEAPEST))
    # Every client would load the machine's certificates anew.
    transports = httpx._transports.default
    patch.setattr(transports, "create_ssl_context", functools.cache(httpx.create_ssl_context))


class _SharingEngines:
    """Every command opens an engine. Those on SQLite share their compiled statements."""

    def __init__(self):
        self._compiled = sa.util.LRUCache(5000)
        first = sa.create_engine("sqlite://")
        first.connect().close()
        self._dialect = first.dialect

    def __call__(self, url, **options):
        engine = open_engine(url, **options)
        if url.get_backend_name() == "sqlite":
            engine.dialect = self._dialect  # it is part of a statement's key
            engine.update_execution_options(compiled_cache=self._compiled)
        return engine


class _Template:
    """A new SQLite database begins as a copy of one that Alembic has migrated."""

    def __init__(self, path):
        self._path = path

    def __call__(self, database):
        if database.is_sqlite:
            with closing(database.engine.raw_connection()) as connection:
                self._fill_if_empty(connection.driver_connection)
        bring_up_to_date(database)

    def _fill_if_empty(self, connection):
        if connection.execute("SELECT 1 FROM sqlite_master").fetchall():
            return
        if not self._path.exists():
            with closing(storage.Database(f"sqlite:///{self._path}")) as template:
                bring_up_to_date(template)
        with closing(sqlite3.connect(self._path)) as template:
            template.backup(connection)
        own = secrets.token_hex(16), secrets.token_hex(32)
        connection.execute("UPDATE installation SET id = ?, secret = ?", own)
