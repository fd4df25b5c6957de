"""The shape of what `fcd lineage drill` tells."""

import json
import math
import struct
from datetime import timedelta
from typing import Literal

from pydantic import BaseModel

from fcd.tables.cells import text_of as plain_text_of

FORMAT_VERSION = 1

Kind = Literal["table", "view", "cte", "subquery", "branch"]
Cell = bool | int | float | str | None


class ContributingRows(BaseModel):
    """The rows of one table, view or part of a view that contribute."""

    name: str
    kind: Kind
    exact: bool
    """If not, these are all of its rows, among which are those that contribute."""
    count: int | None
    """None if the database does not let them be read."""
    columns: list[str]
    rows: list[list[Cell]]
    """The first ones, up to the limit."""


class DrillStep(ContributingRows):
    operation: str | None = None
    """How its rows are made from its inputs, such as `join, aggregate`."""
    black_box: str | None = None
    """Why some of its inputs are given whole."""
    queries: list[str] = []
    """The tracing queries."""
    inputs: list["DrillStep"] = []


class Drill(BaseModel):
    format_version: int = FORMAT_VERSION
    database: str
    exact: bool
    """No step is a black box."""
    sources: list[ContributingRows]
    """Each table once."""
    view: DrillStep


class Float32(float):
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
