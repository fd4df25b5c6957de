"""A run's files take the place of an earlier run's, all or none. `hdfs_folder` shares the steps."""

import json
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self

import polars as pl

from fcd.errors import OutputError, Place
from fcd.files import AnyPath
from fcd.report.model import Report

REPORT = "report.json"


class OutputFolder:
    """Files are written in a hidden folder, and moved into place by `publish_with`.

    The folder itself is not swapped, because it may hold the user's own files.
    """

    def __init__(self, path: Path, spare: Path | None = None) -> None:
        """Take the folder. `spare` is the input, which stays even if an earlier run wrote it."""
        self.path = path
        self._spare = spare
        self._files: dict[str, IO[bytes]] = {}

    def __enter__(self) -> Self:
        try:
            folders = [self.path.absolute(), *self.path.absolute().parents]
            nearest = next(folder for folder in folders if folder.exists())
            self._staging = Path(tempfile.mkdtemp(prefix=".fcd-partial-", dir=nearest))
        except OSError as error:
            raise not_written(error, self.path) from error
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        with uninterrupted():
            self.discard()
            shutil.rmtree(self._staging, ignore_errors=True)
        is_polars_io = isinstance(error, pl.exceptions.PolarsError) and "os error" in str(error)
        if error is not None and (isinstance(error, OSError) or is_polars_io):
            raise not_written(error, self.path) from error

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
        """Replace an earlier run's files."""
        content = report_file(report, self._files)
        self.open(REPORT).write(content)
        self.publish(self._stale())

    def publish(self, outdated: Iterable[str] = ()) -> None:
        """Move the files into place, and remove the outdated ones."""
        for file in self._files.values():
            file.close()
        self.path.mkdir(parents=True, exist_ok=True)
        old = [name for name in dict.fromkeys([*self._files, *outdated]) if self._holds(name)]
        aside = Path(tempfile.mkdtemp(dir=self._staging))
        swap(self.path, old=old, aside=aside, new=self._files, staging=self._staging)

    def _holds(self, name: str) -> bool:
        if (self.path / name).is_dir():
            place = Place(str(self.path / name))
            raise OutputError("a folder has the name of a result file", place)
        return os.path.lexists(self.path / name)

    def _stale(self) -> list[str]:
        """List the files that the earlier report names as its own."""
        try:
            ours = listed_in(self.path, (entry.name for entry in self.path.iterdir()))
            spare = self._spare
            return [name for name in ours if not (spare and (self.path / name).samefile(spare))]
        except OSError:
            return []


def report_file(report: Report, names: Iterable[str]) -> bytes:
    """Give `report.json`, which lists the run's files so that the next run can remove them."""
    report["files"] = [*names, REPORT]
    return f"{json.dumps(report, indent=2, ensure_ascii=False)}\n".encode()


def listed_in(folder: AnyPath, names: Iterable[str]) -> list[str]:
    """Give those of the names that the folder's earlier report lists as its own."""
    try:
        listed = json.loads((folder / REPORT).read_bytes())["files"]
        return [name for name in names if name in listed]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return []


def swap(
    folder: AnyPath, *, old: Iterable[str], aside: AnyPath, new: Iterable[str], staging: AnyPath
) -> None:
    """Move all files or none. The report goes first and comes last, so it proves a whole result."""
    leaving = sorted(old, key=lambda name: name != REPORT)
    arriving = sorted(new, key=lambda name: name == REPORT)
    moves: list[tuple[Any, Any]] = [(folder / name, aside / name) for name in leaving]
    moves += [(staging / name, folder / name) for name in arriving]
    done = []
    with uninterrupted():
        try:
            for source, target in moves:
                source.replace(target)
                done.append((source, target))
        except OSError:
            for source, target in reversed(done):
                target.replace(source)
            raise


def not_written(error: BaseException, folder: AnyPath) -> OutputError:
    cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
    return OutputError(f"the results cannot be written: {cause}", Place(str(folder)))


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Let Ctrl-C and a request to end wait until the block is over."""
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
