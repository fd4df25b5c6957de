"""CSV, TSV and other delimited text."""

import polars as pl

from fcd.errors import InputError, Place, count_of
from fcd.readers.delimited.blocks import Blocks
from fcd.readers.delimited.layout import Layout, find_layout
from fcd.readers.encoding import Text, decode, presume
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.table import Column, Table, make_table, refuse_repeated_names
from fcd.values.text import SPACES, name_key

_SAMPLE_CHARACTERS = 2**20


def read(source: Source, options: ReadOptions) -> Table:
    if options.delimiter is not None and (len(options.delimiter) > 1 or options.delimiter == '"'):
        cause = "the delimiter is one character other than a quote, or 'tab' or 'none'"
        raise InputError(f"{cause}, not '{options.delimiter}'")
    try:
        # Most files are UTF-8, and the survey proves it as it goes.
        return _read(presume(source, options.encoding), options)
    except UnicodeError:
        return _read(decode(source, options.encoding), options)


def _read(text: Text, options: ReadOptions) -> Table:
    source = text.source
    sample = sample_of(text)
    layout = find_layout(sample, options, source.place)
    header = Place(source.name, max(layout.lines_before_data, 1) if layout.header_row else None)
    names = _names(layout)
    options.limits.enforce("terms", len(names), header)
    advice = "" if options.columns else ", or name the columns with --columns if there is no header"
    refuse_repeated_names(names, header, advice)

    only_returns = sample.count("\r") > 2 * sample.count("\n")
    blocks = Blocks(text, layout, b"\r" if only_returns else b"\n")
    columns = [Column(name, position) for position, name in enumerate(names)]
    terms = _without_unnamed_empty(columns, layout, blocks)
    table = make_table(terms, blocks.parts, len(blocks), header, has_surplus=blocks.has_surplus)
    table.reading = {
        "encoding": text.encoding,
        "delimiter": layout.delimiter,
        "header_row": layout.header_row,
        "empty_rows": blocks.empty_rows,
    }
    if layout.titles and options.header_row is None:
        skipped = count_of(layout.titles, "filled row")
        cause = f"this is taken as the header, with {skipped} above it; --header-row overrides"
        table.warnings.append(header.describe(cause))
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


def _names(layout: Layout) -> list[str]:
    """An unnamed column is called by its number."""
    taken = set(map(name_key, layout.names))
    names = []
    for number, name in enumerate(layout.names, start=1):
        stand_in = f"column_{number}"
        while stand_in in taken:
            stand_in += "_"
        names.append(name if name.strip(SPACES) else stand_in)
    return names


def _without_unnamed_empty(columns: list[Column], layout: Layout, blocks: Blocks) -> list[Column]:
    empty = {column.key for column in columns if not layout.names[column.position].strip(SPACES)}
    for part in blocks.parts(set(empty)) if empty else ():
        filled = part.select((pl.col(empty).str.strip_chars() != "").any())
        empty -= {key for key, has_value in filled.row(0, named=True).items() if has_value}
        if not empty:
            break
    return [column for column in columns if column.key not in empty]
