"""A small message in the property form is read as a whole, and its records are split in Python.

This reader stays beside the streaming one because it earns more than a fifth on its path, that of
one-record messages through a mesh. `bench/shortcuts.py` measures that.

Messages that arrive together mostly differ only in their id and their records. So the streaming
reader reads the rest, with stand-ins for these, once for all of them.
"""

import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, chain
from typing import cast

from fcd.errors import FcdError
from fcd.messages.model import Message
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.xml.regular.pairs import MOST_CELLS, IrregularError
from fcd.readers.xml.regular.property_form import split_few
from fcd.tables.few import Cells, frame_of
from fcd.tables.table import OWN_COLUMNS, ROW, TIDY, Column, Shape, Table
from fcd.values.text import name_key

Reader = Callable[[Source, ReadOptions], Table]

_LARGEST_BYTES = 2**16

_UTF_8 = re.compile(r"""\ufeff?(?:<\?xml version=.1\.0.(?: encoding=.(?i:utf-8).)? ?\?>)?\s*<\w""")
_OWN_ID = re.compile(r'(<head(?: [\w-]+="[^"<]*")*? id=")([^"&<\x00-\x1f\ufffe\uffff]+)"')

# It stands in for the id and the records, and shows that they were where they seemed to be.
_MARK = secrets.token_hex(16)
_STAND_IN = f'<data><property-value property-ref="{_MARK}"/></data>'


def read_small(source: Source, options: ReadOptions, read_in_full: Reader) -> Table | None:
    """Give the table that `read_in_full` would give, or None where there is any doubt."""
    text = _text_of(source, options)
    start, end = text.find("<data>"), text.rfind("</data>") + len("</data>")
    if not 0 < start < end:
        return None
    before, records, after = text[:start], text[start:end], text[end:]
    try:
        by_term, are_tidy = split_few(records)
    except IrregularError:
        return None
    *rows, last_line = accumulate(
        (each.count("\n") for each in records.split("<data>")[1:]), initial=before.count("\n") + 1
    )
    rest = _STAND_IN + "\n" * (last_line - rows[0]) + after
    if (head := _head(before, rest, source.name, options, read_in_full)) is None:
        return None
    message, declared = head
    shape = _shape(tuple(dict.fromkeys(chain(declared, by_term))))
    if shape is None or len(shape.columns) > min(options.limits.terms, MOST_CELLS // len(rows)):
        return None
    cells: Cells = {ROW: rows, TIDY: [are_tidy] * len(rows)}
    for column in shape.columns:
        cells[column.key] = by_term.get(column.name, [None] * len(rows))
    return Table(
        shape, lambda _keys: [frame_of(cells, shape.schema)], 1, context=message, cells=cells
    )


def _text_of(source: Source, options: ReadOptions) -> str:
    """Give the text if it is plainly UTF-8, and too short to hold a value that is too long."""
    is_small = source.size <= min(_LARGEST_BYTES, options.limits.value_bytes)
    if not is_small or source.is_compressed or options.encoding is not None:
        return ""
    try:
        text = source.whole().decode()
    except UnicodeDecodeError:
        return ""
    return text if _UTF_8.match(text) else ""


def _head(
    before: str, rest: str, name: str, options: ReadOptions, read_in_full: Reader
) -> tuple[Message, list[str]] | None:
    """Give the message around the records, and the terms that its head lists."""
    if own_id := _OWN_ID.search(before):
        before = f"{before[: own_id.start(2)]}{_MARK}{before[own_id.end(2) :]}"
    known = {} if options.known_heads is None else options.known_heads
    if (key := (name, before, rest)) not in known:
        known[key] = None
        with suppress(FcdError):  # reading the message itself says what is wrong
            known[key] = _around(read_in_full(Source(name, (before + rest).encode()), options))
    if known[key] is None:
        return None
    message, declared = known[key]
    if own_id is None:
        return message, declared
    return (replace(message, id=own_id[2]), declared) if message.id == _MARK else None


def _around(table: Table) -> tuple[Message, list[str]] | None:
    """Take the message from a table that holds nothing but the stand-in."""
    names = tuple(column.name for column in table.shape.columns)
    records = sum(part.height for part in table.parts(()))
    if records != 1 or names[-1:] != (_MARK,) or table.warnings or table.shape != _shape(names):
        return None
    return cast(Message, table.context), list(names[:-1])


@lru_cache(256)
def _shape(names: tuple[str, ...]) -> Shape | None:
    """Give the shape, or None if names need a closer look: alike but for case, FCD's, or paths."""
    keys = set(map(name_key, names))
    if len(keys) < len(names) or not keys.isdisjoint(OWN_COLUMNS) or "/" in "".join(keys):
        return None
    return Shape(tuple(Column(name, position) for position, name in enumerate(names)))
