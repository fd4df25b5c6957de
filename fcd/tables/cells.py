"""The Python values that JSON, a database or a program's own dicts hold are turned into text."""

import re
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from itertools import accumulate
from typing import Any

from fcd.errors import InputError, Place
from fcd.limits import NO_LIMITS, Limits, refuse_huge_record
from fcd.tables.collector import Record, Terms, Value, WithGaps

_PLAIN_NUMBER = re.compile(r"\s*+[+-]?[0-9]*+(?:\.[0-9]++)?-?\s*+")


class ExactText(str):
    """This text is a number as its source spelt it. Unlike other text, it has one reading."""

    __slots__ = ()


def record_of(values: Mapping[Any, Any], place: Place, limits: Limits = NO_LIMITS) -> Record:
    """Make a record whose nested objects become path terms, such as `address/country`."""
    exact: set[str] = set()

    def flatten(path: str, value: Any, depth: int) -> Terms:
        if value is None or type(value) is str:
            return {path: value}
        if not isinstance(value, list | tuple | dict):
            exact.add(path)
            return {path: text_of(value)}
        limits.enforce("depth", depth, place)
        if value and type(value) is list and set(map(type, value)) == {str}:
            return {path: list(value)}
        if not isinstance(value, dict):
            items = [flatten(path, item, depth + 1) for item in value]
            return side_by_side(path, items, place, limits)
        flat: Terms = {}
        for name, inner in value.items():
            _merge(flat, flatten(f"{path}/{name}", inner, depth + 1), place)
        return flat

    record = Record(place.line or 0, exact=exact)
    for name, value in values.items():
        is_new = type(name) is str and name not in record.values
        if is_new and (value is None or type(value) is str):
            record.values[name] = value
        elif is_new and type(value) is ExactText:
            record.values[name] = str(value)
            exact.add(name)
        else:
            _merge(record.values, flatten(str(name), value, depth=2), place)
    return record


def typed_terms(terms: Terms) -> set[str]:
    """Name the terms whose values are all `ExactText`."""
    return {name for name, value in terms.items() if type(value) is not str and _is_typed(value)}


def _is_typed(value: Value) -> bool:
    texts = list(filter(None, value)) if isinstance(value, list) else [value]
    return bool(texts) and all(isinstance(text, ExactText) for text in texts)


def with_decimal_points(terms: Terms) -> set[str]:
    """Name the terms with decimals such as `2.500`, for a format that spells numbers so."""
    found = set()
    for name, value in terms.items():
        if isinstance(value, list):
            texts = list(filter(None, value))
            if "." in "".join(texts) and all(map(_PLAIN_NUMBER.fullmatch, texts)):
                found.add(name)
        elif value and "." in value and _PLAIN_NUMBER.fullmatch(value):
            found.add(name)
    return found


def _merge(terms: Terms, more: Terms, place: Place) -> None:
    for path, value in more.items():
        if path in terms:
            raise InputError(f"the record has two terms named '{path}'", place)
        terms[path] = value


def side_by_side(path: str, items: list[Terms], place: Place, limits: Limits) -> Terms:
    """Give a list for each term, in which the values of one item start at one position.

    An item takes as many positions as its longest list. Gaps fill what its other terms lack.
    An only item needs no gaps, and XML could not give it any: there it does not look like a list.
    """
    names = dict.fromkeys(name for item in items for name in item) or {path: None}
    limits.enforce("terms", len(names), place)
    if len(items) == 1:
        only = ((name, items[0].get(name)) for name in names)
        return {name: (each or [None]) if isinstance(each, list) else [each] for name, each in only}
    starts = [0, *accumulate(map(_positions, items))]
    refuse_huge_record(place, parts=len(names) * starts[-1])
    lists: dict[str, list[str | None]] = {name: [None] * starts[-1] for name in names}
    for start, item in zip(starts, items, strict=False):
        for name, value in item.items():
            if isinstance(value, list):
                lists[name][start : start + len(value)] = value
            else:
                lists[name][start] = value
    if starts[-1] == len(items):
        return dict(lists)
    return {name: _with_pairs(values, name, items, starts) for name, values in lists.items()}


def _with_pairs(
    values: list[str | None], name: str, items: list[Terms], starts: list[int]
) -> list[str | None]:
    paired = values.copy()
    for item, start, end in zip(items, starts, starts[1:], strict=False):
        own = getattr(value := item.get(name), "paired", value)
        own = own if isinstance(own, list) else [own]
        own = own * (end - start) if len(own) == 1 else own
        paired[start : start + len(own)] = own
    if paired == values:
        return values
    gapped = WithGaps(values)
    gapped.paired = paired
    return gapped


def _positions(item: Terms) -> int:
    most = 1
    for value in item.values():
        if isinstance(value, list) and len(value) > most:
            most = len(value)
    return most


def text_of(value: object) -> str:
    match value:
        case str():
            return str.__str__(value)
        case bool():
            return "true" if value else "false"
        case float():
            return str(value).removesuffix(".0")
        case Decimal():
            return format(value, "f")
        case date() | time():
            return value.isoformat()
        case bytes() | bytearray() | memoryview():
            return value.hex()
        case _:
            return str(value)
