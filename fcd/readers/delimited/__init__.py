"""CSV, TSV and other delimited text."""

from dataclasses import replace

from fcd.errors import InputError, Place
from fcd.readers.delimited.blocks import Blocks
from fcd.readers.delimited.dialect import refuse_unusable_characters
from fcd.readers.delimited.layout import Layout, find_layout
from fcd.readers.delimited.misshapen import MisshapenRows
from fcd.readers.encoding import Text, decode, presume
from fcd.readers.grid.heading import Heading, with_titles
from fcd.readers.grid.signs import units_in
from fcd.readers.grid.skipped import WHOLE, Extent, SkippedRows, find_skipped_rows
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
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


def read_rows(text: Text, layout: Layout, options: ReadOptions, extent: Extent = WHOLE) -> Table:
    """Read a file, or a segment of one, whose layout is known."""
    line = max(layout.lines_before_data, 1) if layout.header_row else None
    header = Place(text.source.name, line)
    heading = Heading(layout.names, header, layout.header.doubt)
    columns = heading.columns(options)

    blocks = Blocks(text, layout, are_small=options.small_batches)
    skipped = _skipped_rows(blocks, layout, header, extent)
    misshapen = MisshapenRows(layout, len(columns), allows_short_rows=bool(options.short_rows))
    if layout.dialect.is_framed:
        misshapen.faults = {n: f for n, f in blocks.frame.held.items() if n not in skipped.kinds}
    elif layout.named > 1 and (blocks.has_short_rows or blocks.has_suspects):
        misshapen.search(blocks.parts, skipped.kinds)
    skipped = skipped.without(misshapen.faults)
    parts = misshapen.marked_in(skipped.left_out_of(blocks.parts))
    has_surplus = blocks.has_surplus or bool(misshapen.faults)
    terms = heading.without_unnamed_empty(columns, parts)
    table = make_table(terms, parts, len(blocks), header, has_surplus=has_surplus)
    table.shape = replace(table.shape, has_short_rows=blocks.has_short_rows)
    titles = [index + 1 for index in layout.header.titles if extent.has_start]
    table.reading = {
        "encoding": text.encoding,
        "delimiter": layout.dialect.delimiter,
        **{
            name: given
            for name in ("quote", "escape")
            if (given := getattr(options, name)) is not None
        },
        "header_row": layout.header_row,
        "empty_rows": blocks.empty_rows,
        **with_titles(titles, skipped.reading),
    }
    return table


def _skipped_rows(blocks: Blocks, layout: Layout, place: Place, extent: Extent) -> SkippedRows:
    first = next((row for row in layout.first_rows if row.filled), None)
    has_units = extent.has_start and first is not None and units_in(first)
    if not (blocks.has_suspects or blocks.frame.skipped or has_units):
        return SkippedRows({})
    return find_skipped_rows(
        blocks.parts,
        len(layout.names),
        layout.header_rows,
        blocks.frame.skipped,
        titles=layout.titles,
        place=place,
        extent=extent,
    )


def sample_of(text: Text) -> str:
    """The start of the file, up to a line end."""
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
