"""Rows are told apart here, by their very values, and not by SQL's `=`.

To a database `'a'` may equal `'A'`, and 1 equals 1.0; yet the step above may treat them apart.
Rows that are identical fare alike in every step, so they are traced together.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

Row = tuple[object, ...]
Identity = tuple[str, ...]

MOST_ROWS = 500_000
"""One step holds at most so many rows in memory."""


class UntraceableError(Exception):
    """The error says why a step cannot be traced exactly."""


class MismatchError(UntraceableError):
    def __init__(self) -> None:
        super().__init__("its tracing query does not give the same rows again")


def identity(row: Row) -> Identity:
    return tuple(map(repr, row))


def distinct(rows: Iterable[Row]) -> list[Row]:
    return list({identity(row): row for row in rows}.values())


def refuse_too_many(count: int) -> None:
    if count > MOST_ROWS:
        raise UntraceableError(f"more than {MOST_ROWS:,} rows contribute")


def pick(wanted: Sequence[Row], candidates: Iterable[Row], *, counted: bool) -> list[Row]:
    """Return the candidates that begin with a wanted row. Each must be found; if `counted`, as
    often.

    A sum of floats varies in its last digits with the order of its terms. So a row that is not
    found may be stood in for by one that nearly equals it, if there is no choice among several.
    """
    width = len(wanted[0])
    expected: dict[Identity, Counter[Identity]] = defaultdict(Counter)
    for row in wanted:
        expected[_roughly(row)][identity(row)] += 1
    near: dict[Identity, list[Row]] = {rough: [] for rough in expected}
    count = 0
    for candidate in candidates:
        if (alike := near.get(_roughly(candidate[:width]))) is not None:
            alike.append(candidate)
            refuse_too_many(count := count + 1)
    return [
        row
        for rough, alike in near.items()
        for row in _among(alike, expected[rough], width, counted=counted)
    ]


def _among(
    alike: list[Row], expected: Counter[Identity], width: int, *, counted: bool
) -> list[Row]:
    found = Counter(identity(row[:width]) for row in alike)
    if all(found[each] == count if counted else found[each] for each, count in expected.items()):
        return [row for row in alike if identity(row[:width]) in expected]
    if (found.total() == expected.total()) if counted else (len(found) == len(expected)):
        return alike
    raise MismatchError


def _roughly(row: Row) -> Identity:
    return tuple(f"~{value:.9g}" if isinstance(value, float) else repr(value) for value in row)
