"""Signs that delimited text is only a part of a file. Other formats fail to read when cut."""

import codecs
import io
from contextlib import suppress

from fcd.errors import FcdError
from fcd.readers import detect_format
from fcd.readers.delimited import sample_of
from fcd.readers.delimited.layout import find_layout
from fcd.readers.encoding import presume
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source

DELIMITED = "csv"

_TAIL_BYTES = 16


def format_of(source: Source, options: ReadOptions) -> str | None:
    with suppress(FcdError):
        return options.format or detect_format(source, options)
    return None


def lacks_last_line_end(source: Source, options: ReadOptions) -> bool:
    """What cannot be read does not count: it is refused, with its cause."""
    if format_of(source, options) != DELIMITED:
        return False
    try:
        text = presume(source, options.encoding)
        if source.is_compressed or codecs.lookup(text.encoding).name != "utf-8":
            tail = b""
            for chunk in text.chunks():
                tail = (tail + chunk)[-_TAIL_BYTES:]
        else:
            with source.open() as file:
                file.seek(-min(_TAIL_BYTES, source.size), io.SEEK_END)
                tail = file.read()
    except (FcdError, UnicodeError):
        return False
    return not tail.endswith((b"\n", b"\r", b"\x1a"))


def header_of(source: Source, options: ReadOptions) -> list[str]:
    """It is empty if the file has none that can be found."""
    with suppress(FcdError, UnicodeError):
        sample = sample_of(presume(source, options.encoding))
        return find_layout(sample, options, source.place).names
    return []
