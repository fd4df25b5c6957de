"""A file's layout, with its delimiter and its header row, is found from its first lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import NamedTuple

from fcd.errors import InputError, Place
from fcd.readers.delimited.frames import FrameSplitter, find_frame
from fcd.readers.delimited.misreadings import Misreadings, about_names, about_one_column
from fcd.readers.delimited.splitter import Dialect, Splitter, UnclosedQuoteError
from fcd.readers.grid.header import SAMPLE_ROWS, Header, header_index, no_header, whole_header
from fcd.readers.grid.row import Row
from fcd.readers.options import ReadOptions

_DELIMITERS = (",", ";", "\t", "|", "")
_SEP_LINE = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*(?:\r\n|\n|\r)', re.IGNORECASE)


@dataclass(frozen=True)
class TextLayout:
    """A layout says how a file is split into cells, and where its header and its data are."""

    dialect: Dialect
    splitter: Splitter
    misreadings: Misreadings
    line_end: bytes
    header: Header
    before_data: bytes
    """These bytes are all that precedes the data, in UTF-8."""
    first_rows: Sequence[Row]
    """These rows stand right under the header."""

    @property
    def names(self) -> list[str]:
        return self.header.names

    @property
    def rows_before_data(self) -> int:
        return self.header.positions.stop

    @property
    def named(self) -> int:
        """Count the cells up to the last named column. A whole row has at least so many."""
        return max((n for n, name in enumerate(self.names, 1) if name.strip()), default=1)

    @property
    def lines_before_data(self) -> int:
        return count_line_ends(self.before_data)


class _DelimiterFit(NamedTuple):
    """A fit says how well a delimiter suits a file. Earlier fields weigh more."""

    terms: int
    splits: bool = False
    share_as_wide_as_header: float = 0
    is_no_punctuation: bool = False
    width: int = 0

    def rivals(self, other: "_DelimiterFit") -> bool:
        """Tell whether the rows give no reason to prefer either."""
        return self.splits and self[:4] == other[:4]


def find_layout(sample: str, options: ReadOptions, place: Place) -> TextLayout:
    """Find the layout. Rows are numbered as a spreadsheet shows them, so `sep=` is no row."""
    sep_line = _SEP_LINE.match(sample)
    start = sep_line.end() if sep_line else 0
    text, limit = sample[start:], SAMPLE_ROWS + (options.header_row or 0)
    named = options.delimiter if options.delimiter is not None or not sep_line else sep_line[1]
    may_be_framed = named in (None, "|") and not (options.quote or options.escape)
    splitter: Splitter
    if may_be_framed and (frame := find_frame(text)):
        splitter = FrameSplitter(frame)
        rows = _split(text, splitter, limit)
    else:
        splitter, rows = _best_fit(text, named, limit, options, place)
        if _is_padded(text, rows, splitter.dialect, options):
            splitter = Splitter(replace(splitter.dialect, is_padded=True))
            rows = _split(text, splitter, limit)

    header = Header.given(options)
    if options.has_header:
        index = header_index(rows, options)
        if rows and rows[-1].is_unclosed and index in (None, len(rows) - 1):
            line = 1 + count_line_ends(sample[: start + rows[-1].end].encode())
            raise unclosed_quote(Place(place.file, line))
        if index is None:
            raise no_header(options, place)
        header = whole_header(rows, index, options)
    dialect, names, end = splitter.dialect, header.names, header.positions.stop
    misreadings = Misreadings(dialect, names, options, sample)
    line_end = b"\r" if sample.count("\r") > 2 * sample.count("\n") else b"\n"
    before_data = sample[: start + (rows[end - 1].end if end else 0)].encode()
    layout = TextLayout(dialect, splitter, misreadings, line_end, header, before_data, rows[end:])
    is_told = options.columns or named == "" or Row(names).holds(options.expected_terms)
    if not is_told and (
        cause := about_one_column(Row(names), rows[end:], dialect) or about_names(names, options)
    ):
        raise InputError(cause, Place(place.file, max(layout.lines_before_data, 1)))
    return layout


def _best_fit(
    text: str, named: str | None, limit: int, options: ReadOptions, place: Place
) -> tuple[Splitter, list[Row]]:
    candidates = _DELIMITERS if named is None else [named]
    # Those that do not occur all give the same rows, which are judged once.
    in_effect = {each: each if each in text else "" for each in candidates}
    splitters = {each: Splitter(Dialect.of(each, options)) for each in set(in_effect.values())}
    splits = {each: _split(text, splitter, limit) for each, splitter in splitters.items()}
    judged = {each: _fit(rows, options) for each, rows in splits.items()}
    fits = {each: judged[in_effect[each]] for each in candidates}
    delimiter = max(fits, key=lambda each: fits[each])
    best = fits.pop(delimiter)
    if rival := next((each for each, fit in fits.items() if fit.rivals(best)), None):
        cause = f"the delimiter may be {delimiter!r} or {rival!r}; name it with --delimiter"
        raise InputError(cause, place)
    return Splitter(Dialect.of(delimiter, options)), splits[in_effect[delimiter]]


def _is_padded(text: str, rows: list[Row], dialect: Dialect, options: ReadOptions) -> bool:
    """Tell whether a space follows each delimiter of the header, or else of every row."""
    delimiter = dialect.delimiter
    if not delimiter or " " in delimiter or f"{delimiter} " not in text:
        return False
    lines = [text[start:end] for start, end in pairwise([0, *(row.end for row in rows)])]
    if options.has_header:
        index = header_index(rows, options)
        lines = [] if index is None else [lines[index]]
    quote = re.escape(dialect.quote)
    bare = re.sub(f"{quote}[^{quote}]*{quote}", "x", "".join(lines)) if quote else "".join(lines)
    spaced = f"{delimiter} " in bare
    return spaced and not re.search(rf"{re.escape(delimiter)}[^ \r\n]", bare)


def _split(text: str, splitter: Splitter, limit: int) -> list[Row]:
    rows: list[Row] = []
    try:
        for cells, end in islice(splitter.rows(text), limit):
            rows.append(Row(cells, end))
    except UnclosedQuoteError as error:
        # The row still speaks for its delimiter, or a wrong one would hide the open quote.
        line = text[rows[-1].end if rows else 0 :].splitlines()[0]
        rows.append(Row(splitter.dialect.split(line), error.position, is_unclosed=True))
    return rows


def _fit(rows: list[Row], options: ReadOptions) -> _DelimiterFit:
    if not options.has_header:
        terms, width, body = 0, len(options.columns), rows
        is_prose = any(row.is_prose for row in rows[:1])
    elif (header := header_index(rows, options)) is not None:
        terms, width = rows[header].holds(options.expected_terms), len(rows[header].cells)
        body, is_prose = rows[header + 1 :], rows[header].is_prose
    else:
        return _DelimiterFit(terms=-1)
    widths = [len(row.cells) for row in rows if row.filled]
    body_widths = [len(row.cells) for row in body if row.filled]
    body_splits = terms > 1 or max(body_widths, default=width) > 1
    is_only_last = not body_widths and len(widths) > 1  # a lone delimiter in the last row
    fitting = widths.count(width) / max(len(widths), 1)
    return _DelimiterFit(
        terms, width > 1 and body_splits and not is_only_last, fitting, not is_prose, width
    )


def unclosed_quote(place: Place) -> InputError:
    advice = "inside a quoted cell, write a quote twice; if quotes are plain text, add --quote none"
    return InputError(f"a quote opens here and is never closed; {advice}", place)


def count_line_ends(content: bytes) -> int:
    return content.count(b"\n") + content.count(b"\r") - content.count(b"\r\n")
