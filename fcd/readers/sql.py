"""A table or a query in any database that SQLAlchemy reaches, read in batches."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from fcd.databases import TableAddress, parse_url, read_only, without_secrets
from fcd.errors import InputError, Place, suggest
from fcd.progress import Progress, silent
from fcd.tables.cells import record_of
from fcd.tables.collector import Collector
from fcd.tables.table import Table, refuse_repeated_names

_ROWS_FETCHED = 10_000


@dataclass(frozen=True)
class Selection:
    name: str
    table: Table
    sha256: str
    """Of the column names and the rows' values, in order."""
    address: str
    """As provenance names it: the table's, or for a query the database's."""


def read_database(
    location: str, *, table: str | None, query: str | None, progress: Progress = silent
) -> Selection:
    url = parse_url(location)
    place = Place(without_secrets(url))
    if (table is None) == (query is None):
        raise InputError("name what to read with either --table or --query", place)
    with read_only(url) as connection:
        streaming = connection.execution_options(yield_per=_ROWS_FETCHED, no_parameters=True)
        result = streaming.exec_driver_sql(query or _select_all(connection, table or "", place))
        records, digest = _collect(result, place, progress)
        address = str(_address_of(connection, table)) if table else place.file
    records.reading = {"format": "sql", "table": table, "query": query}
    return Selection(place.file, records, digest, address)


def _address_of(connection: sa.Connection, table: str) -> TableAddress:
    """It finds the same table from any folder, and with any search path."""
    url, inspector = connection.engine.url, sa.inspect(connection)
    schema = inspector.default_schema_name
    if connection.dialect.name == "sqlite":
        url = url.set(database=str(Path(url.database or "").resolve()))
        known = {
            name.lower(): name
            for name in (*inspector.get_table_names(), *inspector.get_view_names())
        }
        table = known.get(table.lower()) or known.get(table.lower().removeprefix("main."), table)
    elif connection.dialect.name == "postgresql":
        table = f"{schema}.{table}" if inspector.has_table(table, schema) else table
    elif connection.dialect.name in ("mysql", "mariadb") and not inspector.has_table(table):
        schema, table = table.split(".", maxsplit=1)
        url = url.set(database=schema)
    return TableAddress.of(url, table)


def _select_all(connection: sa.Connection, table: str, place: Place) -> str:
    """In the order of the primary key, so that record numbers are the same next time."""
    inspector = sa.inspect(connection)
    schema, name = None, table
    if "." in table and not inspector.has_table(table):
        schema, name = table.split(".", maxsplit=1)
    known = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
    if not inspector.has_table(name, schema):
        raise InputError(f"there is no table '{table}'{suggest(name, known)}", place)
    if name not in known:  # SQLite finds a table in any case, but its key only as it is spelt
        name = next((each for each in known if each.lower() == name.lower()), name)
    key = inspector.get_pk_constraint(name, schema)["constrained_columns"]

    def quoted(identifier: str) -> str:
        text = connection.dialect.identifier_preparer.quote(identifier)
        # The preparer doubles % for drivers that format parameters; this statement has none.
        return text.replace("%%", "%") if "format" in connection.dialect.paramstyle else text

    source = ".".join(quoted(part) for part in (schema, name) if part)
    order = f" ORDER BY {', '.join(map(quoted, key))}" if key else ""
    return f"SELECT * FROM {source}{order}"


def _collect(
    result: "sa.CursorResult[*tuple[object, ...]]", place: Place, progress: Progress
) -> tuple[Table, str]:
    names = list(result.keys())
    refuse_repeated_names(names, place)
    collector, digest = Collector(place.file), hashlib.sha256(repr(names).encode())
    for name in names:
        collector.declare(name, keep=False)  # a JSON column may prove to be only a parent
    for number, row in enumerate(result, start=1):
        record = record_of(dict(zip(names, row, strict=True)), Place(place.file, number))
        digest.update(repr(list(record.values.values())).encode())
        collector.add(record)
        if number % _ROWS_FETCHED == 0:
            progress("Reading", None)
    return collector.finish(), digest.hexdigest()
