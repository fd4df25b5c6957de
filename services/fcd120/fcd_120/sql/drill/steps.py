"""These models hold what `fcd lineage drill` tells, and show a database's values."""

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
    """Contributing rows are those of one table, view or part of a view that made the traced row."""

    name: str
    kind: Kind
    exact: bool
    """Where the step is not exact, it gives all rows, among them those that contribute."""
    count: int | None
    """The count is None if the database does not let the rows be read."""
    columns: list[str]
    rows: list[list[Cell]]
    """Only the first are shown, up to the limit."""


class DrillStep(ContributingRows):
    operation: str | None = None
    """Its rows are made from its inputs in this way, such as `join, aggregate`."""
    black_box: str | None = None
    """For this reason, some of its inputs are given whole."""
    queries: list[str] = []
    """These tracing queries found its inputs' rows."""
    inputs: list["DrillStep"] = []


class Drill(BaseModel):
    format_version: int = FORMAT_VERSION
    database: str
    exact: bool
    """The drill is exact if no step is a black box."""
    sources: list[ContributingRows]
    """Each table is listed once."""
    view: DrillStep


class Float32(float):
    """A float of four bytes is shown with no more digits than it has."""

    def __str__(self) -> str:
        spellings = (f"{self:.{digits}g}" for digits in range(6, 10))
        own = struct.pack("f", self)
        return str(float(next(s for s in spellings if struct.pack("f", float(s)) == own)))


def text_of(value: object) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return plain_text_of(value)


def cell_of(value: object) -> Cell:
    """Return a value as JSON holds it. A decimal is text, which keeps its digits."""
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, timedelta):
        return _as_time(value)
    is_number = isinstance(value, float) and math.isfinite(value)
    return float(str(value)) if is_number else text_of(value)


def _as_time(span: timedelta) -> str:
    """Write MySQL's TIME, which may be negative or longer than a day."""
    hours, rest = divmod(abs(span), timedelta(hours=1))
    return f"{'-' * (span.days < 0)}{hours:02}{str(rest).removeprefix('0')}"
