"""Delimited text is cut into blocks of whole rows, each read the fastest way that is right.

Polars gets the blocks that `regular` proves, and `Splitter` the others, so a bad row slows only
the piece around it. A query per block also gives progress and a prompt Ctrl-C.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import polars as pl

from fcd.errors import InputError, Place
from fcd.parallel import in_parallel
from fcd.readers.delimited.frames import FrameMarks
from fcd.readers.delimited.layout import TextLayout, count_line_ends, unclosed_quote
from fcd.readers.delimited.misreadings import ESCAPES
from fcd.readers.delimited.regular import Grade, RegularBlocks
from fcd.readers.delimited.splitter import UnclosedQuoteError, line_end
from fcd.readers.encoding import Text
from fcd.readers.grid.row import LONGEST_ROW, batch_of
from fcd.tables.batching import Spool
from fcd.tables.table import LACKING, ROW, SURPLUS, TIDY, conformed
from fcd.values import formulas
from fcd.values.text import SPACES

PIECE_BYTES = 2 * 2**20
"""So much is graded at once, and slowed by one irregular row."""
BLOCK_BYTES = 12 * 2**20
# A cell takes 16 bytes in a batch, however short it is in the file.
_BLOCK_CELLS = 1_000_000
_SMALL_BLOCKS_SHARE = 0.45
_NARROW = 16
"""So few columns are not worth counting the rows of a piece."""

_LINES_OF_A_CELL = 200
_SAMPLE_BYTES = 2**16
_END_OF_FILE = b"\x1a"  # Windows' `copy a.csv+b.csv` still writes it


@dataclass
class _Block:
    grade: Grade
    size: int = 0
    rows: int = 0
    """The rows are counted only in an irregular block, and include the empty ones."""
    cells: int = 0
    """The number of cells is an estimate."""
    may_hold_formula: bool = False
    may_hide_formula: bool = False
    spooled: list[int] = field(default_factory=list)

    def fills(self, share: float) -> bool:
        return self.size >= share * BLOCK_BYTES or self.cells >= share * _BLOCK_CELLS


class DelimitedBlocks:
    """A file's blocks are all graded at the start, which raises whatever is wrong with the file."""

    def __init__(self, text: Text, layout: TextLayout, *, are_small: bool) -> None:
        self._text, self._layout, self._line_end = text, layout, layout.line_end
        self._share = _SMALL_BLOCKS_SHARE if are_small else 1
        self._start = len(layout.before_data)
        self._keys = [f"c{position}" for position in range(len(layout.names))]
        self._regular = RegularBlocks(layout, self._keys)
        self._spool = Spool()
        self._blocks: list[_Block] = []
        self.empty_rows = 0
        self.has_surplus = self.has_short_rows = False
        self.has_doubtful_rows = False
        """Some row may be no record, or may stand wholly in quotes."""
        self.frame = FrameMarks()
        self._survey()

    def __len__(self) -> int:
        return len(self._blocks)

    def parts(self, keys: Collection[str]) -> Iterator[pl.DataFrame]:
        wanted = [key for key in self._keys if key in keys] or self._keys[:1]
        first_row = self._layout.rows_before_data + 1
        for block, content in zip(self._blocks, self._contents(), strict=True):
            self._text.source.refuse_if_changed()
            if block.grade is Grade.IRREGULAR:
                part, rows = self._spooled(block, wanted), block.rows
            else:
                part = self._regular.parse(content, wanted)
                rows = part.height
                if block.grade is Grade.SHORT and LACKING in keys:
                    part = part.hstack([self._regular.lacking(content)])
            is_tidy = block.grade is Grade.TIDY and not (
                block.may_hold_formula
                and formulas.is_in_clean(part[wanted], may_hide=block.may_hide_formula)
            )
            tidy = pl.lit(is_tidy).alias(TIDY)
            yield part.with_columns(tidy, pl.col(ROW).cast(pl.Int64) + first_row)
            first_row += rows

    def _spooled(self, block: _Block, keys: Collection[str]) -> pl.DataFrame:
        part = pl.concat((self._spool[index] for index in block.spooled), how="diagonal")
        cells = conformed(part, dict.fromkeys(keys, pl.String()))
        return pl.DataFrame([part[ROW], part[SURPLUS], *cells, part[LACKING]])

    def _contents(self, *further: int) -> Iterator[bytes]:
        with self._text.open() as file:
            file.read(self._start)
            for size in (*(block.size for block in self._blocks), *further):
                yield file.read(size)

    def _survey(self) -> None:
        def judged(piece: bytes) -> tuple[bytes, Grade, bool, bool]:
            return piece, *self._regular.grade(piece), formulas.may_hold_one(piece)

        unfinished, delimiter = b"", self._layout.dialect.delimiter
        for piece, grade, has_doubtful_rows, has_marks in in_parallel(judged, self._pieces()):
            self.has_doubtful_rows |= has_doubtful_rows
            if grade is not Grade.IRREGULAR and not unfinished:
                block = self._open_block(grade)
                self.has_short_rows |= grade is Grade.SHORT
                block.size += len(piece)
                block.may_hold_formula |= has_marks
                block.may_hide_formula |= has_marks and formulas.may_hide_one(piece, delimiter)
                block.cells += self._rough_cells(piece, grade)
            else:
                unfinished = self._split(unfinished + piece, is_last=False)
                self._refuse_if_endless(unfinished)
        if unfinished:
            self._split(unfinished, is_last=True)

    def _pieces(self) -> Iterator[bytes]:
        """Give the data in pieces, each cut where a row probably ends."""
        rest, skip = b"", self._start
        for chunk in self._text.chunks(task="Reading", size=PIECE_BYTES):
            chunk, skip = chunk[skip:], max(skip - len(chunk), 0)
            if end := self._probable_row_end(chunk):
                yield from self._within_a_block(b"".join((rest, memoryview(chunk)[:end])))
                rest = b""
            rest += chunk[end:]
            self._refuse_if_endless(rest)
        if rest := rest.removesuffix(_END_OF_FILE):
            yield rest

    def _within_a_block(self, piece: bytes) -> Iterator[bytes]:
        """Cut a piece further: short rows under a wide header make more cells than bytes."""
        width = len(self._keys)
        if width > _NARROW and piece.count(self._line_end) * width > _BLOCK_CELLS + width:
            half = len(piece) // 2
            end = piece.rfind(self._line_end, 0, half) + 1 or piece.find(self._line_end) + 1
            yield from self._within_a_block(piece[:end])
            yield from self._within_a_block(piece[end:])
        else:
            yield piece

    def _probable_row_end(self, content: bytes) -> int:
        """Give the end of the last line that looks like a whole row, not like part of a cell."""
        delimiter = self._layout.dialect.delimiter.encode()
        last = end = content.rfind(self._line_end) + 1
        for _ in range(_LINES_OF_A_CELL):
            start = content.rfind(self._line_end, 0, max(end - 1, 0)) + 1
            line = content[start:end]
            if line.count(b'"') % 2 == 0 and line.count(delimiter) >= len(self._keys) - 1:
                return end or last
            end = start
        return last

    def _rough_cells(self, piece: bytes, grade: Grade) -> int:
        sample = piece if grade is Grade.SHORT else piece[:_SAMPLE_BYTES]
        return sample.count(self._line_end) * len(self._keys) * len(piece) // len(sample)

    def _open_block(self, grade: Grade) -> _Block:
        last = self._blocks[-1] if self._blocks else None
        is_split = grade is Grade.IRREGULAR
        if last is None or (last.grade is Grade.IRREGULAR) != is_split or last.fills(self._share):
            last = _Block(grade)
            self._blocks.append(last)
        last.grade = min(last.grade, grade)
        return last

    def _split(self, content: bytes, *, is_last: bool) -> bytes:
        """Take in the whole rows of the content, and return what is left."""
        text = content.decode()
        rows, end = self._rows_in(text, is_last=is_last)
        rest = text[end:].encode()
        if self._layout.dialect.is_framed:
            first = self._layout.rows_before_data + 1 + sum(each.rows for each in self._blocks)
            for number, line in enumerate(content.splitlines(), first):
                self.frame.note(number, line.decode())
        block = self._open_block(Grade.IRREGULAR)
        block.spooled.append(self._spool.append(self._frame(rows, block.rows)))
        block.size += len(content) - len(rest)
        block.rows += len(rows)
        block.cells += len(rows) * len(self._keys)
        return rest

    def _rows_in(self, text: str, *, is_last: bool) -> tuple[list[list[str]], int]:
        """Give the whole rows of the text, and the position after them."""
        splitter, misreadings = self._layout.splitter, self._layout.misreadings
        goes_on = not is_last and splitter.ends_in_a_row(text)
        rows: list[list[str]] = []
        start = 0
        try:
            for cells, end in splitter.rows(text):
                if goes_on and end == len(text):
                    break
                if cause := misreadings.cause(text[start:end], cells):
                    raise InputError(cause, self._place_after(text[:start]))
                rows.append(cells)
                start = end
        except UnclosedQuoteError as error:
            if is_last or not error.may_close_later:
                place = self._place_after(text[: error.position])
                written = text[start : line_end(text, error.position).end()]
                if misreadings.explains_open_quote(written):
                    raise InputError(ESCAPES, place) from None
                raise unclosed_quote(place) from None
        return rows, start

    def _frame(self, rows: list[list[str]], first_number: int) -> pl.DataFrame:
        filled = {n: row for n, row in enumerate(rows, first_number) if "".join(row).strip(SPACES)}
        self.empty_rows += len(rows) - len(filled)
        batch = batch_of(filled.keys(), filled.values(), len(self._keys))
        named = self._layout.named
        lacking = [named - len(row) if len(row) < named else None for row in filled.values()]
        self.has_surplus |= bool(batch[SURPLUS].count())
        self.has_short_rows |= any(lacking)
        return batch.hstack([pl.Series(LACKING, lacking, pl.Int32)])

    def _refuse_if_endless(self, row: bytes) -> None:
        """Refuse a huge row, or one unclosed quote would pull the rest of the file into memory."""
        if len(row) > LONGEST_ROW:
            cause = "a row from about here on is longer than 64 MiB; is a quote left open?"
            raise InputError(cause, self._place_after(""))

    def _place_after(self, text: str) -> Place:
        """Give the line that is reached when this text follows the blocks so far."""
        line_ends = sum(map(count_line_ends, self._contents(len(text.encode()))))
        return Place(self._text.source.name, self._layout.lines_before_data + line_ends + 1)
