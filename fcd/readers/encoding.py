"""A file's content is decoded to UTF-8. No encoding is guessed, and no byte is replaced."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from fcd.errors import EncodingError, InputError, Place
from fcd.readers.source import Source

# UTF-32's mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_LONGEST_MARKS = 2 * len(codecs.BOM_UTF8)
# A NUL in a cell is text. NULs all over the first line, or among other control codes, are not.
_NO_TEXT = re.compile(
    r"\A.?\n?\0|\A[^\n\0]*\0+[^\n\0]\0|\A(?=(?s:.*)\0)(?s:.*)[\x02-\x08\x10-\x19]"
)
_SAVE_IT = "save it as UTF-8"
_NAME_UTF_16 = f"if it is UTF-16, add --encoding utf-16-le or {_SAVE_IT}"
_NAME_IT = f"name its encoding, as in --encoding windows-1252, or {_SAVE_IT}"


@dataclass(frozen=True)
class Text:
    """A text is a source that is read in its encoding."""

    source: Source
    encoding: str

    def chunks(self, task: str | None = None, size: int | None = None) -> Iterator[bytes]:
        """Give the content as UTF-8 without a byte order mark. A character may span two chunks."""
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
        """Open the same content as `chunks`, to be read in pieces of any size."""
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
    """Count the bytes of the marks. There are two if a program took the first for text."""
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


def presume(source: Source, named: str | None = None, advice: str = _NAME_UTF_16) -> Text:
    """Take the encoding of the file's mark, else the one named, else UTF-8.

    The text is not proved to fit, so reading it may raise UnicodeError.
    """
    head, encoding = source.head(4096), known_encoding(named or "utf-8")
    encoding = next((name for mark, name in _MARKS if head.startswith(mark)), encoding)
    if b"\0" in head and _NO_TEXT.match(head.decode(encoding, "ignore")):
        place = Place(source.name, 1)
        raise EncodingError(f"this is not text in {encoding}: it holds NUL bytes; {advice}", place)
    # A code page fits nearly any bytes, so a sender's move to UTF-8 would pass garbled.
    if not codecs.lookup(encoding).name.startswith("utf-") and is_utf8_beyond_ascii(source):
        cause = f"the text is UTF-8, not {encoding}; read it with --encoding utf-8"
        raise EncodingError(cause, source.place)
    return Text(source, encoding)


def decode(source: Source, encoding: str | None = None) -> Text:
    """Do as `presume`, but refuse a file that does not fit its encoding throughout."""
    return _verified(presume(source, encoding), _NAME_IT)


def decode_unicode(source: Source) -> Text:
    """Do as `decode`, for a file whose encoding no option can name."""
    return _verified(presume(source, None, _SAVE_IT), _SAVE_IT)


def is_utf8_beyond_ascii(source: Source) -> bool:
    try:
        kinds = {text.isascii() for text in codecs.iterdecode(source.chunks(), "utf-8")}
    except UnicodeError:
        return False
    return False in kinds


def known_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)
        b"    ".decode(encoding, "ignore")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"unknown encoding '{encoding}'; try utf-8 or windows-1252") from error
    return encoding


def _verified(text: Text, advice: str) -> Text:
    decoder, sound = codecs.getincrementaldecoder(text.encoding)(), 0
    try:
        for chunk in text.source.chunks(task="Reading"):
            decoded = decoder.decode(chunk)
            if text.encoding != "utf-8":
                decoded.encode()  # UTF-7 can spell half of a surrogate pair
            sound += len(chunk)
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        place = Place(text.source.name, _line_at(text, sound + getattr(error, "start", 0)))
        name = "UTF-8" if text.encoding == "utf-8" else text.encoding
        raise EncodingError(f"the text is not {name}; {advice}", place) from None
    return text


def _line_at(text: Text, offset: int) -> int:
    decoder, line = codecs.getincrementaldecoder(text.encoding)("ignore"), 1
    for chunk in text.source.chunks():
        if offset <= 0:
            break
        with suppress(UnicodeError):  # UTF-16 without its mark fails whatever the handler is
            decoded = decoder.decode(chunk[:offset])
            line += decoded.count("\n") or decoded.count("\r")
        offset -= len(chunk)
    return line
