"""An output folder that gets all of a run's files or none."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import IO, Self

import polars as pl

from fcd.errors import OutputError, Place
from fcd.report.model import Report
from fcd.writers.publishing import REPORT, listed_in, not_written, report_file, swap, uninterrupted


class OutputFolder:
    """Files are written in a hidden folder, and moved into place by `publish_with`.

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
            raise not_written(error, self.path) from error
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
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
            raise OutputError(
                "a folder has the name of a result file", Place(str(self.path / name))
            )
        return os.path.lexists(self.path / name)

    def _stale(self) -> list[str]:
        """The files that the earlier report lists as its own."""
        try:
            ours = listed_in(self.path, (entry.name for entry in self.path.iterdir()))
            return [name for name in ours if not self._is_spared(name)]
        except OSError:
            return []

    def _is_spared(self, name: str) -> bool:
        return self._spare is not None and (self.path / name).samefile(self._spare)
