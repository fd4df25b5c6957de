"""An erased record leaves the drop folder. The sender's files are never edited, so each goes whole.

A refused file stays and is named, since it may be the only copy of its other records.
"""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl
from sqlmodel import Session, col, select

from fcd.errors import FcdError, OutputError
from fcd.limits import Limits
from fcd.readers import detect_format, read_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import CHUNK_BYTES, Source
from fcd_manager.connectors.drop_folders.folder import (
    ANSWERS,
    ID_PREFIX,
    REFUSED,
    folders_of,
    handed_back,
)
from fcd_manager.feeds.tables import StoredMessage
from fcd_manager.results.identity import texts_of
from fcd_manager.retention.traces import Traces

_TEXT_FORMATS = ("csv", "json", "xml")


def remove_dropped_files(session: Session, traces: Traces) -> tuple[int, set[str]]:
    """Remove the files of the messages that hold the record, and all that name it.

    Give their count, and the folders of the refused ones.
    """
    feed, mentions = traces.feed, traces.mentions
    if not feed.drop_folder:
        return 0, set()
    drop, options = Path(feed.drop_folder), ReadOptions(**feed.reader)
    ids = select(StoredMessage.id, StoredMessage.client_id).filter_by(feed=feed.name)
    kept = ids.filter_by(is_expired=False).where(col(StoredMessage.client_id).startswith(ID_PREFIX))
    theirs, others = set[Path](), set[Path]()
    for message, client_id in session.exec(kept):
        (theirs if traces.numbers.get(message) else others).update(folders_of(drop, client_id))

    def is_due(file: Path) -> bool:
        if file.parent in theirs or mentions.are_in(file.name):
            return True
        if file.parent in others and not file.name.endswith(ANSWERS):
            return False  # its records have been searched
        with suppress(FcdError, OSError, UnicodeError):
            return mentions.are_among(_texts_in(file, options, traces.store.limits))
        return False

    count, refused = 0, set()
    try:
        for file in filter(is_due, handed_back(drop, theirs)):
            if file.parent.parent.name == REFUSED:
                refused.add(str(file.parent.relative_to(drop)))
                continue
            file.unlink(missing_ok=True)
            count += 1
            with suppress(OSError):
                file.parent.rmdir()
    except OSError as error:
        cause = f"the drop folder {drop} cannot be erased from: {error.strerror}"
        raise OutputError(cause) from error
    return count, refused


def _texts_in(file: Path, options: ReadOptions, limits: Limits) -> Iterator[pl.Series]:
    """Read a file's texts. A text file is not parsed, as it may have been refused as unreadable."""
    if file.is_symlink() or not file.is_file():
        return
    source = Source(file.name, file).unpacked(limits)
    if detect_format(source, ReadOptions()) in _TEXT_FORMATS:
        with source.open() as content:
            text = io.TextIOWrapper(content, options.encoding or "utf-8", errors="replace")  # type: ignore[type-var]
            while lines := text.read(CHUNK_BYTES) + text.readline(CHUNK_BYTES):
                yield pl.Series([lines.replace("\0", "")])  # as UTF-16 has them
        return
    table = read_table(source, options)
    yield pl.Series([column.name for column in table.shape.columns], dtype=pl.String)
    for batch in table.batches():
        yield from batch.select(**texts_of(table.shape))
