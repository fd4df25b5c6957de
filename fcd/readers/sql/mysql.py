"""The MySQL and MariaDB reader takes the server's text, before PyMySQL makes objects of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from pymysql.constants import FIELD_TYPE, FLAG
from pymysql.cursors import SSCursor

from fcd.errors import InputError
from fcd.readers.sql.rows import Converter, QueryRows, converted, timestamp_of
from fcd.tables.cells import ExactText

_TYPED = {
    *(FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.LONG, FIELD_TYPE.LONGLONG),
    *(FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL, FIELD_TYPE.FLOAT, FIELD_TYPE.DOUBLE),
    *(FIELD_TYPE.DATE, FIELD_TYPE.TIME, FIELD_TYPE.YEAR),
}


@contextmanager
def select(driver: Any, statement: str, _encoding: str | None) -> Iterator[QueryRows]:
    if driver.charset.lower() in ("utf8", "utf8mb3"):  # these send `?` for some characters
        driver.set_character_set("utf8mb4")
    own_decoders, driver.decoders = driver.decoders, {}
    try:
        with driver.cursor(SSCursor) as cursor:
            cursor.execute(f"SET sql_select_limit = {2**64 - 1}")  # a server may cut results short
            cursor.execute(statement)
            # The public description lacks the flags.
            fields = cursor._result.fields if cursor.description else []
            converters = list(map(_converter_of, fields))
            yield QueryRows([field.name for field in fields], converted(cursor, converters))
    finally:
        driver.decoders = own_decoders


def _converter_of(field: Any) -> Converter:
    if field.type_code in _TYPED:
        return ExactText
    if field.type_code in (FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP):
        return timestamp_of
    if field.type_code == FIELD_TYPE.BIT:
        return partial(_computed_bits, field) if field.flags & FLAG.BINARY else int.from_bytes
    return lambda value: value


def _computed_bits(field: Any, cell: bytes) -> int:
    """Read a computed BIT value: a function sends digits, but a union or a window sends bits."""
    readings = {int(cell)} if cell.isdigit() else set()
    if len(cell) == (field.length + 7) // 8:
        readings.add(int.from_bytes(cell))
    if len(fitting := [each for each in readings if each.bit_length() <= field.length]) != 1:
        cause = f"the computed BIT column '{field.name}' may hold digits or bits"
        raise InputError(f"{cause}; select it with CAST(... AS UNSIGNED)")
    return fitting[0]
