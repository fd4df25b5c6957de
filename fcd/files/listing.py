"""A data set is one file, all files in a folder, or those that a glob matches."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import unquote

from fcd.errors import InputError, Place
from fcd.files import AnyPath

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

Pattern = tuple[str, ...]
"""A pattern is a glob, split at its slashes."""
_MATCHED: Pattern = ()


@dataclass(frozen=True)
class DataFile:
    path: AnyPath
    """The path is absolute, since Spark's executors have another working folder."""
    name: str
    """Errors and warnings call the file by this name."""
    relative: tuple[str, ...] = ()
    """These names lead from the data set's folder to the file. A lone file has none."""

    @property
    def partition(self) -> dict[str, str | None]:
        """Give the columns that folders such as `country=DE` hold and their files leave out."""
        pairs = (name.partition("=") for name in self.relative[:-1])
        return {
            unquote(term): None if value == _HIVE_NULL else unquote(value)
            for term, equals, value in pairs
            if term and equals
        }


def _is_several(path: AnyPath) -> bool:
    return path.is_dir() or (glob.has_magic(str(path)) and not path.exists())


def files_of(path: AnyPath, name: str) -> list[DataFile]:
    """List a data set's files by name, so that `part-2` comes before `part-10`."""
    try:
        if not _is_several(path):
            return [DataFile(path.absolute(), name)]
        base, patterns = path, list[str]()
        while not base.is_dir() and base != base.parent:
            base, patterns = base.parent, [base.name, *patterns]
        found = list(_walk(base.absolute(), [tuple(patterns)], ()))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", Place(name)) from error
    if not found:
        cause = "no file is there, but for empty ones and names that start with ., _ or ~$"
        raise InputError(cause, Place(name))
    written = name.rstrip("/").split("/")
    folder = written[: len(written) - len(patterns)]
    return [DataFile(file, "/".join([*folder, *steps]), steps) for file, steps in found]


def _walk(
    path: AnyPath, patterns: Sequence[Pattern], relative: tuple[str, ...]
) -> Iterator[tuple[AnyPath, tuple[str, ...]]]:
    if not path.is_dir():
        # A job leaves an empty file for a partition without records.
        if _MATCHED in patterns and path.stat().st_size:
            yield path, relative
        return
    entries: list[AnyPath] = list(path.iterdir())
    for entry in sorted(entries, key=lambda entry: _natural(entry.name)):
        rests = [rest for pattern in patterns for rest in _after(entry.name, pattern)]
        if rests and not _is_hidden(entry.name):
            yield from _walk(entry, list(dict.fromkeys(rests)), (*relative, entry.name))


def _is_hidden(name: str) -> bool:
    """Tell whether a name is a job's own, as `_SUCCESS` is. A folder `_year=2024` holds data.

    Excel keeps a `~$` file beside each workbook that is open.
    """
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def _after(name: str, pattern: Pattern) -> list[Pattern]:
    """Give what is left of a pattern below an entry. `**` stands for any number of folders."""
    if not pattern:
        return [_MATCHED]
    if pattern[0] == "**":
        return [pattern, *_after(name, pattern[1:])]
    return [pattern[1:]] if fnmatchcase(name, pattern[0]) else []


def _natural(name: str) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", name)  # every second one is a number
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name


class FileColumns(dict[frozenset[str], str]):
    """Each set of columns, as `name_key` gives them, maps to the first file that has it."""
