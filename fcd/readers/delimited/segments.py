"""Reads a large file in segments, each without the others.

A segment starts after a line end. That is the start of a row if the segment before it could be
read, because one that stops inside a quoted cell is refused.
"""

import codecs
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fcd.errors import FcdError
from fcd.readers import detect_format, read_table
from fcd.readers.delimited import sample_of
from fcd.readers.delimited.layout import Layout, find_layout
from fcd.readers.encoding import presume
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.table import Table

# In these, a byte 10 is always a line end.
_SEGMENTABLE = ("utf-8", "cp1252", "iso8859-1", "iso8859-15")
_LONGEST_LINE = 64 * 2**20
_STAND_IN_HEADER = b"-\n"


@dataclass(frozen=True)
class Segmenting:
    layout: Layout
    options: ReadOptions

    @classmethod
    def of(cls, source: Source, options: ReadOptions) -> "Segmenting | None":
        """None for a file that can only be read from its start."""
        if source.is_compressed or (options.format or detect_format(source, options)) != "csv":
            return None
        try:
            text = presume(source, options.encoding)
            layout = find_layout(sample_of(text), options, source.place)
        except (FcdError, UnicodeError):
            return None
        if codecs.lookup(text.encoding).name not in _SEGMENTABLE:
            return None
        return cls(layout, replace(options, format="csv", encoding=text.encoding))

    def read(self, source: Source, start: int, end: int) -> Table:
        """The rows whose lines start from `start` on, and before `end`."""
        with source.open() as file:
            first, last = (_line_start(file, offset, source.size) for offset in (start, end))
            file.seek(first)
            content = file.read(last - first)
        if start == 0:
            return read_table(Source(source.name, content), self.options)
        known = {"delimiter": self.layout.delimiter, "columns": tuple(self.layout.names)}
        options = replace(self.options, header_row=1, **known)  # type: ignore[arg-type]
        return read_table(Source(source.name, _STAND_IN_HEADER + content), options)

    def row_shifts(self, segments: Sequence[Table], records: Sequence[int]) -> list[int]:
        """What each segment's rows lack to be the file's."""
        # The first segment counts its titles among its skipped rows.
        shifts, rows = [], self.layout.rows_before_data - len(self.layout.header.titles)
        for number, (segment, count) in enumerate(zip(segments, records, strict=True)):
            shifts.append(rows - 1 if number else 0)
            rows += count + int(segment.reading["empty_rows"] or 0)
            rows += segment.reading.get("skipped_rows", 0)
        return shifts


def of_whole_file(segments: Sequence[Table]) -> Table:
    """Without its records. An unnamed column is a term if it has a value in any segment."""
    columns = {each.position: each for segment in segments for each in segment.shape.columns}
    first = segments[0]
    shape = replace(
        first.shape,
        columns=tuple(map(columns.__getitem__, sorted(columns))),
        has_surplus=any(segment.shape.has_surplus for segment in segments),
        has_short_rows=any(segment.shape.has_short_rows for segment in segments),
    )
    empty_rows = sum(int(segment.reading["empty_rows"] or 0) for segment in segments)
    return replace(first, shape=shape, reading={**first.reading, "empty_rows": empty_rows})


def _line_start(file: io.BufferedIOBase, offset: int, size: int) -> int:
    if not 0 < offset < size:
        return min(offset, size)
    file.seek(offset - 1)
    line = file.readline(_LONGEST_LINE)
    if len(line) == _LONGEST_LINE:
        raise FcdError("no line ends here")
    return offset - 1 + len(line)
