"""Text may be only the start or the rest of a file. Other formats fail to read when cut.

A writer that appends by name makes a new file once FCD has taken the old, and its first record
would be read as the header. Lines without a header would pass for a whole snapshot.
"""

import codecs
import hashlib
import io
import json
import os
import zlib
from contextlib import suppress

import polars as pl

from fcd.errors import FcdError, InputError
from fcd.readers import detect_format
from fcd.readers.delimited import sample_of
from fcd.readers.delimited.layout import find_layout
from fcd.readers.encoding import presume
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.scoring.scorer import Batches
from fcd.scoring.weights import Weights
from fcd_manager.connectors.drop_folders.folder import (
    HEADERS,
    TakenFile,
    private_folder,
    write_whole,
)
from fcd_manager.publish import prepare, submit
from fcd_manager.publish.message_kinds import snapshot_or_delta
from fcd_manager.results.identity import digests, is_keyed, keys_in
from fcd_manager.submissions.intake import Intake
from fcd_manager.submissions.submission import ReceiptView, Submission
from fcd_runtime.callers import Caller
from fcd_runtime.storage.columns import now

DELIMITED = "csv"

_TAIL_BYTES = 16


def format_of(source: Source, options: ReadOptions) -> str | None:
    with suppress(FcdError):
        return options.format or detect_format(source, options)
    return None


def lacks_last_line_end(source: Source, options: ReadOptions) -> bool:
    """Tell whether delimited text ends within a line. What cannot be read is refused later."""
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
    """Give the names in the header, or none if it cannot be found."""
    with suppress(FcdError, UnicodeError):
        sample = sample_of(presume(source, options.encoding))
        return find_layout(sample, options, source.place).names
    return []


_REST = (
    "{0}, so it may be the rest of that file, appended after FCD had taken it. Nothing of it was "
    "sent. Send the whole file; or, if {1} really changed, copy this one in again"
)
_OTHER_HEADER = _REST.format(
    "its first line is not like the header of the last file of this name", "the header has"
)
_OTHER_KEYS = _REST.format(
    "it shares no key with the last snapshot of this name", "all records have"
)
_KEYS_KEPT = 100
_NO_KEYS = pl.Series(dtype=pl.Int64)


class _LastFile:
    """The last file of a name is remembered by the hashes of its terms, or of some of its keys."""

    def __init__(self, taken: TakenFile, suffix: str = "") -> None:
        name = hashlib.sha256(os.fsencode(taken.file.name)).hexdigest() + suffix
        self._taken, self._path = taken, private_folder(taken.drop_folder, HEADERS) / name
        try:
            self._facts = json.loads(self._path.read_bytes())
        except (FileNotFoundError, ValueError):
            self._facts = {}
        self.hashes: list[int] | None = self._facts.get("terms")

    def refuse_once(self, hashes: list[int], cause: str) -> None:
        if self._facts.get("refused") != hashes or self._facts["by"] == self._taken.id:
            self._store(self._facts | {"refused": hashes, "by": self._taken.id})
            raise InputError(cause)

    def replace(self, hashes: list[int]) -> None:
        self._store({"terms": hashes})

    def _store(self, facts: dict[str, object]) -> None:
        content = json.dumps(facts).encode()
        write_whole(self._taken.drop_folder, self._path, lambda file: file.write(content))


def submit_unless_a_rest(
    intake: Intake, sender: Caller, submission: Submission, taken: TakenFile, options: ReadOptions
) -> ReceiptView:
    source, last = submission.source, _LastFile(taken)
    kind = format_of(source, options)
    names = header_of(source, options) if kind == DELIMITED else []
    terms = sorted({zlib.crc32(n.strip().casefold().encode()) for n in names if n.strip()})
    if kind not in (None, DELIMITED):
        last.replace([])  # also if it is refused as cut: its rest would pass for delimited text
    elif terms and last.hashes is not None:
        shared = len(set(last.hashes).intersection(terms))
        if not shared or 2 * shared < min(len(last.hashes), len(terms)):
            last.refuse_once(terms, _OTHER_HEADER)

    is_lines = options.columns or (kind == "json" and not source.head(64).lstrip().startswith(b"["))
    keys = _keys_of_snapshot(intake, sender, submission) if is_lines else _NO_KEYS
    last_keys, sample = _LastFile(taken, ".keys"), keys.bottom_k(_KEYS_KEPT).sort().to_list()
    if sample and last_keys.hashes and not keys.is_in(last_keys.hashes).any():
        last_keys.refuse_once(sample, _OTHER_KEYS)

    receipt = submit.submit(intake, sender, submission)
    if terms:
        last.replace(terms)
    if sample:
        last_keys.replace(sample)
    return receipt


def _keys_of_snapshot(intake: Intake, sender: Caller, submission: Submission) -> pl.Series:
    """Give their hashes. The rest of a delta does no harm as a message of its own."""
    with intake.database.read() as session:
        if not prepare.route_of(session, sender, submission)[0].feed.is_snapshot:
            return _NO_KEYS
    parsed = submit.read_records(intake.logs, sender, submission)
    with intake.database.read() as session:
        routed = prepare.plan_for(intake.logs, session, sender, parsed)
    program = routed.bound.program
    is_snapshot, _ = snapshot_or_delta(routed.route.feed, submission, parsed.table, None)
    if not (is_snapshot and is_keyed(program.plan)):
        return _NO_KEYS
    batches = Batches(program, Weights(program, parsed.table).table, now()).plain()
    return pl.concat(
        [_NO_KEYS, *(digests(keys_in(program, each).drop_nulls()) for each in batches)]
    )
