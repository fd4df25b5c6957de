"""The files in the feeds' drop folders are published, and each is answered."""

import logging
import os
import time
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from sqlmodel import Session, col, select

from fcd.errors import BusyError, FcdError, InputError, OutputError
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd_manager.alerts.alerts import AlertKind, alert_refusal, raise_alert
from fcd_manager.connectors.drop_folders.arrivals import NOTE, Arrivals, FolderScan, Hold
from fcd_manager.connectors.drop_folders.folder import (
    ANSWERS,
    CHANGES,
    DONE,
    ID_PREFIX,
    REFUSED,
    TakenFile,
    beside,
    forget_old_headers,
    take,
    take_back_grown,
    taken_in,
    write_whole,
)
from fcd_manager.connectors.drop_folders.partial_files import (
    lacks_last_line_end,
    submit_unless_a_rest,
)
from fcd_manager.delivery.files import write_file
from fcd_manager.delivery.party_results import PartyResult
from fcd_manager.feeds.tables import Feed, MessageState, StoredMessage
from fcd_manager.results.stored_results import ResultSide
from fcd_manager.submissions.client_ids import sent_before
from fcd_manager.submissions.intake import Intake
from fcd_manager.submissions.submission import Submission
from fcd_runtime.callers import Caller
from fcd_runtime.storage.columns import now

_WORKBOOKS = ("xlsx", "xls", "ods")
_QUIET_TIMES_TO_A_SWEEP = 6
_CHANGED = "it was still written to after FCD had taken it, so only a part may have been sent"
_FEEDS_WITH_FOLDERS = (
    select(Feed).where(col(Feed.drop_folder).is_not(None)).filter_by(is_retired=False)
).order_by(Feed.name)

_log = logging.getLogger("fcd.manager")


def set_drop_folder(session: Session, feed: Feed, folder: Path | None) -> None:
    """Set the folder. Only the operator may, since the server will read whatever lies there."""
    if folder is None:
        feed.drop_folder = None
        return
    folder = folder.resolve()
    for other in session.exec(_FEEDS_WITH_FOLDERS):
        theirs = Path(other.drop_folder or "")
        if other.name != feed.name and (folder == theirs or theirs in folder.parents):
            raise FcdError(f"{theirs} is the drop folder of the feed '{other.name}'")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"{folder} cannot be made: {error.strerror}") from error
    feed.drop_folder = str(folder)


class DropFolders:
    """Each `look` takes the complete files of every folder, and sends or answers those taken."""

    def __init__(self, intake: Intake, drop_seconds: float) -> None:
        self._intake, self._quiet_seconds = intake, drop_seconds
        self._database, self._store = intake.database, intake.store
        self._arrivals: dict[Path, Arrivals] = {}
        self._alerted: dict[Path, dict[Path, tuple[Hold, str]]] = {}
        self._next_sweep: dict[Path, float] = {}

    def look(self) -> None:
        with self._database.read() as session:
            feeds = [feed for feed in session.exec(_FEEDS_WITH_FOLDERS) if feed.is_agreed]
        for feed in feeds:
            try:
                self._look_in(feed, Path(feed.drop_folder or ""))
            except OSError as error:  # the other feeds' folders may be well
                text = f"the drop folder cannot be used: {error.strerror}"
                self._alert(feed, f"{now():%Y-%m-%d}", text)

    def _look_in(self, feed: Feed, folder: Path) -> None:
        arrivals = self._arrivals.setdefault(folder, Arrivals(folder, self._quiet_seconds))
        scan = arrivals.scan(partial(self._is_cut, feed))
        for file, companions in scan.complete:
            take(folder, file, companions)
        self._report_holds(feed, folder, scan)
        if (moment := time.monotonic()) >= self._next_sweep.get(folder, 0):
            self._next_sweep[folder] = moment + _QUIET_TIMES_TO_A_SWEEP * self._quiet_seconds
            take_back_grown(folder)
            forget_old_headers(folder)
        for taken in taken_in(folder):
            try:
                self._send_or_answer(feed, taken)
            except (BusyError, OutputError):
                return  # it stays taken, and no later file overtakes it
            except FcdError as refusal:
                self._refuse(feed, taken, refusal)
            except OSError:
                if taken.folder.exists():  # else another manager has answered it
                    raise

    def _is_cut(self, feed: Feed, file: Path) -> bool:
        with suppress(FcdError):
            return lacks_last_line_end(self._source_of(file), ReadOptions(**feed.reader))
        return False

    def _report_holds(self, feed: Feed, folder: Path, scan: FolderScan) -> None:
        """Write a note for each held file, and alert once a day. Its name may hold a key."""
        today = f"{now():%Y-%m-%d}"
        held = {file: (hold, today) for file, hold in scan.held.items()}
        for file, (hold, _) in held.items() - self._alerted.get(folder, {}).items():
            about = f"{today} {hold.name} {zlib.crc32(os.fsencode(file.name)):08x}"
            text = f"a file is held in the drop folder, beside a note *{NOTE}: {hold.cause}"
            self._alert(feed, about, text)
            with suppress(IsADirectoryError, PermissionError):  # the sender's own is in the way
                write_whole(folder, beside(file, NOTE), partial(_write_line, hold.cause))
        self._alerted[folder] = held
        for note in set(scan.notes) - {beside(file, NOTE) for file in scan.waiting}:
            with suppress(OSError):
                note.unlink()

    def _send_or_answer(self, feed: Feed, taken: TakenFile) -> None:
        sender, client_id = Caller(feed.source, feed.source_organization), ID_PREFIX + taken.id
        with self._database.read() as session:
            message = sent_before(session, sender, [client_id]).get(client_id)
        if taken.has_changed:
            raise InputError(_CHANGED)
        if message is None:
            source = self._source_of(taken.file)
            location = str(Path(feed.drop_folder or "") / source.name)
            submission = Submission(
                source, feed.destination, client_id, feed.name, location=location
            )
            options = ReadOptions(**feed.reader)
            receipt = submit_unless_a_rest(self._intake, sender, submission, taken, options)
            if receipt.records is None:
                taken.hand_back(DONE)  # it has declined a request
        elif message.state == MessageState.FAILED:
            raise FcdError(f"the message failed: {message.error}")
        elif message.state == MessageState.DONE:
            self._answer(feed, taken, message)

    def _source_of(self, file: Path) -> Source:
        if file.is_symlink() or not file.is_file():
            raise InputError("only a plain file is taken, and no link or pipe")
        source = Source(file.name.encode(errors="replace").decode(), file)
        self._store.limits.enforce("message_bytes", source.size, source.place)
        return source

    def _answer(self, feed: Feed, taken: TakenFile, message: StoredMessage) -> None:
        result = PartyResult(self._database, self._store, message, ResultSide.SENDER)
        is_workbook = message.intake["reading"].get("format") in _WORKBOOKS
        names = [n for n in ANSWERS if n != CHANGES or result.party_layout.wording.outline.cleans]
        for name in (*names, *(["quarantined.xlsx"] if is_workbook else [])):
            taken.write_beside(name, partial(write_file, result, name))
        taken.hand_back(DONE)
        _log.info("answered in a drop folder", extra={"feed": feed.name, "message_id": message.id})

    def _refuse(self, feed: Feed, taken: TakenFile, cause: FcdError) -> None:
        sender = Caller(feed.source, feed.source_organization)
        with suppress(FileNotFoundError):
            taken.write_beside("error.txt", partial(_write_line, str(cause)))
            alert_refusal(self._database, sender, cause, to=feed.destination, feed=feed.name)
            taken.hand_back(REFUSED)

    def _alert(self, feed: Feed, about: str, text: str) -> None:
        with self._database.write(durable=False) as session:
            raise_alert(session, feed, AlertKind.DROP_FOLDER, about, text)


def _write_line(text: str, file: IO[bytes]) -> None:
    file.write(f"{text}\n".encode(errors="replace"))
