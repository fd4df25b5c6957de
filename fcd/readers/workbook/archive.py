"""The zipped XML parts of a workbook are read as they stream by. No tree is built."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from xml.parsers import expat

from fcd.errors import Place
from fcd.limits import Limits
from fcd.readers.grid.row import LONGEST_ROW
from fcd.readers.source import refuse_if_bomb
from fcd.readers.workbook.book import AS_CSV, protected

Attributes = dict[str, str]

_CHUNK_BYTES = 2**14
_SEARCHED_BYTES = 2**20
_DEEPEST = 256
_ENCRYPTED = 0x1


class PartWalker:
    """A walker calls a handler, chosen by an element's local name, at its start and its end."""

    def __init__(self) -> None:
        self.on_start: dict[str, Callable[[Attributes], None]] = {}
        self.on_end: dict[str, Callable[[], None]] = {}
        self.text: list[str] = []
        """This text has been met since a handler last emptied it."""
        self.depth = 0

    def start(self, name: str, attributes: Attributes) -> None:
        self.depth += 1
        if handler := self.on_start.get(name.rpartition(" ")[2]):
            handler(attributes)

    def end(self, name: str) -> None:
        if handler := self.on_end.get(name.rpartition(" ")[2]):
            handler()
        self.depth -= 1


class Archive:
    def __init__(self, file: io.BufferedIOBase, size: int, place: Place, limits: Limits) -> None:
        self._zip = zipfile.ZipFile(file)
        self._place = place
        self._parts = {_key(part.filename): part for part in self._zip.infolist()}
        # zipfile unpacks no more than a part declares, so these sizes can be believed.
        unpacked = sum(part.file_size for name, part in self._parts.items() if _is_xml(name))
        refuse_if_bomb(unpacked, size, place, AS_CSV)
        limits.enforce("message_bytes", unpacked, place)

    def __contains__(self, name: str) -> bool:
        return _key(name) in self._parts

    def read(self, name: str, walker: PartWalker) -> None:
        for _ in self.walk(name, walker):
            pass

    def elements(self, name: str, *tags: str) -> dict[str, list[Attributes]]:
        """Give the attributes of each element of a part that has one of these tags."""
        walker, found = PartWalker(), {tag: list[Attributes]() for tag in tags}
        walker.on_start = {tag: found[tag].append for tag in tags}
        self.read(name, walker)
        return {tag: list(map(by_local_name, elements)) for tag, elements in found.items()}

    def walk(self, name: str, walker: PartWalker) -> Iterator[float]:
        """Parse a part, pausing after every few rows to tell which share of it is done."""
        part = self._part(name)
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = walker.start, walker.end
        parser.CharacterDataHandler = walker.text.append
        parser.StartDoctypeDeclHandler = _refuse_doctype
        done = unparsed = 0
        with self._zip.open(part) as file:
            # expat scans an unfinished tag anew with each chunk, so chunks grow with it.
            while chunk := file.read(max(_CHUNK_BYTES, unparsed)):
                parser.Parse(chunk)
                done += len(chunk)
                unparsed = done - max(parser.CurrentByteIndex, 0)
                if walker.depth > _DEEPEST or unparsed > LONGEST_ROW // 16:
                    raise ValueError(f"{name} is nested too deep, or has an endless tag")
                yield done / part.file_size
        parser.Parse(b"", True)
        yield 1.0

    def find(self, name: str, word: bytes, tag: re.Pattern[bytes]) -> Iterator[re.Match[bytes]]:
        """Search a part for a tag that holds the word. This is much quicker than parsing it."""
        rest = b""
        with self._zip.open(self._part(name)) as file:
            while chunk := file.read(_SEARCHED_BYTES):
                content = rest + chunk.replace(b"\0", b"")  # UTF-16 has them
                end = content.rfind(b">") + 1
                if word in content:
                    yield from tag.finditer(content, 0, end)
                rest = content[end:][-_CHUNK_BYTES:]

    def _part(self, name: str) -> zipfile.ZipInfo:
        part = self._parts.get(_key(name))
        if part is None or not _is_xml(_key(name)):
            raise ValueError(f"it lacks its part {name}")
        if part.flag_bits & _ENCRYPTED:
            raise protected(self._place)
        if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} is packed in a way that no spreadsheet uses")
        return part


def by_local_name(attributes: Attributes) -> Attributes:
    return {name.rpartition(" ")[2]: value for name, value in attributes.items()}


def is_true(flag: str | None) -> bool:
    return flag in ("1", "true")


def _key(name: str) -> str:
    return name.replace("\\", "/").lstrip("/").lower()


def _is_xml(name: str) -> bool:
    return name.endswith((".xml", ".rels"))


def _refuse_doctype(*_declaration: object) -> None:
    raise ValueError("a part has a DOCTYPE, which no spreadsheet writes")
