"""The SQL reader reads a table or a query, in batches, from any database of SQLAlchemy's."""

import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import SAWarning

from fcd.databases import TableAddress, parse_url, read_only, with_own_driver, without_secrets
from fcd.errors import InputError, Place, suggest
from fcd.progress import Progress, silent
from fcd.readers.encoding import known_encoding
from fcd.readers.nesting.misplaced import hold_misplaced_objects
from fcd.readers.sql.rows import ROWS_FETCHED, QueryRows
from fcd.tables.cells import record_of
from fcd.tables.collector import Collector
from fcd.tables.frames import with_binary_as_text
from fcd.tables.table import Table, refuse_repeated_names

# Their drivers' objects would change some values. Each module is loaded with its driver.
_OWN_TEXT = {
    "postgresql": "fcd.readers.sql.postgresql",
    "mysql": "fcd.readers.sql.mysql",
    "mariadb": "fcd.readers.sql.mysql",
    "sqlite": "fcd.readers.sql.sqlite",
}


@dataclass(frozen=True)
class QueryResult:
    name: str
    table: Table
    sha256: str
    """The hash covers the column names and the rows' values, in order."""
    address: str
    """Provenance names this address: the table's, or for a query the database's."""


def read_database(
    location: str,
    *,
    table: str | None,
    query: str | None,
    encoding: str | None = None,
    expected_terms: frozenset[str] = frozenset(),
    progress: Progress = silent,
) -> QueryResult:
    url, encoding = parse_url(location), encoding and known_encoding(encoding)
    place = Place(without_secrets(url))
    if (table is None) == (query is None):
        raise InputError("name what to read with either --table or --query", place)
    with read_only(with_own_driver(url)) as connection:
        try:
            statement = query or _select_all(connection, table or "", place)
            address = str(_address_of(connection, table)) if table else place.file
            with _select(connection, statement, encoding) as rows:
                records, digest = _collect(rows, encoding, place, progress)
        except UnicodeError as error:
            cause = "the query or a column's name does not fit the encoding"
            raise InputError(f"{cause}; name it with --encoding", place) from error
    hold_misplaced_objects(records, expected_terms, flat=rows.names)
    records.reading = {"format": "sql", "table": table, "query": query}
    return QueryResult(place.file, records, digest, address)


def _address_of(connection: sa.Connection, table: str) -> TableAddress:
    """Give an address that finds the same table from any folder, and with any search path."""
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
    """Select in the order of the primary key, so that record numbers are the same next time."""
    inspector = sa.inspect(connection)
    schema, name = None, table
    if "." in table and not inspector.has_table(table):
        schema, name = table.split(".", maxsplit=1)
    known = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
    if not inspector.has_table(name, schema):
        raise InputError(f"there is no table '{table}'{suggest(name, known)}", place)
    if name not in known:  # SQLite finds a table in any case, but its key only as it is spelt
        name = next((each for each in known if each.lower() == name.lower()), name)
    with warnings.catch_warnings(action="ignore", category=SAWarning):  # of types that it lacks
        key = inspector.get_pk_constraint(name, schema)["constrained_columns"]

    def quoted(identifier: str) -> str:
        text = connection.dialect.identifier_preparer.quote(identifier)
        # The preparer doubles % for drivers that format parameters; this statement has none.
        return text.replace("%%", "%") if "format" in connection.dialect.paramstyle else text

    source = ".".join(quoted(part) for part in (schema, name) if part)
    order = f" ORDER BY {', '.join(map(quoted, key))}" if key else ""
    return f"SELECT * FROM {source}{order}"


@contextmanager
def _select(connection: sa.Connection, statement: str, encoding: str | None) -> Iterator[QueryRows]:
    if module := _OWN_TEXT.get(connection.dialect.name):
        driver = connection.connection.driver_connection
        with import_module(module).select(driver, statement, encoding) as rows:
            yield rows
    else:
        streaming = connection.execution_options(yield_per=ROWS_FETCHED, no_parameters=True)
        result = streaming.exec_driver_sql(statement)
        yield QueryRows(list(result.keys()), result)


def _collect(
    rows: QueryRows, encoding: str | None, place: Place, progress: Progress
) -> tuple[Table, str]:
    if not (names := list(rows.names)):
        raise InputError("the query gives no columns", place)
    refuse_repeated_names(names, place)
    collector, digest = Collector(place.file), hashlib.sha256(repr(names).encode())
    for name in names:
        collector.declare(name, keep=False)  # a JSON column may prove to be only a parent
    binary, filled = set(names), set[str]()
    for number, values in enumerate(_by_name(rows, place), start=1):
        for name in [name for name in binary if values[name] is not None]:
            if isinstance(value := values[name], bytes):
                values[name] = value.hex()
                filled.add(name)
            else:
                binary.remove(name)
        record = record_of(values, Place(place.file, number))
        digest.update(repr(list(record.values.values())).encode())
        collector.add(record)
        if number % ROWS_FETCHED == 0:
            progress("Reading", None)
    table = with_binary_as_text(collector.finish(), binary & filled, encoding, place)
    if encoding and not (rows.encoding or binary & filled):
        table.warnings.append("--encoding is ignored: the database knows its own")
    return table, digest.hexdigest()


def _by_name(rows: QueryRows, place: Place) -> Iterator[dict[str, object]]:
    """Give each row by its names. A value that cannot be read is refused with its row number."""
    number = 1
    try:
        for row in rows.values:
            yield dict(zip(rows.names, row, strict=True))
            number += 1
    except UnicodeDecodeError as error:
        cause = f"the text of row {number} is not {(rows.encoding or 'utf-8').upper()}"
        advice = "name its encoding with --encoding, such as windows-1252"
        raise InputError(f"{cause}; {advice}", place) from error
    except InputError as error:
        raise type(error)(error.cause, Place(place.file, number)) from error
