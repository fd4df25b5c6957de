"""Statements on many rows take the form that is fastest for their database and driver.

PostgreSQL gets one value that holds all the rows, and SQLite statements of many rows.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from itertools import chain
from operator import itemgetter
from typing import Any

import polars as pl
import sqlalchemy as sa
from pydantic_core import to_json
from sqlmodel import Session, SQLModel

from fcd_runtime.storage.columns import LongText, Name

Row = Mapping[str, Any]

# Fewer rows are usually large ones, which are better sent as they are.
_MANY_ROWS = 20
_ROWS_IN_A_FETCH, _ROWS_IN_A_STATEMENT = 2000, 500


def among(session: Session, column: Any, values: Collection[str | int]) -> sa.ColumnElement[bool]:
    """Make the condition that the column holds one of these names or numbers."""
    kind: Any = sa.BigInteger if isinstance(column.type, sa.Integer) else sa.String
    plain = sa.type_coerce(column, kind)
    if _is_postgresql(session):
        return plain == sa.any_(sa.literal(list(values), sa.ARRAY(kind)))
    if len(values) > _MANY_ROWS and session.get_bind().dialect.name == "sqlite":
        # It takes only so many parameters.
        given = sa.func.json_each(to_json(list(values)).decode()).table_valued("value")
        return plain.in_(sa.select(given.c.value))
    return plain.in_(list(values))


class AmongNames:
    """This helper builds a query with `among` only once, for loops in which that takes longer than
    to run it. `build` is given the condition."""

    def __init__(self, column: Any, build: Callable[[sa.ColumnElement[bool]], Any]) -> None:
        plain = sa.type_coerce(column, sa.String)
        array = sa.bindparam("names", type_=sa.ARRAY(sa.String))
        unpacked = sa.func.json_each(sa.bindparam("names")).table_valued("value")
        self._queries = {
            "postgresql": build(plain == sa.any_(array)),
            "sqlite": build(plain.in_(sa.select(unpacked.c.value))),
        }
        self._other = build(plain.in_(sa.bindparam("names", expanding=True)))

    def rows(self, session: Session, names: Collection[str], parameters: Row) -> Sequence[Any]:
        if not names:
            return []
        connection = session.connection()
        kind = connection.dialect.name
        given = to_json(list(names)).decode() if kind == "sqlite" else list(names)
        query = self._queries.get(kind, self._other)
        return connection.execute(query, {"names": given, **parameters}).all()


def insert_frame(session: Session, model: type[SQLModel], rows: pl.DataFrame) -> None:
    """Insert up to millions of rows, of numbers, truths and texts without NUL."""
    if rows.is_empty():
        return
    connection = session.connection()
    quote = connection.dialect.identifier_preparer.quote
    target = f"{quote(_table_of(model).name)} ({', '.join(map(quote, rows.columns))})"
    if _is_postgresql(session):
        driver: Any = connection.connection.driver_connection
        statement = f"COPY {target} FROM STDIN (FORMAT csv)"
        with _as_alchemy_would(connection), driver.cursor().copy(statement) as copy:
            copy.write(rows.write_csv(include_header=False, quote_style="necessary"))
        return
    if connection.dialect.name == "sqlite":
        for alike in _by_nulls(rows):
            _insert_into_sqlite(connection, quote(_table_of(model).name), alike)
    else:  # the driver joins the rows into long statements
        marks = ", ".join(["%s"] * rows.width)
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({marks})", rows.rows())


def _by_nulls(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Group the rows so that each null is shared: the driver takes ten times as long for one."""
    gaps = [
        pl.col(column.name).is_null().alias(f"{column.name} is null")
        for column in rows
        if 0 < column.null_count() < rows.height
    ]
    if not gaps or rows.height < _ROWS_IN_A_STATEMENT:
        return [rows]
    return [alike for _, alike in rows.group_by(gaps, maintain_order=True)]


def _insert_into_sqlite(connection: sa.Connection, table: str, rows: pl.DataFrame) -> None:
    """Put many rows in a statement, and bind what they share once: that costs more than storing."""
    first, *others = rows.get_columns()
    shared = [each for each in others if each.eq_missing(each[0:1]).all()]
    own = [first, *(each for each in others if not any(each is one for one in shared))]
    names = ", ".join(connection.dialect.identifier_preparer.quote(c.name) for c in shared + own)
    values: list[Any] = [None] * (len(own) * rows.height)
    for position, column in enumerate(own):
        values[position :: len(own)] = column.to_list()
    lead = f"INSERT INTO {table} ({names}) SELECT {'?, ' * len(shared)}* FROM (VALUES "
    row, step = f"({', '.join('?' * len(own))})", _ROWS_IN_A_STATEMENT * len(own)
    constants = [column[0] for column in shared]
    for start in range(0, len(values), step):
        some = values[start : start + step]
        marks = ", ".join([row] * (len(some) // len(own)))
        connection.exec_driver_sql(f"{lead}{marks})", (*constants, *some))


def read_frame(session: Session, query: Any, schema: Mapping[str, Any]) -> pl.DataFrame:
    """Read the rows of a query on columns whose types need no conversion."""
    frames = [pl.DataFrame(schema=schema)]
    with session.connection().execute(query) as result:
        # The driver's own tuples: SQLAlchemy's rows would take longer than the query.
        while rows := result.cursor.fetchmany(_ROWS_IN_A_FETCH):
            frames.append(
                pl.DataFrame(dict(zip(schema, zip(*rows, strict=True), strict=True)), schema)
            )
    return pl.concat(frames, rechunk=True)


@contextmanager
def _as_alchemy_would(connection: sa.Connection) -> Iterator[None]:
    """Raise the driver's errors as the kinds that callers tell apart."""
    base = connection.dialect.loaded_dbapi.Error
    try:
        yield
    except base as error:
        raise sa.exc.DBAPIError.instance(None, None, error, base) from error


def insert_all(session: Session, model: type[SQLModel], rows: Sequence[Row], common: Row) -> None:
    """Insert rows that have the same keys. `common` holds the values that they share."""
    table = _table_of(model)
    if len(rows) < _MANY_ROWS or not _is_postgresql(session):
        session.connection().execute(table.insert(), [{**row, **common} for row in rows])
        return
    statement = _insert_from_json(table, tuple(rows[0]), tuple(common))
    session.connection().execute(statement, {"rows": _as_json(session, table, rows), **common})


def insert_absent(session: Session, model: type[SQLModel], rows: Sequence[Row]) -> None:
    """Insert rows that have every column. One whose key is there already is left out."""
    table, connection = _table_of(model), session.connection()
    if not rows:
        return
    if _is_postgresql(session):
        statement = _insert_absent_from_json(table, tuple(rows[0]))
        connection.execute(statement, {"rows": _as_json(session, table, rows)})
    elif connection.dialect.name == "sqlite":
        _insert_absent_in_sqlite(connection, table, rows)
    else:
        connection.execute(inserting_absent(connection.dialect.name, table), rows)


def inserting_absent(dialect: str, table: sa.Table | type[SQLModel]) -> sa.Insert:
    """Make a statement that passes over a row whose key is taken."""
    if dialect not in ("sqlite", "postgresql"):
        return sa.insert(table).prefix_with("IGNORE")
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert  # the other is slow to load
    statement: sa.Insert = insert(table).on_conflict_do_nothing()
    return statement


def _insert_absent_in_sqlite(
    connection: sa.Connection, table: sa.Table, rows: Sequence[Row]
) -> None:
    """Put many rows in a statement: after each, the driver must win the interpreter back."""
    quote, names = connection.dialect.identifier_preparer.quote, list(rows[0])
    target = f"{quote(table.name)} ({', '.join(map(quote, names))})"
    values = _for_the_driver(connection, table, names, rows)
    row = f"({', '.join('?' * len(names))})"
    for start in range(0, len(values), _ROWS_IN_A_STATEMENT):
        some = values[start : start + _ROWS_IN_A_STATEMENT]
        text = f"INSERT INTO {target} VALUES {', '.join([row] * len(some))} ON CONFLICT DO NOTHING"
        connection.exec_driver_sql(text, tuple(chain.from_iterable(some)))


def _for_the_driver(
    connection: sa.Connection, table: sa.Table, names: Sequence[str], rows: Sequence[Row]
) -> list[tuple[Any, ...]]:
    """Convert column by column: SQLAlchemy's work on each row takes longer than SQLite's."""
    columns, dialect = [], connection.dialect
    for name in names:
        values, kind = list(map(itemgetter(name), rows)), table.c[name].type
        is_plain = isinstance(kind, Name | LongText) and "\0" not in "".join(filter(None, values))
        convert = None if is_plain else kind.dialect_impl(dialect).bind_processor(dialect)
        columns.append(map(convert, values) if convert else iter(values))
    return list(zip(*columns, strict=True))


def update_all(session: Session, model: type[SQLModel], rows: Sequence[Row], common: Row) -> None:
    """Update rows by their `id`. They are given as for `insert_all`."""
    table = _table_of(model)
    if len(rows) >= _MANY_ROWS and not common and session.get_bind().dialect.name == "sqlite":
        _update_in_sqlite(session.connection(), table, rows)
        return
    if len(rows) < _MANY_ROWS or not _is_postgresql(session):
        changes = [{**row, **common, "known": row["id"]} for row in rows]
        for change in changes:
            del change["id"]
        session.connection().execute(_update_by_id(table), changes)
        return
    statement = _update_from_json(table, tuple(rows[0]))
    session.connection().execute(statement, {"rows": _as_json(session, table, rows), **common})


def _update_in_sqlite(connection: sa.Connection, table: sa.Table, rows: Sequence[Row]) -> None:
    quote = connection.dialect.identifier_preparer.quote
    names = [name for name in rows[0] if name != "id"]
    changes = ", ".join(f"{quote(name)} = ?" for name in names)
    values = _for_the_driver(connection, table, [*names, "id"], rows)
    connection.exec_driver_sql(f"UPDATE {quote(table.name)} SET {changes} WHERE id = ?", values)


@cache
def _update_by_id(table: sa.Table) -> sa.Update:
    return table.update().where(table.c.id == sa.bindparam("known"))


@cache
def _insert_from_json(table: sa.Table, own: tuple[str, ...], common: tuple[str, ...]) -> sa.Insert:
    shared = [
        sa.cast(sa.bindparam(name, type_=table.c[name].type), table.c[name].type) for name in common
    ]
    return table.insert().from_select([*own, *common], sa.select(_given(table, own), *shared))


@cache
def _insert_absent_from_json(table: sa.Table, own: tuple[str, ...]) -> sa.Insert:
    given = sa.select(_given(table, own))
    return inserting_absent("postgresql", table).from_select(own, given)


@cache
def _update_from_json(table: sa.Table, own: tuple[str, ...]) -> sa.Update:
    given = _given(table, own)
    values = {name: given.c[name] for name in own if name != "id"}
    return table.update().where(table.c.id == given.c.id).values(values)


def _given(table: sa.Table, names: Sequence[str]) -> sa.TableValuedAlias:
    rows = sa.func.json_to_recordset(sa.cast(sa.bindparam("rows", type_=sa.Text), sa.JSON))
    columns = (sa.column(name, table.c[name].type) for name in names)
    return rows.table_valued(*columns).render_derived("given", with_types=True)


def _as_json(session: Session, table: sa.Table, rows: Sequence[Row]) -> str:
    stored, dialect = [dict(row) for row in rows], session.get_bind().dialect
    for name in rows[0]:
        if isinstance(kind := table.c[name].type, sa.TypeDecorator):
            for row in stored:
                row[name] = kind.process_bind_param(row[name], dialect)
    return to_json(stored).decode()


def _table_of(model: type[SQLModel]) -> sa.Table:
    table: sa.Table = model.__table__  # type: ignore[attr-defined]
    return table


def _is_postgresql(session: Session) -> bool:
    return session.get_bind().dialect.name == "postgresql"
