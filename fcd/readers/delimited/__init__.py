"""The delimited reader reads CSV, TSV and other delimited text."""

from dataclasses import replace

from fcd.errors import InputError, Place
from fcd.readers.delimited.blocks import DelimitedBlocks
from fcd.readers.delimited.layout import TextLayout, find_layout
from fcd.readers.delimited.misshapen import MisshapenRows
from fcd.readers.delimited.splitter import refuse_unusable_characters
from fcd.readers.encoding import Text, decode, presume
from fcd.readers.grid.signs import units_in
from fcd.readers.grid.skipped import WHOLE, Extent, SkippedRowSearch, without_rows
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.skipped import SkipReason, reading_of
from fcd.tables.table import Table, make_table

_SAMPLE_CHARACTERS = 2**20


def read(source: Source, options: ReadOptions) -> Table:
    refuse_unusable_characters(options)
    text = presume(source, options.encoding)
    try:
        # The survey proves the encoding as it goes, which saves a pass.
        return read_rows(text, find_layout(sample_of(text), options, source.place), options)
    except UnicodeError:
        decode(source, options.encoding)  # this names the line
        raise


def read_rows(
    text: Text, layout: TextLayout, options: ReadOptions, extent: Extent = WHOLE
) -> Table:
    """Read a file, or a segment of one, whose layout is known."""
    header = layout.header
    place = Place(text.source.name, max(layout.lines_before_data, 1) if header.positions else None)
    columns = header.columns(options, place)

    blocks = DelimitedBlocks(text, layout, are_small=options.small_batches)
    first = next((row for row in layout.first_rows if row.filled), None)
    has_units = extent.has_start and first is not None and units_in(first)
    skipped = {}
    if blocks.has_doubtful_rows or blocks.frame.skipped or has_units:
        skipped = SkippedRowSearch(blocks.parts, header, place).run(blocks.frame.skipped, extent)
    misshapen = MisshapenRows(layout, allows_short_rows=bool(options.short_rows))
    if layout.dialect.is_framed:
        misshapen.faults = {n: f for n, f in blocks.frame.held.items() if n not in skipped}
    elif layout.named > 1 and (blocks.has_short_rows or blocks.has_doubtful_rows):
        misshapen.search(blocks.parts, skipped)
    skipped = {row: kind for row, kind in skipped.items() if row not in misshapen.faults}
    parts = misshapen.marked_in(without_rows(blocks.parts, skipped))
    has_surplus = blocks.has_surplus or bool(misshapen.faults)
    terms = header.without_unnamed_empty(columns, parts)
    table = make_table(terms, parts, len(blocks), place, has_surplus=has_surplus)
    table.shape = replace(table.shape, has_short_rows=blocks.has_short_rows)
    titles = [(index + 1, SkipReason.TITLE) for index in header.titles if extent.has_start]
    marks = {"quote": options.quote, "escape": options.escape}
    table.reading = {
        "encoding": text.encoding,
        "delimiter": layout.dialect.delimiter,
        **{name: given for name, given in marks.items() if given is not None},
        "header_row": header.positions.start + 1 if header.positions else None,
        "empty_rows": blocks.empty_rows,
        **reading_of([*titles, *skipped.items()]),
    }
    return table


def sample_of(text: Text) -> str:
    """Give the start of the file, up to a line end."""
    sample = ""
    for piece in text.strings():
        sample += piece
        if len(sample) > _SAMPLE_CHARACTERS:
            sample = sample[:_SAMPLE_CHARACTERS]
            # Its last character may be the first half of a CRLF.
            end = max(sample.rfind("\n"), sample.rfind("\r", 0, -1))
            if end < 0:
                raise InputError("the first line is longer than 1 MiB", text.source.place)
            return sample[: end + 1]
    return sample
