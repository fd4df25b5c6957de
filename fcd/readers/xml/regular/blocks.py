"""Cuts a message into blocks that end with a record, and finds the regular records in each."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import cast

import polars as pl

from fcd.limits import Limits
from fcd.readers.xml.regular import element_form, property_form
from fcd.readers.xml.regular.texts import IrregularError

BLOCK_BYTES = 2**21

_PREFIX = rb"(?:[A-Za-z_][\w.-]{0,99}:)?"
_START_TAG = re.compile(rb"<(%b)data>" % _PREFIX)
_END_TAG = re.compile(rb"</%bdata>" % _PREFIX)


@dataclass(frozen=True)
class Run:
    """Regular records, from the first in a block to the last. They may yet stand in a comment."""

    first_tag_end: int
    first_record_end: int
    end: int
    line_ends: int
    """After the first record."""
    lines: pl.Series
    """Where each record starts, counted from 0."""
    columns: dict[str, pl.Series]
    are_tidy: bool


def blocks_of(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The last takes what follows the records. Others that have no record's end stop at a tag."""
    content = b""
    for chunk in chunks:
        if len(content) >= BLOCK_BYTES:
            end = _last_record_end(content) or max(content.rfind(b"<"), 0) or len(content)
            yield content[:end]
            content = content[end:]
        content += chunk
    yield content


def run_in(block: bytes, limits: Limits) -> Run | None:
    """None if any record needs a parser, if only to say what is wrong with it."""
    start = _START_TAG.search(block)
    if start is None:
        return None
    end_tag = b"</%bdata>" % start[1]
    if (first_end_tag := block.find(end_tag, start.end())) < 0:
        return None
    first_record_end, end = first_end_tag + len(end_tag), block.rindex(end_tag) + len(end_tag)
    is_of_properties = b"property-value" in block[start.end() : first_record_end]
    split = property_form.split if is_of_properties else element_form.split
    try:
        pairs = split(_as_text(block[start.start() : end]), start[1].decode())
        columns = pairs.columns()
    except IrregularError:
        return None
    longest = cast(int | None, pairs.values.str.len_bytes().max()) or 0
    if longest > limits.value_bytes or len(columns) > limits.terms or limits.depth < 1:
        return None
    last_record = block.rindex(start[0], 0, end)
    in_first = block.count(b"\n", start.end(), first_record_end)
    line_ends = pairs.lines[-1] + block.count(b"\n", last_record, end) - in_first
    return Run(start.end(), first_record_end, end, line_ends, pairs.lines, columns, pairs.are_tidy)


def _as_text(content: bytes) -> pl.Series:
    try:
        return pl.Series([content]).cast(pl.String)
    except pl.exceptions.ComputeError:
        raise IrregularError from None


def _last_record_end(content: bytes) -> int:
    end = len(content)
    while (name := content.rfind(b"data>", 0, end)) > 0:
        end = max(content.rfind(b"<", 0, name), 0)
        if tag := _END_TAG.match(content, end):
            return tag.end()
    return 0
