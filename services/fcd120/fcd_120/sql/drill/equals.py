"""The rows that the database holds equal to a given one: for GROUP BY, DISTINCT and UNION."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from fcd_120.sql.drill.reader import Query, Reader, narrowing_to
from fcd_120.sql.drill.rows import MismatchError, Row, identity, pick, refuse_too_many


def equal_rows(
    reader: Reader,
    query: Query,
    width: int,
    keys: Sequence[Row],
    *,
    expected: int | None = None,
    narrow: bool = True,
) -> list[Row]:
    """The rows whose first columns equal one of the keys, each of which stands for one class."""
    narrowing = narrowing_to(keys) if narrow else {}
    choose = partial(_classes_of, keys, expected)
    return reader.search(query, width, narrowing, choose, classes_by=len(keys[0]))


def _classes_of(keys: Sequence[Row], expected: int | None, rows: Iterator[Row]) -> list[Row]:
    classes: dict[object, list[Row]] = defaultdict(list)
    for count, row in enumerate(rows, start=1):
        classes[row[-1]].append(row[:-1])
        refuse_too_many(count)
    width = len(keys[0])
    spellings = {
        (identity(row[:width]), number): (*row[:width], number)
        for number, members in classes.items()
        for row in members
    }
    numbers = {row[-1]: None for row in pick(keys, spellings.values(), counted=False)}
    members = [row for number in numbers for row in classes[number]]
    if len(numbers) != len(keys) or expected not in (None, len(members)):
        raise MismatchError
    return members
