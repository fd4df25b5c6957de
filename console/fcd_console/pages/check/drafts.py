"""Files that stewards are checking. They stay in this process for a while, and are not stored."""

import re
import secrets
import tempfile
import threading
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath

from fcd.access import Caller
from fcd.errors import NotFoundError
from fcd.reader_settings import ReaderSettings
from fcd.readers.source import Source
from fcd.report.model import Report
from fcd.scoring.plan import Plan
from fcd.tables.table import Table

_KEPT_SECONDS = 3600
_KEPT_FOR_A_PERSON = 5
_LONGEST_NAME = 64


@dataclass(frozen=True)
class Choices:
    rules: str = ""
    """`feed:NAME`, `set:NAME`, or empty for `text`."""
    text: str | None = None
    """Rules for this file alone. Without any, FCD suggests some."""
    vocabulary: str | None = None
    reader: ReaderSettings = field(default_factory=ReaderSettings)


@dataclass(frozen=True)
class Checked:
    choices: Choices
    table: Table
    plan: Plan
    report: Report
    writing: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def _temporary(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="fcd-")

    @property
    def folder(self) -> Path:
        """For its workbooks. It goes when this does."""
        return Path(self._temporary.name) / "result"


@dataclass
class Draft:
    owner: str
    source: Source
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    checked: Checked | None = None

    @property
    def name_for_rules(self) -> str:
        letters = unicodedata.normalize("NFKD", PurePath(self.source.name).stem)
        words = re.findall("[a-z0-9]+", letters.encode("ascii", "ignore").decode().lower())
        return "-".join(words)[:_LONGEST_NAME]


class Drafts:
    def __init__(self) -> None:
        self._drafts: dict[str, Draft] = {}

    def add(self, caller: Caller, source: Source) -> Draft:
        draft = Draft(caller.title, source)
        self._drafts[draft.id] = draft
        for old in self.of(caller)[_KEPT_FOR_A_PERSON:]:
            self._drafts.pop(old.id, None)
        forgetting = threading.Timer(_KEPT_SECONDS, self._drafts.pop, [draft.id, None])
        forgetting.daemon = True
        forgetting.start()
        return draft

    def of(self, caller: Caller) -> list[Draft]:
        """The newest first."""
        return [each for each in list(self._drafts.values())[::-1] if each.owner == caller.title]

    def find(self, caller: Caller, draft_id: str) -> Draft:
        draft = self._drafts.get(draft_id)
        if draft is None or draft.owner != caller.title:
            raise NotFoundError("a checked file is kept for an hour at most; check it again")
        return draft
