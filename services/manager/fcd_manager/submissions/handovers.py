"""A provider may put a data set in its own folder of the blob store, and only name it."""

from functools import cached_property
from pathlib import Path

from fcd.errors import ForbiddenError, InputError, Place
from fcd.files import AnyPath
from fcd.files.listing import DataFile, files_of
from fcd.readers.data_sets import hash_of_files
from fcd.readers.source import Source
from fcd_runtime.callers import Caller
from fcd_runtime.storage.blobs import Blobs


def folder_of(blobs: Blobs, application: str) -> AnyPath:
    return blobs.root / "providers" / application


class Handover(Source):
    """A handover is read and stored as any message is, so it may be removed after the receipt."""

    def __init__(self, blobs: Blobs, caller: Caller, reference: str) -> None:
        folder = folder_of(blobs, caller.name)
        name = reference.removeprefix(f"{folder}/")
        steps = name.rstrip("/").split("/")
        if not name.isprintable() or any(step in ("", ".", "..") or "\\" in step for step in steps):
            raise ForbiddenError(_OUTSIDE)
        super().__init__(name, b"")
        if not folder.is_dir():
            blobs.try_writing()  # the whole store may be away
            raise InputError("no file is there", Place(name))
        self.location = str(folder / name)
        self.members = files_of(folder / name, name)
        if not all(_is_inside(member, folder) for member in self.members):
            raise ForbiddenError(_OUTSIDE)
        self._sources = [Source.at(member.path, name=member.name) for member in self.members]

    @property
    def size(self) -> int:
        return sum(source.size for source in self._sources)

    @cached_property
    def sha256(self) -> str:
        return hash_of_files(self.members, [source.sha256 for source in self._sources])

    def head(self, size: int) -> bytes:
        return self._sources[0].head(size)


_OUTSIDE = "name a file, a subfolder or a glob inside your own folder of the store (fcd app folder)"


def _is_inside(member: DataFile, folder: AnyPath) -> bool:
    """Tell whether it is a plain file in the folder. A link may lead out, and a pipe never ends."""
    path = member.path
    if not (isinstance(path, Path) and isinstance(folder, Path)):
        return True
    is_special = path.exists() and not path.is_file()
    return path.resolve().is_relative_to(folder.resolve()) and not is_special
