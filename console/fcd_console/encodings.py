"""For a file that is not Unicode, a steward is shown what each usual encoding makes of it."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from fcd.errors import EncodingError
from fcd.readers.encoding import decode
from fcd.readers.source import Source

ENCODINGS = {
    "windows-1252": "Western European",
    "windows-1250": "Central European",
    "windows-1254": "Turkish",
    "windows-1257": "Baltic",
    "windows-1251": "Cyrillic",
    "windows-1253": "Greek",
    "windows-1255": "Hebrew",
    "windows-1256": "Arabic",
    "cp874": "Thai",
    "cp932": "Japanese",
    "gb18030": "Chinese, simplified",
    "cp950": "Chinese, traditional",
    "cp949": "Korean",
    "iso-8859-2": "Central European (ISO)",
    "mac-roman": "Western European (Mac)",
    "cp850": "Western European (DOS)",
    "utf-16-le": "UTF-16",
    "utf-16-be": "UTF-16, big-endian",
}

_MOST_SAMPLES, _LONGEST_SAMPLE, _MOST_LETTERS = 5, 40, 30
_ASCII = bytes(range(128))
# In none of these encodings is a byte below 0x30 part of a longer character.
_END_OF_CELL = re.compile(rb'[\r\n\t,;"<>]')


class EncodingChoice(NamedTuple):
    encoding: str
    title: str
    samples: list[str]


def encodings_for(sources: Collection[Source], *, is_sensitive: bool) -> Iterator[EncodingChoice]:
    """Give the encodings that fit all the files. Of sensitive files only letters are shown."""
    # Nearly any bytes fit UTF-16, but a table in it has NULs.
    may_be_wide = any(b"\0" in source.head(4096) for source in sources)
    cells = [cell for source in sources for cell in _telling_cells(source)]
    for encoding, title in ENCODINGS.items():
        is_wide = encoding.startswith("utf-16")
        if is_wide and not may_be_wide:
            continue
        with suppress(EncodingError):
            texts = [decode(source, encoding) for source in sources]
            if is_wide:
                samples = [next(text.strings(), "").partition("\n")[0].strip() for text in texts]
            else:
                parts = (
                    part for cell in cells for part in cell.decode(encoding, "ignore").split("|")
                )
                samples = [part.strip() for part in parts if not part.isascii()]
            yield EncodingChoice(
                encoding, title, _letters_of(samples) if is_sensitive else _cut(samples)
            )


def _telling_cells(source: Source) -> list[bytes]:
    """Find cells with bytes that no earlier one has, since encodings may differ in one letter."""
    cells: list[bytes] = []
    seen = _ASCII
    for chunk in source.chunks():
        while len(cells) < _MOST_SAMPLES and (new := chunk.translate(None, seen)):
            at = chunk.index(new[0])
            before = _END_OF_CELL.split(chunk[max(at - 1000, 0) : at])[-1]
            cells.append(before + _END_OF_CELL.split(chunk[at : at + 1000])[0])
            seen += cells[-1]
    return cells


def _cut(samples: list[str]) -> list[str]:
    """Keep the part of each around its first letter that is not ASCII."""
    starts = (next((at for at, c in enumerate(each) if not c.isascii()), 0) for each in samples)
    pairs = zip(samples, starts, strict=True)
    return [each[max(at - _LONGEST_SAMPLE // 2, 0) :][:_LONGEST_SAMPLE] for each, at in pairs]


def _letters_of(samples: list[str]) -> list[str]:
    letters = sorted({letter for sample in samples for letter in sample if not letter.isascii()})
    return [" ".join(letters[:_MOST_LETTERS])]
