"""A catalog is what a live database says of its tables, views and functions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import sqlalchemy as sa

from fcd.databases import read_only, without_secrets
from fcd.errors import InputError, NotFoundError, Place, suggest

_BUILT_IN = frozenset(
    {f"{subject}_to_xml" for subject in ("query", "table", "cursor", "schema", "database")}
    | {f"{subject}_to_xml_and_xmlschema" for subject in ("query", "table", "schema", "database")}
    | {"ts_stat", "ts_rewrite", "lo_get", "pg_read_file", "pg_read_binary_file", "load_file"}
)
_NAME = re.compile(r"\w+|[-+*/<>=~!@#%^&|?]+")


@dataclass(frozen=True)
class _CatalogQueries:
    dialect: str
    """sqlglot calls the dialect so."""
    entries: str
    """The query gives the schema, the name, whether that alone finds it, and a view's text."""
    columns: str
    functions: str | None
    """This query gives the users' functions, each as a `_Routine`."""
    snapshot: str
    """This statement makes all that follows see one state of the database."""


_NOT_POSTGRESQLS_OWN = "nspname <> 'information_schema' AND nspname !~ '^pg_'"
_POSTGRESQL = _CatalogQueries(
    "postgres",
    f"""SELECT nspname, relname, pg_table_is_visible(c.oid),
               CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid) END
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND {_NOT_POSTGRESQLS_OWN}""",
    f"""SELECT nspname, relname, attname, format_type(atttypid, atttypmod)
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        JOIN pg_namespace n ON n.oid = relnamespace
        WHERE attnum > 0 AND NOT attisdropped AND relkind IN ('r', 'p', 'f', 'v', 'm')
          AND {_NOT_POSTGRESQLS_OWN} ORDER BY attnum""",
    f"""SELECT proname, provolatile = 'i', CASE
            WHEN prokind = 'a' THEN concat_ws(' ', aggtransfn, aggfinalfn)
            WHEN lanname = 'sql' AND prosrc = '' THEN pg_get_functiondef(p.oid)
            WHEN lanname IN ('c', 'internal') THEN '' ELSE prosrc END
        FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
        JOIN pg_language l ON l.oid = prolang LEFT JOIN pg_aggregate ON aggfnoid = p.oid
        WHERE {_NOT_POSTGRESQLS_OWN}
        UNION ALL SELECT oprname, true, proname
        FROM pg_operator JOIN pg_namespace n ON n.oid = oprnamespace
        JOIN pg_proc p ON p.oid = oprcode JOIN pg_language l ON l.oid = prolang
        WHERE lanname NOT IN ('c', 'internal') AND {_NOT_POSTGRESQLS_OWN}""",
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
)
_NOT_MYSQLS_OWN = "table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')"
_MYSQL = _CatalogQueries(
    "mysql",
    f"""SELECT table_schema, table_name, table_schema = DATABASE(), NULL
        FROM information_schema.tables WHERE table_type <> 'VIEW' AND {_NOT_MYSQLS_OWN}
        UNION ALL SELECT table_schema, table_name, table_schema = DATABASE(), view_definition
        FROM information_schema.views WHERE {_NOT_MYSQLS_OWN}""",
    f"""SELECT table_schema, table_name, column_name, column_type
        FROM information_schema.columns WHERE {_NOT_MYSQLS_OWN} ORDER BY ordinal_position""",
    """SELECT routine_name, FALSE, '' FROM information_schema.routines
       WHERE routine_type = 'FUNCTION'""",
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
)
_SQLITE = _CatalogQueries(
    "sqlite",
    """SELECT '', name, 1, CASE type WHEN 'view' THEN sql END FROM sqlite_master
       WHERE type IN ('table', 'view') AND substr(name, 1, 7) <> 'sqlite_'""",
    "SELECT name, type FROM pragma_table_xinfo(?) WHERE hidden <> 1",
    None,
    "BEGIN",
)
_QUERIES = {"postgresql": _POSTGRESQL, "mysql": _MYSQL, "mariadb": _MYSQL, "sqlite": _SQLITE}


class _Routine(NamedTuple):
    name: str
    """An operator has its symbol as its name."""
    is_declared_pure: bool
    source: str
    """A function has its body here; an aggregate or operator, the functions that it is made of."""


@dataclass(frozen=True)
class CatalogEntry:
    """An entry describes a table or a view."""

    schema: str
    name: str
    is_visible: bool
    """The entry's name alone finds it, without its schema."""
    definition: str | None
    """A table has None, and a view whose definition the user may not read has an empty one."""

    @property
    def label(self) -> str:
        return self.name if self.is_visible else f"{self.schema}.{self.name}"


class Catalog:
    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self._queries = _QUERIES[connection.dialect.name]
        self.dialect = self._queries.dialect
        rows = sorted(self._ask(self._queries.entries), key=lambda row: row[:2])
        self.entries = [CatalogEntry(row[0], row[1], bool(row[2]), row[3]) for row in rows]
        self._by_name: dict[str, list[CatalogEntry]] = defaultdict(list)
        for entry in self.entries:
            self._by_name[entry.name.lower()].append(entry)

    def find(self, name: str, schema: str = "") -> CatalogEntry | None:
        """Find an entry in this very spelling if there is one, else in any case."""
        schema = "" if self.dialect == "sqlite" and schema.lower() == "main" else schema
        found = [
            entry
            for entry in self._by_name.get(name.lower(), ())
            if (entry.schema.lower() == schema.lower() if schema else entry.is_visible)
        ]
        return min(found, key=lambda e: (e.name != name, e.schema != schema), default=None)

    def named(self, label: str) -> CatalogEntry:
        """Find an entry by what a user has typed: `orders`, or `sales.orders`."""
        schema, _, name = label.partition(".")
        if entry := self.find(label) or self.find(name, schema):
            return entry
        known = (entry.label for entry in self.entries)
        raise NotFoundError(f"there is no view '{label}'{suggest(label, known)}")

    def columns_of(self, entry: CatalogEntry) -> dict[str, str]:
        """Return the columns' names with their types. A view that no longer works has none."""
        if self.dialect != "sqlite":
            return self._columns.get((entry.schema, entry.name), {})
        try:
            rows = self.connection.exec_driver_sql(self._queries.columns, (entry.name,)).all()
        except sa.exc.OperationalError:
            return {}
        return {row.name: row.type for row in rows}

    @cached_property
    def functions(self) -> frozenset[str]:
        """Return the functions and operators through which a query may read unnamed tables."""
        query = self._queries.functions
        found = map(_Routine._make, self._ask(query) if query else ())
        return _table_readers(found, self._by_name)

    @cached_property
    def _columns(self) -> dict[tuple[str, str], dict[str, str]]:
        columns: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for schema, table, name, kind in self._ask(self._queries.columns):
            columns[schema, table][name] = kind
        return columns

    def _ask(self, query: str) -> "sa.CursorResult[*tuple[Any, ...]]":
        return self.connection.exec_driver_sql(query)


@contextmanager
def open_catalog(url: sa.URL) -> Iterator[Catalog]:
    """Open a database read-only, so that all reading sees one state of it."""
    backend = url.get_backend_name()
    if backend not in _QUERIES:
        cause = "views are read from SQLite, PostgreSQL, MySQL and MariaDB only"
        raise InputError(cause, Place(without_secrets(url)))
    with read_only(url) as connection:
        connection.exec_driver_sql(_QUERIES[backend].snapshot)
        yield Catalog(connection)


# The databases' own, which take a query, a table or a file as a value.


def names_in(sql: str) -> set[str]:
    """Return the words and the operators in some SQL."""
    return set(_NAME.findall(sql.lower()))


def _table_readers(routines: Iterable[_Routine], tables: Iterable[str]) -> frozenset[str]:
    """Find what may read tables. No database checks IMMUTABLE, so the body must bear it out."""
    pure, found = [], set(_BUILT_IN)
    for routine in routines:
        if routine.is_declared_pure:
            pure.append((routine.name.lower(), names_in(routine.source)))
        else:
            found.add(routine.name.lower())
    suspects = found | {"execute"} | {word for table in tables for word in names_in(table)}
    while more := {name for name, used in pure if name not in found and used & suspects}:
        found |= more
        suspects = more
    return frozenset(found)
