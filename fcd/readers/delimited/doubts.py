"""Signs that the first rows of delimited text are not split as their writer meant."""

from collections.abc import Iterator, Sequence

from fcd.readers.grid.row import Row

_OTHER_DELIMITERS = ",;\t|~^:¦\x01\x1f"


def about_splitting(header: Row, below: Sequence[Row], delimiter: str) -> Iterator[str]:
    filled = [row for row in below if row.filled]
    if len(header.cells) == 1 and filled and (mark := _in_every_row(header, filled)):
        advice = "is each row in quotes?" if mark == delimiter else "--delimiter overrides"
        yield f"this is read as one column, but every row holds {mark!r}; {advice}"
    for number, row in enumerate(below, start=1):
        if any(_holds_rows(cell, delimiter, len(header.cells)) for cell in row.cells):
            cause = f"a quoted cell in row {number} under this header seems to hold other rows"
            yield f"{cause}; is its first quote a stray one?"
            return


def _in_every_row(header: Row, rows: Sequence[Row]) -> str | None:
    for mark in _OTHER_DELIMITERS:
        count = header.cells[0].strip(mark).count(mark)
        if count and all(row.cells[0].count(mark) >= count for row in rows):
            return mark
    return None


def _holds_rows(cell: str, delimiter: str, width: int) -> bool:
    """From one stray quote to the next in its column, each line brings a row's delimiters."""
    if "\n" not in cell or width < 2 or f"{delimiter} " in cell:
        return False
    return cell.count(delimiter) == cell.count("\n") * (width - 1)
