"""Python values as text: what JSON, a database or a program's own dicts hold."""

from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any

from fcd.errors import InputError, Place
from fcd.limits import NO_LIMITS, Limits
from fcd.tables.collector import Record, Value


class ExactText(str):
    """A number as its source spelt it. Unlike other text, it has one reading."""

    __slots__ = ()


def record_of(values: Mapping[Any, Any], place: Place, limits: Limits = NO_LIMITS) -> Record:
    """A record whose nested objects become path terms, such as `address/country`."""
    exact: set[str] = set()

    def flatten(path: str, value: Any, depth: int) -> dict[str, Value]:
        if value is None or type(value) is str:
            return {path: value}
        if not isinstance(value, list | tuple | dict):
            exact.add(path)
            return {path: _text_of(value)}
        limits.enforce("depth", depth, place)
        if not isinstance(value, dict):
            return side_by_side(path, [flatten(path, item, depth + 1) for item in value])
        flat: dict[str, Value] = {}
        for name, inner in value.items():
            _merge(flat, flatten(f"{path}/{name}", inner, depth + 1), place)
        return flat

    record = Record(place.line or 0, exact=exact)
    for name, value in values.items():
        if type(value) is str and type(name) is str and name not in record.values:
            record.values[name] = value
            continue
        _merge(record.values, flatten(str(name), value, depth=2), place)
    return record


def _merge(terms: dict[str, Value], more: dict[str, Value], place: Place) -> None:
    for path, value in more.items():
        if path in terms:
            raise InputError(f"the record has two terms named '{path}'", place)
        terms[path] = value


def side_by_side(path: str, items: list[dict[str, Value]]) -> dict[str, Value]:
    """A list per term, in which the values of one item start at one position.

    An item takes as many positions as its longest list. Gaps fill what its other terms lack.
    """
    names = dict.fromkeys(name for item in items for name in item) or {path: None}
    lists: dict[str, list[str | None]] = {name: [] for name in names}
    end = 0
    for item in items:
        lengths = [len(value) for value in item.values() if isinstance(value, list)]
        end += max([1, *lengths])
        for name, values in lists.items():
            value = item.get(name)
            values += value if isinstance(value, list) else [value]
            values += [None] * (end - len(values))
    return dict(lists)


def _text_of(value: object) -> str:
    match value:
        case str():
            return str.__str__(value)
        case bool():
            return "true" if value else "false"
        case Decimal():
            return format(value, "f")
        case date() | time():
            return value.isoformat()
        case bytes() | bytearray() | memoryview():
            return value.hex()
        case _:
            return str(value)
