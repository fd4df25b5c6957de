"""Examples are some of a table's rows as they should be, each with its `dq_record`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl
from rapidfuzz.distance import Indel

from fcd.errors import InputError, Place, count_of, some_of, suggest
from fcd.learning.likeness import layout_of
from fcd.learning.rows import Rows, counts_of
from fcd.profiling.sensitivity import holds_sensitive
from fcd.tables.table import RECORD, ROW, SURPLUS, Column, Table, conformed
from fcd.values.dates import read_moments
from fcd.values.numbers import read_numbers
from fcd.values.text import clean_text, name_key
from fcd.values.types import BOOLEAN

MOST_EXAMPLES = 1000

_ONE_WIDTH, _UNHEARD_OF = 0.98, 0.01
_FRACTION = re.compile("-?[0-9]+[.,][0-9]+")


@dataclass(frozen=True)
class Examples:
    place: Place
    records: list[int]
    rows: list[int]
    """Each example stands in this row of its file."""
    right: dict[Column, list[str]]
    is_from_a_spreadsheet: bool


def read_examples(given: Table, name: str, table: Table, *, has_mark: bool) -> Examples:
    """Read the examples for `table`. `has_mark` says that their file has a byte order mark."""
    place, numbered_by = Place(name), given.numbered_by
    if numbered_by is None:
        raise InputError("there is no column dq_record; start from the rows of --pick", place)
    own = {name_key(column.name): column for column in table.shape.columns}
    schema = {**given.shape.schema, **numbered_by.schema}
    frame = pl.DataFrame(schema=schema)
    for part in given.parts(schema):
        frame = pl.concat([frame, pl.DataFrame(list(conformed(part, schema)))])
        if frame.height > MOST_EXAMPLES:
            raise InputError(f"there are more than {MOST_EXAMPLES:,} examples", place)
    if frame.is_empty():
        raise InputError("there are no examples below the header", place)
    right = {}
    is_whole = own.keys() <= {name_key(column.name) for column in given.shape.columns}
    for column in given.shape.columns:
        if (found := own.get(name_key(column.name))) is None:
            # People add their remarks, and a spreadsheet may save empty columns.
            if is_whole or not frame[column.key].count():
                continue
            hint = suggest(column.name, [each.name for each in own.values()])
            shown = column.position + 1 if holds_sensitive(column.name) else f"'{column.name}'"
            raise InputError(f"the column {shown} is not in the profiled file{hint}", place)
        if not column.repeated and not found.repeated:
            right[found] = frame[column.key].fill_null("").to_list()
    rows = _numbered(frame, numbered_by.key, name)
    how = given.reading
    is_plain = (how.get("delimiter", ","), how.get("encoding", "utf-8")) == (",", "utf-8")
    is_saved = has_mark or not is_plain or how.get("format") in ("xlsx", "xls", "ods")
    return Examples(place, list(rows), list(rows.values()), right, is_saved)


def _numbered(frame: pl.DataFrame, key: str, name: str) -> dict[int, int]:
    """Give each example's record, with its row in the file."""
    rows: dict[int, int] = {}
    for cells in frame.iter_rows(named=True):
        at, text = Place(name, cells[ROW]), str(cells[key] or "").strip()
        if cells.get(SURPLUS):
            raise InputError("the row has more cells than the header", at)
        if not (number := re.fullmatch(r"([0-9]{1,15})(?:[.,]0+)?", text)):
            raise InputError("dq_record must be the record's number, as --pick prints it", at)
        if (record := int(number[1])) in rows:
            raise InputError(f"the record {record} is already in row {rows[record]}", at)
        rows[record] = cells[ROW]
    return rows


def places_of(examples: Examples, rows: Rows) -> list[int]:
    """Tell where the examples' records stand among the rows."""
    places = {record: place for place, record in enumerate(rows.sent[RECORD].to_list())}
    for record, row in zip(examples.records, examples.rows, strict=True):
        if record not in places:
            cause = f"the profiled file has no record {record}, only 1 to {rows.total}"
            if 1 <= record <= rows.total:
                cause = f"the record {record} is misshapen in the profiled file"
            raise InputError(cause, Place(examples.place.file, row))
    return [places[record] for record in examples.records]


def corrections(
    examples: Examples, rows: Rows, places: list[int]
) -> tuple[dict[Column, list[str]], list[str]]:
    """Give each column's right values, without what a spreadsheet did to them, and warnings."""
    sent = {c: rows.sent[c.key].gather(places).fill_null("").to_list() for c in rows.columns}
    right, respelt = {}, []
    for column in filter(examples.right.__contains__, rows.columns):
        pairs = list(zip(sent[column], examples.right[column], strict=True))
        changed = [(clean_text(was), now) for was, now in pairs if clean_text(was) != now]
        counts = counts_of(rows.sent[column.key]) if changed else {}
        damaged = _damaged(changed, counts, examples.is_from_a_spreadsheet)
        right[column] = [was if (clean_text(was), now) in damaged else now for was, now in pairs]
        respelt += [column.name] if damaged else []
    cause = f"a spreadsheet seems to have respelt {some_of(respelt, 5)}, which is not learnt"
    warnings = [f"{cause}; open the rows with all columns as text"] if respelt else []
    filled = [(was, now) for c in right for was, now in zip(sent[c], right[c], strict=True) if was]
    if len(right) > 2 and sum(_are_unlike(*pair) for pair in filled) > 0.7 * len(filled):
        cause = "most cells are unlike those of the records that dq_record names"
        raise InputError(f"{cause}; were the rows picked from another file?", examples.place)
    if all(right[column] == sent[column] for column in right):
        cause = f"no cell is corrected in {count_of(len(places), 'example')}"
        warnings.append(f"{cause}, so no repair is learnt")
    return right, list(map(examples.place.describe, warnings))


def _are_unlike(was: str, now: str) -> bool:
    return was != now and Indel.normalized_similarity(was.casefold(), now.casefold()) < 0.7


def _damaged(
    changed: list[tuple[str, str]], counts: Mapping[str, int], is_saved: bool
) -> set[tuple[str, str]]:
    """Find the changes that only spell a value as a spreadsheet does, and the table does not."""
    total, found = sum(counts.values()), set()
    layouts: dict[str, int] = {}
    widths: dict[int, int] = {}
    for value, count in counts.items() if changed else ():
        widths[len(value)] = widths.get(len(value), 0) + count
        if is_saved:
            layouts[layout_of(value)] = layouts.get(layout_of(value), 0) + count
    for was, now in changed:
        if (was.isdigit() and re.fullmatch(r"[0-9][.,]?[0-9]*E\+[0-9]+", now)) or (
            was.isdigit() and len(was) > 15 and now == was[:15].ljust(len(was), "0")
        ):
            is_damage = True
        elif was.isdigit() and now == (was.lstrip("0") or "0"):
            is_damage = is_saved or widths.get(len(was), 0) >= _ONE_WIDTH * total
        else:
            is_new = is_saved and layouts.get(layout_of(now), 0) <= _UNHEARD_OF * total
            is_damage = now == was.encode().decode("cp1252", "replace")
            # A spreadsheet writes 1.5 for 1.50, which is no new layout.
            is_damage |= is_saved and was.rstrip("0") == now and bool(_FRACTION.fullmatch(was))
            is_damage |= is_new and _mean_the_same(was, now)
        found |= {(was, now)} if is_damage else set()
    return found


def _mean_the_same(was: str, now: str) -> bool:
    texts = pl.Series([was, now])
    if was.casefold() == now.casefold():
        return now in ("TRUE", "FALSE") and BOOLEAN.fits(was)
    for first, second in (read_numbers(texts, None), read_moments(texts, None)):
        if {first[0], second[0]} & {first[1], second[1]} - {None}:
            return True
    return False
