"""Which blobs the database refers to; and a sweep for those that a crash has left without."""

import time
from collections.abc import Iterator

from sqlmodel import Session, col, or_, select

from fcd.bus.envelope import Envelope, folder_of
from fcd.storage.blobs import BlobRef, Blobs
from fcd.storage.database import Database
from fcd_manager.history import sheets
from fcd_manager.history.tables import Sheet
from fcd_manager.results.changes import Changes
from fcd_manager.results.stored_results import StoredResult
from fcd_manager.tables import Installation, MessageState, StoredMessage

SHARED_FOLDERS = ("plans", "layouts")
"""Their blobs hold no records, and are kept for good."""

_OWNERS = "owners"
_SECONDS_OF_GRACE = 6 * 3600
"""A blob is written before the row that refers to it."""
_HAS_A_BLOB = '%"blob":%'


def referenced_blobs(session: Session) -> Iterator[BlobRef]:
    texts = select(StoredMessage.envelope, StoredMessage.result).filter_by(is_expired=False)
    in_envelope, in_result = (
        col(text).like(_HAS_A_BLOB) for text in (StoredMessage.envelope, StoredMessage.result)
    )
    for sent, judged in session.exec(
        texts.where(or_(in_envelope, in_result)).execution_options(yield_per=100)
    ):
        yield from _blobs_of(sent, judged)
    changes = select(StoredMessage.changes).where(col(StoredMessage.changes).like(_HAS_A_BLOB))
    for text in session.exec(changes):
        yield from Changes.from_json(text).blobs()
    for content in session.exec(select(Sheet.content).where(col(Sheet.content).like(_HAS_A_BLOB))):
        yield from sheets.Content.from_json(content).blobs()


def strays_of(blobs: Blobs, message: StoredMessage) -> list[BlobRef]:
    """The files in an ended message's folder that it does not refer to."""
    needed = {reference.key for reference in _blobs_of(message.envelope, message.result)}
    needed |= {reference.key for reference in Changes.from_json(message.changes).blobs()}
    files = blobs.files_in(folder_of(message.id))
    return [BlobRef(key, "") for key, _ in files if key not in needed]


def sweep(database: Database, blobs: Blobs) -> int:
    """Returns how many files it has removed."""
    if not _is_sole_owner(database, blobs):
        return 0
    old = [
        key
        for folder in ("messages", sheets.FOLDER)
        for key, written_at in blobs.files_in(folder)
        if written_at < time.time() - _SECONDS_OF_GRACE
    ]
    if not old:
        return 0
    with database.snapshot() as session:
        needed = {reference.key for reference in referenced_blobs(session)}
        under_way = set(
            session.exec(select(StoredMessage.id).filter_by(state=MessageState.ACCEPTED.value))
        )
    orphans = [key for key in old if key not in needed and key.split("/")[1] not in under_way]
    blobs.discard(BlobRef(key, "") for key in orphans)
    return len(orphans)


def _is_sole_owner(database: Database, blobs: Blobs) -> bool:
    """Each database leaves its mark in the store. With a wrong one, all blobs would be orphans."""
    with database.read() as session:
        own = session.exec(select(Installation.id)).one()
    mark = blobs.put(_OWNERS, own.encode(), ".owner")
    return [key for key, _ in blobs.files_in(_OWNERS)] == [mark.key]


def _blobs_of(envelope_text: str, result_text: str | None) -> Iterator[BlobRef]:
    envelope = Envelope.from_json(envelope_text)
    payloads = [envelope.records, *(message.rulings for message in envelope.messages)]
    if result_text:
        result = StoredResult.from_json(result_text)
        payloads += [result.records, *result.findings.values()]
    return (part.blob for payload in payloads for part in payload if part.blob)
