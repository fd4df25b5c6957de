"""An output folder that gets all of a run's files or none."""

import json
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import IO, Any, Self

import polars as pl

from fcd.errors import OutputError, Place
from fcd.report.model import Report

REPORT = "report.json"


class OutputFolder:
    """Files are written in a hidden folder, and moved into place by `publish`.

    The folder itself is not swapped, because it may hold the user's own files.
    """

    def __init__(self, path: Path, spare: Path | None = None) -> None:
        """`spare` is the input, which is not removed even if an earlier run wrote it."""
        self.path = path
        self._spare = spare
        self._files: dict[str, IO[bytes]] = {}

    def __enter__(self) -> Self:
        try:
            folders = [self.path.absolute(), *self.path.absolute().parents]
            nearest = next(folder for folder in folders if folder.exists())
            self._staging = Path(tempfile.mkdtemp(prefix=".fcd-partial-", dir=nearest))
        except OSError as error:
            raise self._failure(error) from error
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        with _uninterrupted():
            self.discard()
            shutil.rmtree(self._staging, ignore_errors=True)
        is_polars_io = isinstance(error, pl.exceptions.PolarsError) and "os error" in str(error)
        if error is not None and (isinstance(error, OSError) or is_polars_io):
            raise self._failure(error) from error

    def open(self, name: str) -> IO[bytes]:
        self._files[name] = (self._staging / name).open("wb")
        return self._files[name]

    def discard(self) -> None:
        """Forget what has been written so far."""
        for file in self._files.values():
            with suppress(OSError):
                file.close()
        self._files.clear()

    def publish_with(self, report: Report) -> None:
        """Replace an earlier run's files. The report leaves first and arrives last."""
        report["files"] = [*self._files, REPORT]
        self.open(REPORT).write(report_json(report))
        for file in self._files.values():
            file.close()
        self.path.mkdir(parents=True, exist_ok=True)
        new = sorted(self._files, key=lambda name: name == REPORT)
        old = [name for name in dict.fromkeys([REPORT, *new, *self._stale()]) if self._holds(name)]
        earlier = Path(tempfile.mkdtemp(dir=self._staging))
        moves = [(self.path / name, earlier / name) for name in old]
        moves += [(self._staging / name, self.path / name) for name in new]
        move_all_or_none(moves)

    def _holds(self, name: str) -> bool:
        if (self.path / name).is_dir():
            raise OutputError(
                "a folder has the name of a result file", Place(str(self.path / name))
            )
        return os.path.lexists(self.path / name)

    def _stale(self) -> list[str]:
        """The files that the earlier report lists as its own."""
        try:
            listed = json.loads((self.path / REPORT).read_bytes())["files"]
            ours = [entry for entry in self.path.iterdir() if entry.name in listed]
            return [e.name for e in ours if not (self._spare and e.samefile(self._spare))]
        except (OSError, ValueError, KeyError, TypeError):
            return []

    def _failure(self, error: BaseException) -> OutputError:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        return OutputError(f"the results cannot be written: {cause}", Place(str(self.path)))


def report_json(report: Report) -> bytes:
    return f"{json.dumps(report, indent=2, ensure_ascii=False)}\n".encode()


def move_all_or_none(moves: Sequence[tuple[Any, Any]]) -> None:
    """Of paths on one file system."""
    done = []
    with _uninterrupted():
        try:
            for source, target in moves:
                source.replace(target)
                done.append((source, target))
        except OSError:
            for source, target in reversed(done):
                target.replace(source)
            raise


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C and a request to end wait until the block is over."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    handlers = {
        number: signal.signal(number, lambda caught, _frame: held.append(caught))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for caught in held[:1]:
            signal.raise_signal(caught)
