"""A report lists the rows that are no records, but never holds their text."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

from fcd.errors import count_of

Reading = dict[str, Any]
"""A reader notes what it chose and counted. `skipped` lists the first of `skipped_rows`."""

_LISTED = 100


class SkipReason(StrEnum):
    TITLE = "title"
    TOTAL = "total"
    FOOTER = "footer"
    UNITS = "units"
    DASHES = "dashes"
    HEADER = "repeated header"
    PAGE = "page line"


def reading_of(rows: Sequence[tuple[int, SkipReason]]) -> Reading:
    listed = [{"row": row, "kind": kind.value} for row, kind in rows[:_LISTED]]
    return {"skipped_rows": len(rows), "skipped": listed} if rows else {}


def skipped_in_all(readings: Sequence[Mapping[str, Any]]) -> Reading:
    """Join the skipped rows of tables that follow one another."""
    count = sum(each.get("skipped_rows", 0) for each in readings)
    listed = [row for each in readings for row in each.get("skipped", ())]
    return {"skipped_rows": count, "skipped": listed[:_LISTED]} if count else {}


def with_skipped(warnings: Sequence[str], reading: Mapping[str, Any]) -> list[str]:
    """Add the skipped rows to the warnings, where no report is shown."""
    return [*warnings, *filter(None, [skipped_in_words(reading, most=5)])]


def skipped_in_words(reading: Mapping[str, Any], most: int = _LISTED) -> str:
    """Give a sentence that lists the skipped rows, or nothing if there are none."""
    count, listed = reading.get("skipped_rows", 0), reading.get("skipped", [])[:most]
    places = ["".join(f"{row[key]}, " for key in ("file", "sheet") if key in row) for row in listed]
    rows = [f"{at}row {row['row']} ({row['kind']})" for at, row in zip(places, listed, strict=True)]
    more = f"; and {count - len(rows):,} more" if count > len(rows) else ""
    verb = "is no record" if count == 1 else "are no records"
    return (
        f"Skipped {count_of(count, 'row')} that {verb}: {'; '.join(rows)}{more}." if count else ""
    )
