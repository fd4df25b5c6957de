"""The PostgreSQL reader takes the server's text, before psycopg makes objects of it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from typing import Any

from psycopg.adapt import Loader

from fcd.readers.json.stream import value_of
from fcd.readers.sql.rows import ROWS_FETCHED, Converter, QueryRows, converted, timestamp_of
from fcd.tables.cells import ExactText

# These change how values are written, and not what a query means.
_SETTINGS = """
    SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres;
    SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex
"""
_TYPE = """
    SELECT t.typoutput::text, t.typcategory, t.typbasetype, t.typelem, e.typdelim
    FROM pg_catalog.pg_type t LEFT JOIN pg_catalog.pg_type e ON e.oid = t.typelem WHERE t.oid = %s
"""
_NUMBERS_DATES_AND_INTERVALS = ("N", "D", "T")

_QUOTED = r'"((?:[^"\\]|\\.|(?!))*+)"'
_HSTORE_PAIR = re.compile(rf"{_QUOTED}=>(?:{_QUOTED}|NULL)", re.S)
_ZONED = re.compile(r"(\d+)(-\S+ [\d:.]+[+-]\d\d)(:\d\d)?(:\d\d)?( BC)?")
_YEARS_OF_A_CYCLE = 400


class _Bytes(Loader):
    def load(self, data: Any) -> bytes:
        return bytes(data)


@contextmanager
def select(driver: Any, statement: str, named_encoding: str | None) -> Iterator[QueryRows]:
    driver.execute(_SETTINGS)
    encoding = driver.info.encoding
    is_unknown = driver.info.parameter_status("server_encoding") == "SQL_ASCII"
    if is_unknown:
        # Such a database converts nothing, and under Latin-1 it lets every byte through.
        encoding = named_encoding or encoding
        driver.execute("SET LOCAL client_encoding = LATIN1")
    with driver.cursor("records") as cursor:
        cursor.itersize = ROWS_FETCHED
        cursor.execute(statement.encode(encoding))
        result = cursor.pgresult
        names = [result.fname(each).decode(encoding) for each in range(result.nfields)]
        types = [result.ftype(each) for each in range(result.nfields)]
        by_type = {oid: partial(_read, _converter_of(driver, oid), encoding) for oid in set(types)}
        for oid in by_type:
            cursor.adapters.register_loader(oid, _Bytes)
        rows = converted(cursor, [by_type[oid] for oid in types])
        yield QueryRows(names, rows, encoding if is_unknown else None)


def _read(converter: Converter, encoding: str, cell: bytes) -> object:
    return converter(cell.decode(encoding))


def _converter_of(driver: Any, oid: int) -> Converter:
    """Choose a type's converter by its output function, since anyone may reuse a type's name."""
    writer, category, base, item, delimiter = driver.execute(_TYPE, [oid]).fetchone()
    writer = writer.rpartition(".")[2]
    if base:
        return _converter_of(driver, base)
    if writer == "array_out":
        token = re.compile(rf'{_QUOTED}|([{{}}])|([^{{}}"{re.escape(delimiter)}]+)', re.S)
        return partial(_array, _converter_of(driver, item), token)
    if writer == "cash_out":
        return partial(_money, driver.execute("SELECT scale(1::money::numeric)").fetchone()[0])
    return _CONVERTERS.get(writer, ExactText if category in _NUMBERS_DATES_AND_INTERVALS else str)


def _array(converter: Converter, token: re.Pattern[str], text: str) -> object:
    lists: list[list[object]] = [[]]
    for found in token.finditer(text, text.index("{")):  # bounds such as `[0:1]=` may come first
        quoted, brace, plain = found.groups()
        if brace == "{":
            lists.append([])
        elif brace:
            items = lists.pop()
            lists[-1].append(items)
        else:
            lists[-1].append(None if plain == "NULL" else converter(plain or _unescaped(quoted)))
    return lists[0][0]


def _hstore(text: str) -> dict[str, str | None]:
    pairs = (found.groups() for found in _HSTORE_PAIR.finditer(text))
    return {_unescaped(key): value and _unescaped(value) for key, value in pairs}


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.S)


def _money(decimals: int, text: str) -> Decimal:
    """Read money by its digits and sign, which alone mean the same under every `lc_monetary`."""
    sign = "-" if re.search("[-(\u2212]", text) else ""
    return Decimal(f"{sign}{re.sub('[^0-9]', '', text)}e-{decimals}")


def _zoned_timestamp(text: str) -> ExactText:
    """Give UTC where the local time has no ISO text: by its year, or by seconds in its offset."""
    if (found := _ZONED.fullmatch(text)) is None:
        return ExactText(text)
    year, middle, minutes, seconds, is_bc = found.groups()
    if len(year) == 4 and not (seconds or is_bc):
        return timestamp_of(text if minutes else f"{text}:00")
    # Python's years end at 1 and 9999, but the calendar repeats.
    cycles, rest = divmod(1 - int(year) if is_bc else int(year), _YEARS_OF_A_CYCLE)
    local = f"{_YEARS_OF_A_CYCLE + rest:04}{middle}{minutes or ''}{seconds or ''}"
    utc = datetime.fromisoformat(local).astimezone(UTC)
    with suppress(ValueError):
        return ExactText(utc.replace(utc.year + (cycles - 1) * _YEARS_OF_A_CYCLE).isoformat())
    return ExactText(text)


_CONVERTERS: dict[str, Converter] = {
    "boolout": lambda text: text == "t",
    "byteaout": lambda text: text.removeprefix("\\x"),
    "hstore_out": _hstore,
    "json_out": value_of,
    "jsonb_out": value_of,
    "timestamp_out": timestamp_of,
    "timestamptz_out": _zoned_timestamp,
    "timetz_out": lambda text: ExactText(re.sub(r"([+-]\d\d)$", r"\1:00", text)),
}
