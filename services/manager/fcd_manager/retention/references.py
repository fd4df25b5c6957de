"""References tell which blobs the database uses. Those that it does not use are removed."""

import re
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import product

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, func, or_, select

from fcd.errors import DamagedError
from fcd.tables.table import Shape
from fcd_manager.access.tables import Installation
from fcd_manager.feeds import log
from fcd_manager.feeds.tables import IS_UNFINISHED, Feed, MessageState, StoredMessage
from fcd_manager.history.storage import value_blocks
from fcd_manager.history.tables import FeedHistory, ValueBlock
from fcd_manager.results.changes import TableChanges
from fcd_manager.results.stored_results import ResultLayout, ResultSide, StoredResult, layout_file
from fcd_runtime.bus.envelope import Envelope, folder_of
from fcd_runtime.storage.blobs import BlobRef, Blobs
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.plans import plan_file

SHARED_FOLDERS = ("plans", "layouts")
"""Many messages, of any feed, may refer to one of their blobs."""

_OWNERS = "owners"
_SECONDS_OF_GRACE = 6 * 3600
"""A blob is written before the row that refers to it."""
_HAS_A_BLOB = '%"blob":%'
_PLAN = re.compile(r'"plan":"([0-9a-f]{64})"')
_LAYOUT_OF_RESULT = func.substr(StoredMessage.result, len('{"layout":"') + 1, 64)


def referenced_blobs(session: Session) -> Iterator[tuple[str, BlobRef]]:
    """Give each file of records, with its feed."""
    texts = select(StoredMessage.feed, StoredMessage.envelope, StoredMessage.result)
    in_envelope, in_result = (
        col(text).like(_HAS_A_BLOB) for text in (StoredMessage.envelope, StoredMessage.result)
    )
    texts = texts.filter_by(is_expired=False).where(or_(in_envelope, in_result))
    for feed, sent, judged in session.exec(texts.execution_options(yield_per=100)):
        yield from product([feed], _blobs_of(sent, judged))
    changes = select(StoredMessage.feed, StoredMessage.changes)
    for feed, text in session.exec(changes.where(col(StoredMessage.changes).like(_HAS_A_BLOB))):
        yield from product([feed], TableChanges.from_json(text).blobs())
    contents = select(ValueBlock.feed, ValueBlock.content).where(
        col(ValueBlock.content).like(_HAS_A_BLOB)
    )
    for feed, content in session.exec(contents):
        yield from product([feed], value_blocks.BlockContent.from_json(content).blobs())


def referenced_layouts(session: Session) -> set[tuple[str, BlobRef]]:
    used = select(StoredMessage.feed, _LAYOUT_OF_RESULT).distinct()
    return {(feed, layout_file(digest)) for feed, digest in session.exec(used) if digest}


def referenced_plans(session: Session) -> set[tuple[str, BlobRef]]:
    used = set(session.exec(select(ValueBlock.feed, ValueBlock.plan).distinct()))
    for own in session.exec(select(FeedHistory)):
        used.update(product([own.feed], filter(None, (own.keyed_by, own.misspelt_by))))
    sent = select(StoredMessage.feed, StoredMessage.envelope).execution_options(yield_per=100)
    used.update((feed, plan) for feed, text in session.exec(sent) for plan in _PLAN.findall(text))
    return {(feed, plan_file(digest)) for feed, digest in used}


def shared_files(blobs: Blobs, folder: str) -> Iterator[BlobRef]:
    for key, _ in blobs.files_in(folder):
        if not (name := key.rpartition("/")[2]).startswith("."):
            yield BlobRef(key, name.partition(".")[0])


def remove_unused_layouts(
    database: Database, blobs: Blobs, is_meant: Callable[[ResultLayout], bool] | None = None
) -> int:
    """Remove those that no result has, or just some of them, and return how many."""
    if is_meant is None and not _is_sole_owner(database, blobs):
        return 0
    files = set(shared_files(blobs, "layouts"))
    with database.snapshot() as session:
        files -= {file for _, file in referenced_layouts(session)}
        heads = {feed: log.tip_of(session, feed).head for feed in session.exec(select(Feed.name))}
        coming = plans_and_shapes(session, IS_UNFINISHED) if files else set()
    unused = {file: _readable_layout(blobs, file) for file in files}
    unused = {file: own for file, own in unused.items() if not (own and is_meant) or is_meant(own)}
    if not unused:
        return 0
    with database.write(durable=False) as session:
        # No message is accepted meanwhile, which could find its layout stored and then lose it.
        for feed in sorted(session.exec(select(Feed.name))):
            log.hold(session, feed)
            is_later = col(StoredMessage.sequence) > heads.get(feed, 0)
            coming |= plans_and_shapes(session, is_later & (col(StoredMessage.feed) == feed))
        due = [file for file, own in unused.items() if not (own and _fits_any(own, coming))]
        blobs.discard(due)
    return len(due)


def plans_and_shapes(session: Session, chosen: ColumnElement[bool]) -> set[tuple[str, Shape]]:
    texts = select(StoredMessage.envelope).where(chosen).execution_options(yield_per=100)
    return {(each.plan, each.shape) for each in map(Envelope.from_json, session.exec(texts))}


def _fits_any(layout: ResultLayout, forms: Collection[tuple[str, Shape]]) -> bool:
    names = {column.name for column in layout.sides[ResultSide.SENDER].columns}
    shapes = (shape for plan, shape in forms if plan == layout.plan)
    return any(names.issuperset(column.name for column in shape.columns) for shape in shapes)


def _readable_layout(blobs: Blobs, file: BlobRef) -> ResultLayout | None:
    with suppress(DamagedError):
        return ResultLayout.load(blobs, file.sha256)
    return None


def strays_of(blobs: Blobs, message: StoredMessage) -> list[BlobRef]:
    """Find the files in an ended message's folder that it does not refer to."""
    needed = {reference.key for reference in _blobs_of(message.envelope, message.result)}
    needed |= {reference.key for reference in TableChanges.from_json(message.changes).blobs()}
    files = blobs.files_in(folder_of(message.id))
    return [BlobRef(key, "") for key, _ in files if key not in needed]


def sweep(database: Database, blobs: Blobs) -> int:
    """Remove the files that a crash has left without a row, and return how many they were."""
    if not _is_sole_owner(database, blobs):
        return 0
    old = [
        key
        for folder in ("messages", value_blocks.FOLDER)
        for key, written_at in blobs.files_in(folder)
        if written_at < time.time() - _SECONDS_OF_GRACE
    ]
    if not old:
        return 0
    with database.snapshot() as session:
        needed = {reference.key for _, reference in referenced_blobs(session)}
        accepted = select(StoredMessage.id).filter_by(state=MessageState.ACCEPTED.value)
        under_way = set(session.exec(accepted))
    orphans = [key for key in old if key not in needed and key.split("/")[1] not in under_way]
    blobs.discard(BlobRef(key, "") for key in orphans)
    return len(orphans)


def _is_sole_owner(database: Database, blobs: Blobs) -> bool:
    """Tell whether only this database has marked the store. Else all blobs may seem orphans."""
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
