"""A large file is read in segments, each without the others.

A segment starts amid lines that look like whole rows, so that it parts no piece of a cut record
from the rows around it. That is the start of a row if the segment before it could be read, because
one that stops inside a quoted cell is refused.
"""

import codecs
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fcd.errors import FcdError
from fcd.readers import detect_format, finished
from fcd.readers.delimited import read_rows, sample_of
from fcd.readers.delimited.layout import TextLayout, find_layout
from fcd.readers.delimited.splitter import UnclosedQuoteError, refuse_unusable_characters
from fcd.readers.encoding import Text, presume
from fcd.readers.grid.row import LONGEST_ROW, Row
from fcd.readers.grid.skipped import Extent, NeedsWholeFileError
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.skipped import Reading, skipped_in_all
from fcd.tables.table import Table

# In these, a byte 10 is always a line end.
_SEGMENTABLE = ("utf-8", "cp1252", "iso8859-1", "iso8859-15")
_LINES_TRIED = 100_000
_WHOLE_ROWS_BESIDE = 3


@dataclass(frozen=True)
class SegmentReader:
    """A segment reader holds what a file's start has shown, so that it can read any segment."""

    layout: TextLayout
    encoding: str
    options: ReadOptions

    @classmethod
    def of(cls, source: Source, options: ReadOptions) -> "SegmentReader | None":
        """Make a file's segment reader, or none if the file can only be read from its start."""
        if source.is_compressed or (options.format or detect_format(source, options)) != "csv":
            return None
        try:
            refuse_unusable_characters(options)
            text = presume(source, options.encoding)
            layout = find_layout(sample_of(text), options, source.place)
        except (FcdError, UnicodeError):
            return None
        if codecs.lookup(text.encoding).name not in _SEGMENTABLE or layout.dialect.is_framed:
            return None
        return cls(layout, text.encoding, replace(options, format="csv", encoding=text.encoding))

    def read(self, source: Source, start: int, end: int) -> Table:
        """Read the rows whose lines start from `start` on, and before `end`."""
        with source.open() as file:
            first, last = (self._row_start(file, offset, source.size) for offset in (start, end))
            file.seek(first)
            segment = Source(source.name, file.read(last - first))
        layout = replace(self.layout, before_data=b"") if start else self.layout
        text = Text(segment, self.encoding)
        try:
            table = read_rows(text, layout, self.options, Extent(not start, last == source.size))
        except UnicodeError as error:
            raise NeedsWholeFileError("the line of the fault is not known") from error
        return finished(table, "csv", source, self.options)

    def row_shifts(self, segments: Sequence[Table], records: Sequence[int]) -> list[int]:
        """Give what must be added to each segment's row numbers to make them the file's."""
        # The first segment counts its titles among its skipped rows.
        shifts, rows = [], -len(self.layout.header.titles)
        for number, (segment, count) in enumerate(zip(segments, records, strict=True)):
            shifts.append(rows if number else 0)
            rows += count + segment.reading["empty_rows"] + segment.reading.get("skipped_rows", 0)
        return shifts

    def _row_start(self, file: io.BufferedIOBase, offset: int, size: int) -> int:
        if not 0 < offset < size:
            return min(offset, size)
        file.seek(max(offset, len(self.layout.before_data)) - 1)
        starts: list[int] = []
        for count in range(_LINES_TRIED):
            start, line = file.tell(), file.readline(LONGEST_ROW)
            if len(line) == LONGEST_ROW:
                break
            if not line:
                return start
            starts = [*starts, start] if count > 0 and self._is_whole_row(line) else []
            if len(starts) == 2 * _WHOLE_ROWS_BESIDE:
                return starts[_WHOLE_ROWS_BESIDE]
        raise NeedsWholeFileError("no row ends here")

    def _is_whole_row(self, line: bytes) -> bool:
        text, splitter = line.decode(self.encoding, "ignore"), self.layout.splitter
        try:
            rows = [Row(*each) for each in splitter.rows(text) if "".join(each[0]).strip()]
        except UnclosedQuoteError:
            return False
        widths = [0 if row.is_prose else len(row.cells) for row in rows]
        return min(widths, default=0) >= self.layout.named and not splitter.ends_in_a_row(text)


def of_whole_file(segments: Sequence[Table], shifts: Sequence[int]) -> Table:
    """Describe the file without its records. An unnamed column is a term if it is ever filled."""
    columns = {each.position: each for segment in segments for each in segment.shape.columns}
    first = segments[0]
    shape = replace(
        first.shape,
        columns=tuple(map(columns.__getitem__, sorted(columns))),
        has_surplus=any(segment.shape.has_surplus for segment in segments),
        has_short_rows=any(segment.shape.has_short_rows for segment in segments),
    )
    empty_rows = sum(segment.reading["empty_rows"] for segment in segments)
    skipped = skipped_in_all(list(map(_with_rows_shifted, segments, shifts)))
    return replace(
        first, shape=shape, reading={**first.reading, "empty_rows": empty_rows, **skipped}
    )


def _with_rows_shifted(segment: Table, shift: int) -> Reading:
    skipped = [{**each, "row": each["row"] + shift} for each in segment.reading.get("skipped", ())]
    return {**segment.reading, "skipped": skipped}
