"""A sender puts companions, which are markers and checksums, beside a file that is whole."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from stat import S_ISREG
from typing import NamedTuple

MARKER_OF_ALL = "_success"

_MARKERS = (".done", ".ok", ".ready", ".fin", ".complete", ".completed", ".success", ".trg")
_ALGORITHMS = {32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384", 128: "sha512"}
_CHECKSUMS = tuple(f".{name}{end}" for name in _ALGORITHMS.values() for end in ("", "sum"))
_LIST = re.compile(rf"(?:{'|'.join(_ALGORITHMS.values())})sums?(?:\.txt)?")
_LONGEST_LIST = 2**22

_DIGEST = "(?P<digest>[0-9a-fA-F]{32,128})"
_LINES = (
    re.compile(rf"\\?{_DIGEST}(?:\s+\*?(?P<name>.+))?"),  # sha256sum
    re.compile(rf"[\w-]+ ?\((?P<name>.+)\) ?= ?{_DIGEST}"),  # BSD and OpenSSL
)


class FileState(NamedTuple):
    """A file's state changes when it is written to, or when another file takes its place."""

    path: Path
    is_plain: bool
    size: int
    modified: int
    changed: int

    @classmethod
    def of(cls, path: Path) -> "FileState":
        facts = path.lstat()
        return cls(
            path, S_ISREG(facts.st_mode), facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
        )


def is_companion(name: str) -> bool:
    return _is_shared(name.lower()) or name.lower().endswith(_MARKERS + _CHECKSUMS)


class CompanionFiles:
    """The companions of one folder are sorted here by the files that they speak of."""

    def __init__(self, companions: Collection[FileState], files: Collection[FileState]) -> None:
        self._markers: dict[str, list[FileState]] = defaultdict(list)
        self._digests: dict[str, list[str]] = defaultdict(list)
        self._named: dict[str, list[Path]] = defaultdict(list)
        self._awaits: dict[Path, set[str]] = {}
        self.orphans: list[FileState] = []
        """These companions are named after a file that is not there."""
        names = {file.path.name for file in files}
        by_stem = defaultdict(list)
        for name in names:
            for stem in {name, Path(name).stem, Path(name.removesuffix(".gz")).stem}:
                by_stem[stem].append(name)
        for each in companions:
            stem, lower = each.path.stem, each.path.name.lower()
            meant = [stem] if stem in names else by_stem.get(stem, [])
            if lower == MARKER_OF_ALL or lower.endswith(_MARKERS):
                for name in names if lower == MARKER_OF_ALL else meant:
                    self._markers[name].append(each)
            else:
                digests = _digests_for(meant, _entries(each))
                for name, digest in digests.items():
                    self._digests[name].append(digest)
                meant = list(digests)
            if _is_shared(lower):
                continue
            self._awaits[each.path] = set(meant)
            for name in meant:
                self._named[name].append(each.path)
            if len(meant) <= 1 and names.isdisjoint(meant):
                self.orphans.append(each)

    def contradict(self, file: FileState) -> bool:
        """Tell whether a checksum is given that is not the file's."""
        return any(not _matches(file, each) for each in self._digests.get(file.path.name, ()))

    def vouch_for(self, file: FileState) -> bool:
        """Tell whether the file is said to be whole. A marker that is older does not count."""
        name = file.path.name
        # rsync dates a partial file to the first second of 1970.
        written = file.changed if file.modified < 10**9 else file.modified
        is_marked = any(each.modified >= written for each in self._markers.get(name, ()))
        return (is_marked or name in self._digests) and not self.contradict(file)

    def leaving_with(self, file: FileState) -> list[Path]:
        """Note that the file is taken, and give the companions that speak of no other."""
        named = self._named.get(file.path.name, [])
        for each in named:
            self._awaits[each].discard(file.path.name)
        return [each for each in named if not self._awaits[each]]


def _is_shared(name: str) -> bool:
    return name == MARKER_OF_ALL or bool(_LIST.fullmatch(name))


def _digests_for(named_after: Collection[str], entries: Mapping[str, str]) -> Mapping[str, str]:
    """Give each file's digest, also if it was made under another name. An empty one fits none."""
    if len(entries) > 1:
        return entries
    name, digest = next(iter(entries.items()), ("", ""))
    if name in named_after or (name and not named_after):
        return entries
    return dict.fromkeys(named_after, digest)


@lru_cache(256)
def _entries(checksums: FileState) -> dict[str, str]:
    """Give the digests by the names of their files. A bare one has the empty name."""
    if not checksums.is_plain:
        return {}
    try:
        with checksums.path.open("rb") as file:
            content = file.read(_LONGEST_LIST)
    except OSError:
        return {}
    is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))  # as PowerShell writes it
    text = content.decode("utf-16", "replace") if is_wide else os.fsdecode(content)
    return dict(_parsed(text.removeprefix("\ufeff")))


def _parsed(text: str) -> Iterator[tuple[str, str]]:
    for line in text.splitlines():
        if found := next(filter(None, (form.fullmatch(line.strip()) for form in _LINES)), None):
            name = PureWindowsPath(found["name"] or "").name  # it splits at either slash
            yield "" if name == "-" else name, found["digest"].lower()


@lru_cache(4096)
def _matches(file: FileState, digest: str) -> bool:
    if not file.is_plain or (algorithm := _ALGORITHMS.get(len(digest))) is None:
        return False
    try:
        with file.path.open("rb") as content:
            return hashlib.file_digest(content, algorithm).hexdigest() == digest
    except OSError:
        return False
