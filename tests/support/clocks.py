"""A clock that a test sets forward, in its own process and in the servers that it starts."""

import os
from datetime import datetime, timedelta
from pathlib import Path

from fcd_app.cli import main
from fcd_runtime.storage import columns
from tests.support.server import Server

_VARIABLE = "TEST_CLOCK_FILE"


class _Shifted(datetime):
    @classmethod
    def now(cls, zone=None):
        return datetime.now(zone) + timedelta(
            seconds=float(Path(os.environ[_VARIABLE]).read_text())
        )


class Clock:
    def __init__(self, folder, monkeypatch):
        self._file, self._seconds = folder / "clock", 0
        self.advance()
        monkeypatch.setenv(_VARIABLE, str(self._file))
        monkeypatch.setattr(columns, "datetime", _Shifted)

    def advance(self, **length):
        self._seconds += timedelta(**length).total_seconds()
        self._file.with_suffix(".new").write_text(str(self._seconds))
        self._file.with_suffix(".new").replace(self._file)

    def set(self, moment):
        self.advance(seconds=(moment - columns.now()).total_seconds())


class ShiftedServer(Server):
    @staticmethod
    def main():
        columns.datetime = _Shifted
        main()
