"""The host gives the console what it needs from the serving process, and cannot import."""

import hmac
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fcd.errors import NotFoundError
from fcd.readers.source import Source
from fcd.report.model import Report
from fcd.writers.same_format import Original
from fcd_console.addresses import url
from fcd_manager.access.people import has_admin
from fcd_manager.publish.preview import FeedPreview
from fcd_runtime.storage.database import Database


class Invitation:
    """An invitation is the one-time link for the first admin. Only this process has its code."""

    def __init__(self) -> None:
        self._code, self._lock = secrets.token_urlsafe(24), threading.Lock()
        self._is_used = False

    def link(self, database: Database) -> str | None:
        with database.read() as session:
            is_over = self._is_used or has_admin(session)
        return None if is_over else url("set-up", code=self._code)

    def verify(self, database: Database, code: str) -> None:
        if not (hmac.compare_digest(code.encode(), self._code.encode()) and self.link(database)):
            raise NotFoundError(
                "this link is used up, or from an earlier start; "
                "until there is an admin, 'fcd serve' prints a new one at each start"
            )

    @contextmanager
    def using(self, database: Database, code: str) -> Iterator[None]:
        with self._lock:
            self.verify(database, code)
            yield
            self._is_used = True


class ServiceState(NamedTuple):
    name: str
    is_up: bool
    remark: str = ""


@dataclass(frozen=True)
class Host:
    irdi_prefix: str
    service_states: Callable[[], Sequence[ServiceState]]
    check: Callable[[Source, FeedPreview, Path | None], Report]
    """The function checks as `fcd check` does. Given a folder, it writes the workbooks there."""
    clean: Callable[[Original, FeedPreview, bool, Path], Report]
    """It does as `fcd clean --same-format` under a preview's rules, with suggestions if true."""
    invitation: Invitation = field(default_factory=Invitation)
