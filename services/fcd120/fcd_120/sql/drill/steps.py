"""The shape of what `fcd lineage drill` tells."""

from typing import Literal

from pydantic import BaseModel

FORMAT_VERSION = 1

Kind = Literal["table", "view", "cte", "subquery", "branch"]
Cell = bool | int | float | str | None


class Rows(BaseModel):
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


class Step(Rows):
    operation: str | None = None
    """How its rows are made from its inputs, such as `join, aggregate`."""
    black_box: str | None = None
    """Why some of its inputs are given whole."""
    queries: list[str] = []
    """The tracing queries."""
    inputs: list["Step"] = []


class Drill(BaseModel):
    format_version: int = FORMAT_VERSION
    database: str
    exact: bool
    """No step is a black box."""
    sources: list[Rows]
    """Each table once."""
    view: Step
