"""Which blobs the database refers to; and a sweep for those that a crash has left without."""

import time
from collections.abc import Iterator

from sqlmodel import Session, col, or_, select

from fcd.bus.envelope import Envelope
from fcd.storage.blobs import BlobRef, Blobs
from fcd.storage.database import Database
from fcd_manager.history import sheets
from fcd_manager.history.tables import Sheet
from fcd_manager.stored_results import StoredResult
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
        envelope = Envelope.from_json(sent)
        payloads = [envelope.records, *(message.rulings for message in envelope.messages)]
        if judged:
            result = StoredResult.from_json(judged)
            payloads += [result.records, *result.findings.values()]
        yield from (part.blob for payload in payloads for part in payload if part.blob)
    for content in session.exec(select(Sheet.content).where(col(Sheet.content).like(_HAS_A_BLOB))):
        yield from sheets.Content.from_json(content).blobs()


def sweep(database: Database, blobs: Blobs) -> int:
    """Returns how many files it has removed."""
    if not is_sole_owner(database, blobs):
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


def is_sole_owner(database: Database, blobs: Blobs) -> bool:
    """Each database leaves its mark in the store. With a wrong one, all blobs would be orphans."""
    with database.read() as session:
        own = session.exec(select(Installation.id)).one()
    mark = blobs.put(_OWNERS, own.encode(), ".owner")
    return [key for key, _ in blobs.files_in(_OWNERS)] == [mark.key]
