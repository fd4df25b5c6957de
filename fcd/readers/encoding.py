"""Which encoding a file has, and its content as UTF-8. No byte is ever replaced."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fcd.errors import InputError, Place
from fcd.readers.foreign_text import foreign_sign
from fcd.readers.source import Source

# UTF-32's mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
# Leaves out pairs such as `ß“` and `É»`, which are common in Windows-1252 and rare in UTF-8.
_UTF8_SEQUENCE = re.compile(
    rb"[\xc2-\xc8\xcc-\xd3\xd7-\xdb][\x80-\xbf]"
    rb"|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}"
)
_LONGEST_MARKS = 2 * len(codecs.BOM_UTF8)
_ASCII = bytes(range(128))
_WINDOWS = "windows-1252"


@dataclass(frozen=True)
class Text:
    """A source and its encoding."""

    source: Source
    encoding: str

    def chunks(self, task: str | None = None, size: int | None = None) -> Iterator[bytes]:
        """The content as UTF-8 without a byte order mark. A character may span two chunks."""
        chunks = self.source.chunks(size, task)
        if not self._is_utf8:
            chunks = (text.encode() for text in codecs.iterdecode(chunks, self.encoding))
        start = b""
        while len(start) < _LONGEST_MARKS and (chunk := next(chunks, None)):
            start += chunk
        yield start[_length_of_marks(start) :]
        yield from chunks

    @contextmanager
    def open(self) -> Iterator[io.BufferedIOBase]:
        """The same content as `chunks`, to be read in pieces of any size."""
        if not self._is_utf8:
            yield io.BufferedReader(_ChunkReader(self.chunks()))
            return
        with self.source.open() as file:
            file.seek(_length_of_marks(file.read(_LONGEST_MARKS)))
            yield file

    def strings(self, task: str | None = None) -> Iterator[str]:
        return codecs.iterdecode(self.chunks(task), "utf-8")

    def whole(self) -> str:
        return "".join(self.strings())

    @property
    def _is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name == "utf-8"


def _length_of_marks(start: bytes) -> int:
    """A program that took the first mark for text has saved it behind a second."""
    rest = start.removeprefix(codecs.BOM_UTF8).removeprefix(codecs.BOM_UTF8)
    return len(start) - len(rest)


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def presume(source: Source, encoding: str | None = None) -> Text:
    """The encoding that the start of the file suggests. Reading it may raise UnicodeError."""
    return Text(source, _declared(source, encoding) or "utf-8")


def decode(source: Source, encoding: str | None = None) -> Text:
    """A byte order mark decides; else UTF-8 if all of the file fits; else Windows-1252."""
    declared = _declared(source, encoding)
    fault = _first_fault(source, declared or "utf-8")
    if fault is None:
        return Text(source, declared or "utf-8")
    if declared is None:
        _refuse_a_mixture(source, fault)
        fault = _first_fault(source, _WINDOWS)
    if fault is None:
        return Text(source, _WINDOWS)
    tried = declared or "UTF-8 or Windows-1252"
    raise InputError(f"the text is not {tried}; name its encoding with --encoding", fault)


def doubts_about_encoding(text: Text) -> list[str]:
    """Nearly any bytes are Windows-1252, so that they fit proves little."""
    if text.encoding != _WINDOWS:
        return []
    offset = 0
    for chunk in text.source.chunks():
        if not chunk.isascii() and (sign := foreign_sign(chunk)):
            position, likely = sign
            place = Place(text.source.name, _line_at(text.source, _WINDOWS, offset + position))
            cause = "the file is read as Windows-1252, but this looks like another encoding"
            return [place.describe(f"{cause}, such as {likely}; --encoding overrides")]
        offset += len(chunk)
    return []


def _declared(source: Source, encoding: str | None) -> str | None:
    head = source.head(4096)
    declared = _known(encoding) if encoding else _marked(head) or _unmarked_utf16(head)
    if declared is None and b"\0" in head:
        place = Place(source.name, _line_at(source, "utf-8", head.index(b"\0")))
        raise InputError("this is not text: it holds a NUL byte", place)
    return declared


def _known(encoding: str) -> str:
    try:
        "".encode(encoding)
        b"    ".decode(encoding, "ignore")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"unknown encoding '{encoding}'; try utf-8 or windows-1252") from error
    return encoding


def _marked(head: bytes) -> str | None:
    return next((name for mark, name in _MARKS if head.startswith(mark)), None)


def _unmarked_utf16(head: bytes) -> str | None:
    """Mostly Latin text in UTF-16 has a NUL in every other byte."""
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) * 4 < len(head) or min(even, odd) * 10 > max(even, odd):
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _first_fault(source: Source, encoding: str) -> Place | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    sound = 0
    try:
        for chunk in source.chunks(task="Reading"):
            text = decoder.decode(chunk)
            if encoding not in ("utf-8", _WINDOWS):
                text.encode()  # UTF-7 can spell half of a surrogate pair
            sound += len(chunk)
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        return Place(source.name, _line_at(source, encoding, sound + getattr(error, "start", 0)))
    return None


def _line_at(source: Source, encoding: str, offset: int) -> int:
    decoder = codecs.getincrementaldecoder(encoding)("ignore")
    line = 1
    for chunk in source.chunks():
        if offset <= 0:
            break
        text = decoder.decode(chunk[:offset])
        line += text.count("\n") or text.count("\r")
        offset -= len(chunk)
    return line


def _refuse_a_mixture(source: Source, fault: Place) -> None:
    """As Windows-1252, a damaged UTF-8 file would turn every accent into two wrong letters."""
    fitting = stray = 0
    for chunk in source.chunks():
        rest, sequences = _UTF8_SEQUENCE.subn(b"", chunk)
        fitting += sequences
        stray += len(rest.translate(None, _ASCII))
    # Real Windows-1252 forms a UTF-8 sequence now and then, as in `Ä“`.
    if fitting * 10 >= stray:
        cause = "the file is UTF-8 elsewhere, but not here; mend this line, or name one encoding"
        raise InputError(f"{cause} with --encoding", fault)
