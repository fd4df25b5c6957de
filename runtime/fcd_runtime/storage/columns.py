"""These column types behave alike on SQLite, PostgreSQL, MySQL and MariaDB."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.types import TypeEngine
from sqlmodel import Field, SQLModel

# Named constraints can be dropped by a later migration.
SQLModel.metadata.naming_convention = {
    "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    "fk": "fk_%(table_name)s_%(column_0_name)s",
    "pk": "pk_%(table_name)s",
}

_MYSQL = ("mysql", "mariadb")
_COMPACT = json.JSONEncoder(separators=(",", ":"))
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_set_back = timedelta()


class Name(sa.TypeDecorator[str]):
    """A name is short text that is compared exactly and ordered by code point, in any locale."""

    impl = sa.String
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> TypeEngine[Any]:
        if dialect.name == "postgresql":
            return sa.String(self.length, collation="C")
        if dialect.name not in _MYSQL:
            return self.impl_instance
        from sqlalchemy.dialects import mysql  # it is slow to load, here and below

        return mysql.VARCHAR(self.length, charset="utf8mb4", collation=_binary(dialect))

    def process_bind_param(self, value: str | None, _dialect: sa.Dialect) -> str | None:
        return _storable(value)


class LongText(sa.TypeDecorator[str]):
    impl = sa.Text
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> TypeEngine[Any]:
        return _long_text(dialect)

    def process_bind_param(self, value: str | None, _dialect: sa.Dialect) -> str | None:
        return _storable(value)


class Document(sa.TypeDecorator[Any]):
    """A document is stored as JSON text, because the JSON types of some databases reorder keys."""

    impl = sa.Text
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> TypeEngine[Any]:
        return _long_text(dialect)

    def process_bind_param(self, value: Any, _dialect: sa.Dialect) -> str | None:
        return None if value is None else _COMPACT.encode(value)

    def process_result_value(self, value: str | None, _dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


class Moment(sa.TypeDecorator[datetime]):
    """A moment is stored in UTC without a zone, to the microsecond."""

    impl = sa.DateTime
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> TypeEngine[Any]:
        if dialect.name not in _MYSQL:
            return self.impl_instance
        from sqlalchemy.dialects import mysql

        return mysql.DATETIME(fsp=6)

    def process_bind_param(self, value: datetime | None, _dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, _dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def now() -> datetime:
    return datetime.now(UTC) - _set_back


@contextmanager
def clock_set_back(length: timedelta) -> Iterator[None]:
    """Set `now` back in the whole process, so that an example can have a past."""
    global _set_back
    _set_back = length
    try:
        yield
    finally:
        _set_back = timedelta()


def microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def moment_at(count: int) -> datetime:
    """Reverse `microseconds`."""
    return _EPOCH + timedelta(microseconds=count)


def column(sa_type: TypeEngine[Any], **options: Any) -> Any:
    """Declare a field of a table, in one of the types above."""
    return Field(sa_type=sa_type, **options)


def created() -> Any:
    return column(Moment(), default_factory=now)


def _long_text(dialect: sa.Dialect) -> TypeEngine[Any]:
    if dialect.name not in _MYSQL:
        return sa.Text()
    from sqlalchemy.dialects import mysql

    return mysql.LONGTEXT(charset="utf8mb4", collation=_binary(dialect))


def _binary(dialect: sa.Dialect) -> str:
    """Name an exact collation. MySQL would else ignore case, accents and trailing spaces."""
    return "utf8mb4_nopad_bin" if getattr(dialect, "is_mariadb", False) else "utf8mb4_0900_bin"


def _storable(text: str | None) -> str | None:
    """Escape NUL, which PostgreSQL cannot hold, in reasons and lookups. Names never have one."""
    return text and text.replace("\0", "\\0")
