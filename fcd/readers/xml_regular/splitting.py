"""Splits regular records into columns: a few in Python, and many in Polars."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import polars as pl

from fcd.readers.xml_regular import spelling
from fcd.readers.xml_regular.spelling import END_OF_RECORD, MOST_CELLS
from fcd.tables.table import nulls


@dataclass(frozen=True)
class Records:
    lines: list[int]
    """Where each starts, counted from 0."""
    by_term: dict[str, Any]
    """Each term's values: a list, or a Series."""
    are_tidy: bool


def split_few(text: str) -> Records | None:
    pieces = text.split('"')
    names, middles, values, joints = (pieces[start::4] for start in range(1, 5))
    if len(pieces) % 4 != 1 or not joints:
        return None
    if not spelling.are_regular(pieces[0], set(middles), set(joints[:-1]), joints[-1]):
        return None
    if spelling.needs_a_parser(contents := '"'.join(pieces[1::2])):
        return None
    if "&" in contents:
        names, values = list(map(spelling.unescaped, names)), list(map(spelling.unescaped, values))
    ends = [count for count, joint in enumerate(joints, start=1) if END_OF_RECORD in joint]
    spans = [slice(*bounds) for bounds in pairwise([0, *ends])]
    rows = [dict(zip(names[span], values[span], strict=True)) for span in spans]
    if sum(map(len, rows)) < len(names):  # a record repeats a term
        return None
    by_term = {term: [row.get(term) for row in rows] for term in dict.fromkeys(names)}
    return Records(_lines(text), by_term, spelling.are_tidy(contents))


def split_many(text: str) -> Records | None:
    pieces = pl.Series([text]).str.split('"')[0]
    if len(pieces) % 4 != 1 or len(pieces) == 1:
        return None
    names, middles, values, joints = (pieces.gather_every(4, start) for start in range(1, 5))
    if not spelling.are_regular(pieces[0], middles.unique(), joints[:-1].unique(), joints[-1]):
        return None
    terms, contents = names.unique(maintain_order=True).to_list(), values.str.join('"').item()
    if spelling.needs_a_parser(contents) or spelling.needs_a_parser('"'.join(terms)):
        return None
    if "&" in contents:
        values = values.str.replace_many(spelling.ENTITIES)
    owners = joints.str.contains(END_OF_RECORD, literal=True).cum_sum().shift(fill_value=0)
    count = owners[-1] + 1
    columns = _columns(
        terms, count, pl.DataFrame({"name": names, "value": values, "owner": owners})
    )
    by_term = dict(zip(map(spelling.unescaped, terms), columns, strict=False))
    if len(by_term) < len(terms):
        return None
    return Records(_lines(text), by_term, spelling.are_tidy(contents))


def _columns(terms: list[str], records: int, pairs: pl.DataFrame) -> list[pl.Series]:
    """None at all if a record repeats a term."""
    if len(terms) * records > MOST_CELLS:
        return []
    position = pl.col("name").cast(pl.Enum(terms)).to_physical().cast(pl.Int64)
    cells = pairs.select(position * records + pl.col("owner")).to_series()
    if cells.n_unique() < len(cells):
        return []
    sources = nulls("", pl.Int64(), len(terms) * records)
    values = pairs["value"].gather(sources.scatter(cells, pl.int_range(len(cells), eager=True)))
    return [values.slice(start, records) for start in range(0, len(values), records)]


def _lines(text: str) -> list[int]:
    lines, start = [0], 0
    while (following := text.find("<data>", start + 1)) > 0:
        lines.append(lines[-1] + text.count("\n", start, following))
        start = following
    return lines
