"""Tells the rest of a file from a new one.

A writer that appends by name makes a new file once FCD has taken the old, and its first record
would be read as the header.
"""

import hashlib
import json
import os
import zlib
from pathlib import Path

from fcd.errors import InputError
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd_manager.drop_folders.contents import DELIMITED, format_of, header_of
from fcd_manager.drop_folders.folder import HEADERS, Taken, own_shelf, write_whole

_IS_A_REST = (
    "its first line is not like the header of the last file of this name, so it may be the rest of "
    "that file, appended after FCD had taken it. Nothing of it was sent. Send the whole file; or, "
    "if the header has really changed, copy this one in again"
)


class Header:
    """It is the header of a taken file. Only hashes of its terms are stored."""

    def __init__(self, taken: Taken, source: Source, options: ReadOptions) -> None:
        self._taken, self._format = taken, format_of(source, options)
        terms = header_of(source, options) if self._format == DELIMITED else []
        folded = {term.strip().casefold().encode() for term in terms if term.strip()}
        self._terms = sorted(map(zlib.crc32, folded))
        name = hashlib.sha256(os.fsencode(taken.file.name)).hexdigest()
        self._path: Path = own_shelf(taken.drop_folder, HEADERS) / name

    def refuse_if_a_rest(self) -> None:
        if self._format not in (None, DELIMITED):
            self.remember()  # also if it is refused as cut: its rest would pass for delimited text
            return
        try:
            last = json.loads(self._path.read_bytes())
        except (FileNotFoundError, ValueError):
            return
        shared = len(set(last["terms"]).intersection(self._terms))
        if not self._terms or (shared and 2 * shared >= min(len(last["terms"]), len(self._terms))):
            return
        if last.get("refused") == self._terms and last["by"] != self._taken.id:
            return
        self._store(last | {"refused": self._terms, "by": self._taken.id})
        raise InputError(_IS_A_REST)

    def remember(self) -> None:
        if self._terms or self._format != DELIMITED:
            self._store({"terms": self._terms})

    def _store(self, facts: dict[str, object]) -> None:
        content = json.dumps(facts).encode()
        write_whole(self._taken.drop_folder, self._path, lambda file: file.write(content))
