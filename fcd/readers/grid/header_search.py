"""The header is sought among the first rows. Rows above it are lost, so each needs a reason."""

import re
import statistics
from collections.abc import Collection, Sequence
from itertools import chain, islice, pairwise

from fcd.readers.grid.row import Row
from fcd.values.text import name_key

_HEADER_WITHIN = 50
_WIDE_TITLES_WITHIN = 12

ROWS_COMPARED = 5
VALUE = re.compile(r"[-+(]?[0-9][-+0-9.,:/ TZ%)]*|\S+@\S+\.\S+")
_PERIOD = re.compile(r"(?:19|20)[0-9]{2}(?:[-/.][0-9]{2}){0,2}")
_DIGITS = re.compile(r"[0-9]+")


def find_header(rows: Sequence[Row], terms: Collection[str]) -> int | None:
    """Find the row with most of the terms, unless it is data; else the first that is no title."""
    if not all(row.is_rule for row in rows if row.filled):
        rows = [Row([], row.end) if row.is_rule else row for row in rows]
    filled = [index for index, row in enumerate(rows) if row.filled]
    if not filled:
        return None
    # Under its group, a column such as `Billing/country` is called `country`.
    terms = {*terms, *(term.rpartition("/")[2] for term in terms)}
    plain = _after_titles(rows, filled)
    least = rows[plain].holds(terms)
    better = [
        index
        for index in filled[:_HEADER_WITHIN]
        if rows[index].holds(terms) > least and _may_displace(rows, index, plain, terms)
    ]
    return max(better, key=lambda index: rows[index].holds(terms), default=plain)


def _after_titles(rows: Sequence[Row], filled: list[int]) -> int:
    usual = statistics.median_high(rows[index].filled for index in filled)
    wide = (index for index in filled[:_HEADER_WITHIN] if not _is_narrow(rows[index], usual))
    index = next(wide, filled[0])
    # A narrow row just above may be the header, or the first data, of rows that are too wide.
    while index and rows[index - 1].filled:
        if _is_title(rows[index - 1], rows[index], rows_below(rows, index)):
            break
        index -= 1
    return _after_wide_titles(rows, [each for each in filled if each >= index], usual)


def _after_wide_titles(rows: Sequence[Row], filled: list[int], usual: int) -> int:
    """Pass over titles that fill several cells. Only the header under them shows what they are."""
    for count, index in enumerate(filled[1:_WIDE_TITLES_WITHIN], start=1):
        row, below = rows[index], rows_below(rows, index)
        if row.filled < usual or row.is_comment or is_like_data(row, below):
            continue
        above = [rows[each] for each in filled[:count]]
        is_set_apart, is_distinct = not rows[index - 1].filled, stands_out(row, below)
        are_titles = all(_is_wide_title(each, row, is_set_apart, is_distinct) for each in above)
        has_records = any(_starts_like_a_record(each, below) for each in above)
        if below and are_titles and not has_records:
            return index
    return filled[0]


def _starts_like_a_record(row: Row, below: list[Row]) -> bool:
    """Tell by the first cell alone: further right, a title's date may stand above other dates."""
    return is_like_record(Row(row.cells[:1], row.end), below)


def _is_wide_title(row: Row, header: Row, is_set_apart: bool, is_distinct: bool) -> bool:
    if row.is_comment:
        return is_distinct or row.filled < header.filled or (row.is_prose and not header.is_prose)
    if row.named >= header.filled:
        return is_set_apart and is_distinct and is_note(row)
    is_worded = is_note(row) or any(" " in text for text in row.texts.values())
    return sum([is_set_apart, is_distinct, is_worded]) >= 2


def may_be_title(header: Row, below: Sequence[Row]) -> bool:
    """Tell whether the next row would make as good a header, though too little speaks for it."""
    filled = [row for row in below if row.filled]
    if len(filled) < 2 or len(header.cells) == 1:
        return False
    rival, data = filled[0], filled[1 : ROWS_COMPARED + 1]
    if rival.is_rule or rival.filled < max(row.filled for row in data):
        return False
    if is_like_data(rival, data):
        return False
    is_apart = is_note(header) or not below[0].filled
    has_surplus = all(len(row.cells) < len(rival.cells) for row in data)
    is_wider = header.named < rival.filled and not has_surplus
    return is_wider or (is_apart and stands_out(rival, data))


def is_record_above(row: Row, header: Row, below: list[Row]) -> bool:
    """Tell whether a row above the header is one of the table's, as after sorting it all."""
    if is_note(row) or row.is_comment or row.filled * 2 <= header.filled:
        return False
    is_full = row.filled >= header.filled
    return is_like_record(row, below) if is_full else _starts_like_a_record(row, below)


def _is_narrow(row: Row, usual: int) -> bool:
    return row.named * 2 < usual or row.named == 1 < usual


def _is_title(narrow: Row, wide: Row, below: list[Row]) -> bool:
    if is_like_data(wide, below):
        is_phrase = narrow.filled == 1 and " " in "".join(narrow.texts.values())
        return is_note(narrow) or (is_phrase and wide.filled > 2 and not wide.is_prose)
    if len(narrow.cells) > 1 or is_note(narrow) or stands_out(wide, below):
        return True
    # A few single cells may be the pieces of records, or footers.
    is_one_column = wide.is_prose or 2 * sum(len(r.cells) == 1 for r in below) >= max(len(below), 1)
    return not is_one_column


def _may_displace(rows: Sequence[Row], index: int, plain: int, terms: Collection[str]) -> bool:
    """Tell whether a row that holds terms is the header, and not data that happens to spell one."""
    if index < plain:
        return True
    row, above, below = rows[index], rows[plain:index], rows_below(rows, index)
    holds_several = row.holds(terms) > 1
    if is_like_data(row, below, terms):
        return holds_several and is_note(rows[plain])
    is_set_apart = is_note(rows[plain]) or not above[-1].filled
    is_wider = all(row.filled > each.filled for each in above)
    return holds_several or is_set_apart or is_wider or stands_out(row, below)


def rows_below(rows: Sequence[Row], index: int) -> list[Row]:
    """Give the next rows, without the header and the title that a printed list repeats."""
    header, filled = rows[index], (row for row in rows[index + 1 :] if row.filled)
    others = (
        row
        for row, following in pairwise(chain(filled, [Row([])]))
        if row.cells != header.cells
        and not (following.cells == header.cells and row.filled < header.filled)
    )
    return list(islice(others, ROWS_COMPARED))


def is_note(row: Row) -> bool:
    """Tell whether the row is like `Exported:,SAP`, `export,2024` or `# suppliers`."""
    texts = list(row.texts.values())
    is_marked = texts[0].startswith("# ") or texts[0].endswith(":") or ": " in texts[0]
    has_key = len(texts) == 2 and not _DIGITS.search(texts[0])
    return is_marked or (has_key and VALUE.fullmatch(texts[1]) is not None)


def is_like_data(row: Row, below: list[Row], terms: Collection[str] = ()) -> bool:
    """Tell whether a cell is like a number, or has the shape of one under it: `S1` above `S2`."""
    texts = {at: text for at, text in row.texts.items() if name_key(text) not in terms}
    periods = [at for at, text in texts.items() if at and _PERIOD.fullmatch(text)]
    if len(periods) > 1:  # columns that are named by year or month
        texts = {at: text for at, text in texts.items() if at not in periods}
    under = _shapes_in(below)
    return any(VALUE.fullmatch(text) or (at, shape_of(text)) in under for at, text in texts.items())


def is_like_record(row: Row, below: Sequence[Row]) -> bool:
    """Tell whether a value or a code stands above one of the same shape, which is surer proof."""
    under = _shapes_in(below)
    return any(
        _DIGITS.search(text) and not _PERIOD.fullmatch(text) and (at, shape_of(text)) in under
        for at, text in row.texts.items()
    )


def _shapes_in(rows: Sequence[Row]) -> set[tuple[int, str]]:
    return {(at, shape_of(text)) for row in rows for at, text in row.texts.items()}


def shape_of(text: str) -> str:
    """Give a form that is equal for texts that differ only in their numbers."""
    return _DIGITS.sub("0", text)


def stands_out(row: Row, below: list[Row]) -> bool:
    """Tell whether some column has digits in every row under this one, but none in it."""
    for position, text in row.texts.items():
        under = [each.texts[position] for each in below if position in each.texts]
        if under and all(map(_DIGITS.search, under)) and not _DIGITS.search(text):
            return True
    return False
