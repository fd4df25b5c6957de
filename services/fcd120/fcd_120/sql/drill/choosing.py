"""The row to drill is chosen here, from what a user has typed."""

import math
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal, InvalidOperation
from enum import IntEnum
from functools import partial

from fcd.errors import FcdError, NotFoundError, suggest
from fcd_120.sql.drill.reader import RowReader, TracingQuery
from fcd_120.sql.drill.rows import MismatchError, Row
from fcd_120.sql.drill.steps import Float32, cell_of, text_of

Conditions = dict[int, str | None]
"""Each column's position leads to its value as text, or to None for NULL."""


class _Closeness(IntEnum):
    """Closeness ranks how well a value meets what was typed."""

    NONE = 0
    NULL_FOR_EMPTY = 1
    EQUAL = 2
    LITERAL = 3


def conditions_of(columns: list[str], equal: Sequence[str], null: Sequence[str]) -> Conditions:
    """Read `COLUMN=VALUE`, where both may hold `=`, and the names of columns that are NULL."""
    conditions: Conditions = {_position(columns, name): None for name in null}
    for pair in equal:
        cuts = [place for place, character in enumerate(pair) if character == "="]
        if not cuts:
            raise FcdError(f"write --where as COLUMN=VALUE, unlike '{pair}'")
        known = {name.lower() for name in columns}
        cut = next((place for place in cuts if pair[:place].lower() in known), cuts[0])
        position = _position(columns, pair[:cut])
        if position in conditions:
            raise FcdError(f"the column '{columns[position]}' is given twice")
        conditions[position] = pair[cut + 1 :]
    return conditions


def chosen_row(
    reader: RowReader, rows: TracingQuery, view: str, columns: list[str], conditions: Conditions
) -> list[Row]:
    """Return the one row that meets the conditions, as often as the view has it."""
    narrowing = {
        position: [text, None] if text == "" else [text]
        for position, text in conditions.items()
        if text is None or _is_plain(text, reader.dialect)
    }
    try:
        return reader.search(rows, len(columns), narrowing, partial(_only, columns, conditions))
    except MismatchError:
        asked = ", ".join(
            f"{columns[position]} {'NULL' if text is None else f'= {text!r}'}"
            for position, text in conditions.items()
        )
        raise NotFoundError(f"'{view}' has no row{' with ' * bool(asked)}{asked}") from None


def _is_plain(text: str, dialect: str) -> bool:
    """Tell whether the database can compare it. A SQLite column may have both 1 and '1'."""
    return dialect != "sqlite" or _number(text) is None


def _only(columns: list[str], conditions: Conditions, rows: Iterator[Row]) -> list[Row]:
    """Return the rows that fit best. Those written alike, as 1 and '1' are, go together."""
    found: list[Row] = []
    best, other = _Closeness.NONE, None
    for row in rows:
        fit = min(
            (_fit(row[p], text) for p, text in conditions.items()), default=_Closeness.LITERAL
        )
        if fit > best:
            best, found, other = fit, [row], None
        elif found and fit == best and other is None:
            if _written(row) == _written(found[0]):
                found.append(row)
            else:
                other = row
        if other and best == _Closeness.LITERAL:
            break
    if not found:
        raise MismatchError
    if other:
        raise _ambiguous(columns, found[0], other)
    return found


def _ambiguous(columns: list[str], one: Row, other: Row) -> FcdError:
    differing = zip(columns, _written(one), _written(other), strict=True)
    name, *texts = next(each for each in differing if each[1] != each[2])
    options = [
        shlex.join(["--null", str(name)] if text is None else ["--where", f"{name}={text}"])
        for text in texts
    ]
    return FcdError(f"several rows match; say which, as with {' or '.join(options)}")


def _written(row: Row) -> list[str | None]:
    return [None if value is None else str(cell_of(value)) for value in row]


def _fit(value: object, text: str | None) -> _Closeness:
    if _written((value,)) == [text]:
        return _Closeness.LITERAL
    if value is None or text is None:
        return _Closeness.NULL_FOR_EMPTY if text == "" else _Closeness.NONE
    return _Closeness.EQUAL if _is_meant(value, text) else _Closeness.NONE


def _is_meant(value: object, text: str) -> bool:
    if text_of(value) == text:
        return True
    if isinstance(value, bool):
        return text.lower() in (("true", "t", "1") if value else ("false", "f", "0"))
    if isinstance(value, float) and not math.isfinite(value):
        return text.lower().removesuffix("inity") == str(value)
    if isinstance(value, Float32) and _number(text) == _number(f"{value:.6g}"):
        return True  # as MySQL shows it
    if isinstance(value, int | float | Decimal):
        return _number(text) is not None and _number(text) == _number(text_of(value))
    moment = _moment(text_of(value)) if ":" in text_of(value) else None
    return moment is not None and moment == _moment(text)


def _number(text: str) -> Decimal | None:
    with suppress(InvalidOperation):
        return number if (number := Decimal(text)).is_finite() else None
    return None


def _moment(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return None


def _position(columns: list[str], name: str) -> int:
    for spellings, wanted in ((columns, name), ([each.lower() for each in columns], name.lower())):
        if wanted in spellings:
            return spellings.index(wanted)
    raise NotFoundError(f"the view has no column '{name}'{suggest(name, columns)}")
