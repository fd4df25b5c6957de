"""A Parquet file's footer is read for what it says of the columns and Polars does not pass on.

The footer is in Thrift's compact protocol, in which a field is known by its number.
"""

import io
from collections.abc import Iterator
from itertools import count
from typing import IO, Any, Literal

LeafKind = Literal["int96", "uuid", "other"]

_SCHEMA, _ROW_GROUPS = 2, 4
_CHUNKS, _CHUNK_METADATA, _VALUES, _STATISTICS, _NULLS = 1, 3, 5, 12, 3
_TYPE, _CHILDREN, _LOGICAL_TYPE = 1, 5, 10
_INT96, _UUID = 3, 14


def kinds_of_leaves(file: IO[bytes]) -> list[LeafKind]:
    """Return the kind of each column that holds values, in the order of the schema."""
    return [_kind_of(element) for element in _part(file, _SCHEMA)[1:] if not element.get(_CHILDREN)]


def values_in_leaf(file: IO[bytes], position: int) -> int:
    """Count a leaf's values that are not null, in the row groups whose nulls are noted."""
    chunks = (group[_CHUNKS][position][_CHUNK_METADATA] for group in _part(file, _ROW_GROUPS))
    return sum(c[_VALUES] - c.get(_STATISTICS, {}).get(_NULLS, c[_VALUES]) for c in chunks)


def _part(file: IO[bytes], wanted: int) -> list[Any]:
    file.seek(-8, io.SEEK_END)
    file.seek(-8 - int.from_bytes(file.read(4), "little"), io.SEEK_END)
    return next((value for number, value in _fields(file) if number == wanted), [])


def _kind_of(element: dict[int, Any]) -> LeafKind:
    if element.get(_TYPE) == _INT96:
        return "int96"
    return "uuid" if _UUID in element.get(_LOGICAL_TYPE, {}) else "other"


def _fields(file: IO[bytes]) -> Iterator[tuple[int, Any]]:
    number = 0
    while header := file.read(1)[0]:
        step, wire_type = divmod(header, 16)
        number = number + step if step else _signed(file)
        yield number, wire_type == 1 if wire_type in (1, 2) else _value(file, wire_type)


def _value(file: IO[bytes], wire_type: int) -> Any:
    match wire_type:
        case 1 | 2 | 3:
            return file.read(1)[0]
        case 4 | 5 | 6:
            return _signed(file)
        case 7:
            return file.read(8)
        case 8:
            return file.read(_unsigned(file))
        case 9 | 10:
            size, item_type = divmod(file.read(1)[0], 16)
            return [_value(file, item_type) for _ in range(size if size < 15 else _unsigned(file))]
        case 12:
            return dict(_fields(file))
    raise ValueError(f"no field of a schema has the type {wire_type}")


def _unsigned(file: IO[bytes]) -> int:
    number = 0
    for shift in count(0, 7):
        more, bits = divmod(file.read(1)[0], 128)
        number |= bits << shift
        if not more:
            break
    return number


def _signed(file: IO[bytes]) -> int:
    number = _unsigned(file)
    return (number >> 1) ^ -(number & 1)
