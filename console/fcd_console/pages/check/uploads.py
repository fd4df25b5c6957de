"""Files that stewards are checking. They stay in this process for a while, and are not stored."""

import re
import secrets
import tempfile
import threading
import unicodedata
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path, PurePath
from typing import NamedTuple

from fcd.errors import NotFoundError
from fcd.readers.source import Source
from fcd.report.model import Report
from fcd_manager.publish.preview import FeedPreview
from fcd_runtime.callers import Caller
from fcd_runtime.reader_settings import ReaderSettings

_KEPT_SECONDS = 3600
_REPORTS_FOR_A_PERSON, _REFUSED_FOR_A_PERSON = 5, 2
_LONGEST_NAME = 64


@dataclass(frozen=True)
class CheckOptions:
    rules: str = ""
    """`feed:NAME`, `set:NAME`, or empty for `text`."""
    text: str | None = None
    """Rules for this file alone. Without any, FCD suggests some."""
    vocabulary: str | None = None
    reader: ReaderSettings = field(default_factory=ReaderSettings)


@dataclass(frozen=True)
class CheckResult:
    choices: CheckOptions
    records: FeedPreview
    report: Report
    writing: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def _temporary(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="fcd-")

    @property
    def folder(self) -> Path:
        """For its workbooks. It goes when this does."""
        return Path(self._temporary.name) / "result"


class Publication(NamedTuple):
    feed: str
    at: datetime


@dataclass
class UploadedFile:
    owner: str
    source: Source
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    checked: CheckResult | None = None
    suggestions: set[str] = field(default_factory=set)
    """These are the rules that FCD has suggested for it, and so no steward's work."""
    published: dict[str, Publication] = field(default_factory=dict)
    """They go by their messages' ids."""

    @property
    def name_for_rules(self) -> str:
        letters = unicodedata.normalize("NFKD", PurePath(self.source.name).stem)
        words = re.findall("[a-z0-9]+", letters.encode("ascii", "ignore").decode().lower())
        return "-".join(words)[:_LONGEST_NAME]


class UploadedFiles:
    def __init__(self) -> None:
        self._uploads: dict[str, UploadedFile] = {}

    def add(self, caller: Caller, source: Source) -> UploadedFile:
        upload = UploadedFile(caller.title, source)
        self._uploads[upload.id] = upload
        forgetting = threading.Timer(_KEPT_SECONDS, self._uploads.pop, [upload.id, None])
        forgetting.daemon = True
        forgetting.start()
        return upload

    def drop_oldest(self, caller: Caller) -> None:
        """Refused files wait for another try apart from the reports, and so push none out."""
        reports = [each for each in self.of(caller) if each.checked]
        refused = [each for each in self.of(caller) if not each.checked]
        for old in (*reports[_REPORTS_FOR_A_PERSON:], *refused[_REFUSED_FOR_A_PERSON:]):
            self._uploads.pop(old.id, None)

    def of(self, caller: Caller) -> list[UploadedFile]:
        """The newest first."""
        return [each for each in list(self._uploads.values())[::-1] if each.owner == caller.title]

    def find(self, caller: Caller, upload_id: str) -> UploadedFile:
        upload = self._uploads.get(upload_id)
        if upload is None or upload.owner != caller.title:
            raise NotFoundError("a checked file is kept for an hour at most; check it again")
        return upload
