"""CSV, TSV and other delimited text."""

from dataclasses import replace

from fcd.errors import InputError, Place
from fcd.readers.delimited.blocks import Blocks
from fcd.readers.delimited.layout import find_layout
from fcd.readers.encoding import Text, decode, presume
from fcd.readers.grid.heading import Heading, with_titles
from fcd.readers.grid.skipped import find_skipped_rows
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.table import Table, make_table

_SAMPLE_CHARACTERS = 2**20


def read(source: Source, options: ReadOptions) -> Table:
    if options.delimiter is not None and (len(options.delimiter) > 1 or options.delimiter == '"'):
        cause = "the delimiter is one character other than a quote, or 'tab' or 'none'"
        raise InputError(f"{cause}, not '{options.delimiter}'")
    try:
        # The survey proves the encoding as it goes, which saves a pass.
        return _read(presume(source, options.encoding), options)
    except UnicodeError:
        decode(source, options.encoding)  # this names the line
        raise


def _read(text: Text, options: ReadOptions) -> Table:
    source = text.source
    sample = sample_of(text)
    layout = find_layout(sample, options, source.place)
    header = Place(source.name, max(layout.lines_before_data, 1) if layout.header_row else None)
    heading = Heading(layout.names, header, layout.header.doubt)
    columns = heading.columns(options)

    only_returns = sample.count("\r") > 2 * sample.count("\n")
    line_end = b"\r" if only_returns else b"\n"
    blocks = Blocks(text, layout, line_end, are_small=options.small_batches)
    skipped = find_skipped_rows(blocks.parts, len(columns), layout.header.rows or [layout.names])
    parts = skipped.left_out_of(blocks.parts)
    terms = heading.without_unnamed_empty(columns, parts)
    table = make_table(terms, parts, len(blocks), header, has_surplus=blocks.has_surplus)
    table.shape = replace(table.shape, has_short_rows=blocks.has_short_rows)
    table.reading = {
        "encoding": text.encoding,
        "delimiter": layout.delimiter,
        "header_row": layout.header_row,
        "empty_rows": blocks.empty_rows,
        **with_titles([index + 1 for index in layout.header.titles], skipped.reading),
    }
    table.warnings += map(header.describe, layout.doubts)
    if layout.rival:
        cause = f"the delimiter is taken to be {layout.delimiter!r}, but {layout.rival!r} fits too"
        table.warnings.append(source.place.describe(f"{cause}; --delimiter overrides"))
    return table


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
