"""A database's values as they are shown."""

import json
import math
import struct
from datetime import timedelta

from fcd.tables.cells import text_of as plain_text_of
from fcd_120.sql.drill.steps import Cell


class Single(float):
    """A float of four bytes, which is shown with no more digits than it has."""

    def __str__(self) -> str:
        spellings = (f"{self:.{digits}g}" for digits in range(6, 10))
        own = struct.pack("f", self)
        return str(float(next(s for s in spellings if struct.pack("f", float(s)) == own)))


def text_of(value: object) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return plain_text_of(value)


def cell_of(value: object) -> Cell:
    """As JSON holds it. A decimal is text, which keeps its digits."""
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, timedelta):
        return _as_time(value)
    is_number = isinstance(value, float) and math.isfinite(value)
    return float(str(value)) if is_number else text_of(value)


def _as_time(span: timedelta) -> str:
    """MySQL's TIME, which may be negative or longer than a day."""
    hours, rest = divmod(abs(span), timedelta(hours=1))
    return f"{'-' * (span.days < 0)}{hours:02}{str(rest).removeprefix('0')}"
