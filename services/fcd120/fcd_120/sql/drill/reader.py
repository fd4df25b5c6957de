"""The reader runs the tracing queries. Values reach the database only as bound parameters."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any, TypeVar

import sqlalchemy as sa

from fcd.databases import cause_of
from fcd_120.sql.catalog import Catalog
from fcd_120.sql.drill.rows import (
    MismatchError,
    Row,
    UntraceableError,
    identity,
    pick,
    refuse_too_many,
)
from fcd_120.sql.drill.steps import Float32

T = TypeVar("T")

Narrowing = Mapping[int, Sequence[object]]
"""Each column's position leads to the values that it may have. That only spares work."""

_MOST_PARAMETERS = 10_000
_ROWS_FETCHED = 5_000
_MYSQL_FLOAT = 4
# Python's own types would lose a part of these: `1 mon` is not `30 days`, and no date is infinite.
_KEPT_AS_TEXT = ("date", "time", "timetz", "timestamp", "timestamptz", "interval", "json", "jsonb")
_SETTINGS = {
    "postgres": ("SET LOCAL DateStyle = ISO", "SET LOCAL extra_float_digits = 3"),
    "mysql": ("SET timestamp = UNIX_TIMESTAMP(NOW(6))",),  # NOW() stands still from here on
    "sqlite": (),
}


@dataclass(frozen=True)
class TracingQuery:
    text: str
    ctes: tuple[str, ...] = ()
    is_recursive: bool = False

    def statement(self, *more_ctes: str, ending: str) -> str:
        ctes = ", ".join((*self.ctes, *more_ctes))
        return f"WITH {'RECURSIVE ' * self.is_recursive}{ctes} {ending}" if ctes else ending


class RefusedError(UntraceableError):
    """The database does not run a query."""


def positions(count: int) -> list[str]:
    return [f"c{position}" for position in range(count)]


def narrowing_to(rows: Sequence[Row]) -> Narrowing:
    """Narrow by the columns of the fewest values, among those that come back as they were read."""
    columns = [
        (position, list(dict.fromkeys(values)))
        for position, values in enumerate(zip(*rows, strict=True))
        if all(value is None or isinstance(value, int | str | Decimal) for value in values)
    ]
    narrowing, room = {}, _MOST_PARAMETERS
    for position, values in sorted(columns, key=lambda column: len(column[1])):
        if (room := room - len(values)) >= 0:
            narrowing[position] = values
    return narrowing


class RowReader:
    def __init__(self, catalog: Catalog) -> None:
        self.dialect = catalog.dialect
        self.log: list[str] = []
        """These statements have read rows, and a user may ask to see them."""
        self._connection = connection = catalog.connection
        self._mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
        for setting in _SETTINGS[self.dialect]:
            connection.exec_driver_sql(setting)
        if connection.dialect.driver == "psycopg":
            from psycopg.types.string import TextLoader

            driver: Any = connection.connection.driver_connection
            for name in _KEPT_AS_TEXT:
                driver.adapters.register_loader(name, TextLoader)

    def refuse_partial_sight(self) -> None:
        """Make queries fail where a policy hides rows from this user that a view's owner sees."""
        if self.dialect == "postgres":
            self._connection.exec_driver_sql("SET LOCAL row_security = off")

    def columns(self, query: TracingQuery) -> list[str]:
        with self._running(query.statement(ending=f"{query.text} LIMIT 0")) as result:
            return list(result.keys())

    def count(self, query: TracingQuery) -> int:
        counting = query.statement(ending=f"SELECT COUNT(*) FROM ({query.text}) fcd_rows")
        with self._running(counting) as result:
            return int(result.scalar_one())

    def first(self, query: TracingQuery, limit: int) -> list[Row]:
        with self._running(query.statement(ending=f"{query.text} LIMIT {limit:d}")) as result:
            return list(map(tuple, result))

    def search(
        self,
        query: TracingQuery,
        width: int,
        narrowing: Narrowing,
        choose: Callable[[Iterator[Row]], T],
        classes_by: int = 0,
    ) -> T:
        """Return what `choose` makes of the rows: of the narrowed ones or, failing that, of all.

        With `classes_by`, each row ends in a number that it shares with those rows whose first so
        many columns are equal to its own, as GROUP BY and DISTINCT see it.
        """
        names = positions(width)
        cte = f"fcd_rows({', '.join(names)}) AS ({query.text})"
        floats = self._float_positions(
            query.statement(cte, ending="SELECT * FROM fcd_rows LIMIT 0")
        )
        shown = [f"CAST({name} AS DOUBLE)" if n in floats else name for n, name in enumerate(names)]
        if classes_by:
            shown.append(f"DENSE_RANK() OVER (ORDER BY {', '.join(names[:classes_by])})")
        statement = query.statement(cte, ending=f"SELECT {', '.join(shown)} FROM fcd_rows")

        def attempt(narrowing: Narrowing) -> T:
            with self._running(statement, narrowing) as result:
                chosen = choose(map(partial(_with_floats, floats) if floats else tuple, result))
            self.log.append(statement + self._condition(narrowing))
            return chosen

        try:
            return attempt(narrowing)
        except (MismatchError, RefusedError):  # some types have no `=`
            if not narrowing:
                raise
        return attempt({})

    def _float_positions(self, probe: str) -> set[int]:
        """Find MySQL's FLOATs, of which it sends six digits, so that different ones look alike."""
        if self.dialect != "mysql":
            return set()
        with self._running(probe) as result:
            kinds = [column[1] for column in result.cursor.description]
        return {position for position, kind in enumerate(kinds) if kind == _MYSQL_FLOAT}

    def _condition(self, narrowing: Narrowing) -> str:
        conditions = []
        for position, values in narrowing.items():
            marks = ", ".join(self._mark for value in values if value is not None)
            options = [f"c{position} IN ({marks})"] if marks else []
            options += [f"c{position} IS NULL"] if None in values else []
            conditions.append(f"({' OR '.join(options)})")
        return f" WHERE {' AND '.join(conditions)}" if conditions else ""

    @contextmanager
    def _running(self, statement: str, narrowing: Narrowing | None = None) -> Iterator[Any]:
        narrowing = narrowing or {}
        values = tuple(each for values in narrowing.values() for each in values if each is not None)
        if values and self._mark == "%s":
            statement = statement.replace("%", "%%")
        options = {"yield_per": _ROWS_FETCHED, "no_parameters": not values}
        connection = self._connection
        try:
            # In PostgreSQL, an error would end the whole transaction.
            with (
                connection.begin_nested() if self.dialect == "postgres" else nullcontext(),
                connection.exec_driver_sql(
                    statement + self._condition(narrowing), values or None, options
                ) as result,
            ):
                yield result
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated:
                raise
            raise RefusedError(f"the database answers: {cause_of(error)}") from error


def _with_floats(floats: set[int], row: Sequence[Any]) -> Row:
    return tuple(
        Float32(value) if position in floats and value is not None else value
        for position, value in enumerate(row)
    )


def equal_rows(
    reader: RowReader,
    query: TracingQuery,
    width: int,
    keys: Sequence[Row],
    *,
    expected: int | None = None,
    narrow: bool = True,
) -> list[Row]:
    """Return the rows whose first columns the database holds equal to one of the keys."""
    narrowing = narrowing_to(keys) if narrow else {}
    choose = partial(_classes_of, keys, expected)
    return reader.search(query, width, narrowing, choose, classes_by=len(keys[0]))


def _classes_of(keys: Sequence[Row], expected: int | None, rows: Iterator[Row]) -> list[Row]:
    classes: dict[object, list[Row]] = defaultdict(list)
    for count, row in enumerate(rows, start=1):
        classes[row[-1]].append(row[:-1])
        refuse_too_many(count)
    width = len(keys[0])
    spellings = {
        (identity(row[:width]), number): (*row[:width], number)
        for number, members in classes.items()
        for row in members
    }
    numbers = {row[-1]: None for row in pick(keys, spellings.values(), counted=False)}
    members = [row for number in numbers for row in classes[number]]
    if len(numbers) != len(keys) or expected not in (None, len(members)):
        raise MismatchError
    return members
