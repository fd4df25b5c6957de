"""Every kind of database gives the rows of a statement in one form."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fcd.tables.cells import ExactText

ROWS_FETCHED = 10_000

Converter = Callable[[Any], object]
"""A converter turns what the driver gives for a cell into a value for `record_of`."""

_TIMESTAMP = re.compile(r"(?!0000)\d{4}-\d\d-\d\d [\d:.+-]+")


@dataclass(frozen=True)
class QueryRows:
    names: Sequence[str]
    values: Iterable[Sequence[object]]
    """A row whose text cannot be decoded raises UnicodeDecodeError in its turn."""
    encoding: str | None = None
    """The encoding is set where the database does not know that of its text."""


def converted(
    rows: Iterable[Sequence[object]], converters: Sequence[Converter]
) -> Iterator[list[object]]:
    for row in rows:
        pairs = zip(converters, row, strict=True)
        yield [None if cell is None else converter(cell) for converter, cell in pairs]


def timestamp_of(text: str) -> ExactText:
    """Put ISO's `T` before the time, as in other formats. `infinity` and the like stay."""
    return ExactText(text.replace(" ", "T") if _TIMESTAMP.fullmatch(text) else text)
