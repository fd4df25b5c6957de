"""The SQLite reader expects any bytes as text, and a type of its own for each value."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from fcd.readers.sql.rows import QueryRows


@contextmanager
def select(driver: Any, statement: str, encoding: str | None) -> Iterator[QueryRows]:
    own_factory, encoding = driver.text_factory, encoding or "utf-8"
    driver.text_factory = lambda text: text.decode(encoding)
    try:
        with closing(driver.execute(statement)) as cursor:
            yield QueryRows([each[0] for each in cursor.description or ()], cursor, encoding)
    finally:
        driver.text_factory = own_factory
