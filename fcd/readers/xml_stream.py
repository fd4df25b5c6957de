"""XML of any size, piece by piece. Nothing is fetched, and no entity is declared."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

from lxml import etree

from fcd.errors import FcdError, InputError, LimitError, Place
from fcd.limits import Limits, refuse_huge_record
from fcd.messages.schema import Element
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.xml_encoding import xml_text

Events = list[tuple[str, Element]]

CHUNK_BYTES = 2**16
_PROLOG_BYTES = 128
_LATE_DECLARATION = re.compile(rb"\A(\s+)(<\?xml\s[^>]*>)")
# libxml2's own limits.
_LONGEST_TEXT = 10_000_000
LAST_EXACT_LINE = 65_534


class XmlDocument:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.source, self.limits = source, options.limits
        self.text, self.warnings = xml_text(source, options.encoding)
        root = self._root()
        self.root_tag = str(root.tag)
        self.has_doctype = root.getroottree().docinfo.internalDTD is not None

    def chunks(self, task: str | None = "Reading") -> Iterator[bytes]:
        """The text as UTF-8."""
        chunks = self.text.chunks(task)
        # Templates leave blank lines above the declaration, where XML allows none.
        yield _LATE_DECLARATION.sub(rb"\2\1", next(chunks, b""), count=1)
        yield from chunks

    def parser(self, kinds: tuple[str, ...], tags: list[str] | None) -> "Parser":
        return Parser(kinds, tags, self.source.name, self.limits)

    def place_of(self, element: Element) -> Place:
        line = element.sourceline or 0
        if line > LAST_EXACT_LINE:  # libxml2 then tells where the next text ends
            first = next((each for each in element.iter() if each.text or not len(each)), element)
            line -= (first.text or first.tail or "").count("\n")
        return Place(self.source.name, line)

    def events(self) -> Iterator[Events]:
        """Every start and end, a chunk at a time. Only an element's tag and attributes last."""
        root = None
        for _chunk, events in self._feed(("start", "end"), None):
            yield events
            root = events[0][1] if root is None and events else root
            events.clear()
            _prune(root, None)

    def elements(
        self, names: Collection[str], is_wanted: Callable[[Element], bool]
    ) -> Iterator[Element]:
        """The outermost wanted elements of these names, each complete, and then forgotten."""
        tags = [f"{{*}}{name}" for name in {*names, self.root_tag.rpartition("}")[2]}]
        root: Element | None = None
        unfinished: Element | None = None
        gauge = Gauge()
        for chunk, events in self._feed(("start", "end"), tags):
            for event, element in events:
                root = element if root is None else root
                if unfinished is not None and element is unfinished:
                    yield unfinished
                    unfinished = None
                elif unfinished is None and event == "start" and is_wanted(element):
                    unfinished, gauge = element, Gauge()
            events.clear()
            if unfinished is not None:
                gauge.add(chunk, self.place_of(unfinished))
            _prune(root, unfinished)

    def _root(self) -> Element:
        """Small steps stop the parser at the root, before any entity is expanded."""
        parser = _pull_parser(("start",), None)
        try:
            for chunk in _cut(self.chunks(task=None), _PROLOG_BYTES):
                try:
                    parser.feed(chunk)
                finally:
                    root = next((element for _, element in parser.read_events()), None)
                    if root is not None:
                        self._refuse_entities(root)
                if root is not None:
                    return root
            return parser.close()
        except etree.XMLSyntaxError as error:
            raise _explained(error, self.source.name, self.limits) from error

    def _feed(
        self, kinds: tuple[str, ...], tags: list[str] | None
    ) -> Iterator[tuple[bytes, Events]]:
        parser = self.parser(kinds, tags)
        for chunk in _cut(self.chunks(), CHUNK_BYTES):
            yield chunk, parser.feed(chunk)
        yield b"", parser.close()

    def _refuse_entities(self, root: Element) -> None:
        dtd = root.getroottree().docinfo.internalDTD
        if dtd is not None and dtd.entities():
            cause = "the DOCTYPE has entity declarations, which are refused"
            raise InputError(f"{cause}; write their text in place", self.place_of(root))


class Parser:
    """lxml's pull parser, with FCD's errors."""

    def __init__(
        self, kinds: tuple[str, ...], tags: list[str] | None, file: str, limits: Limits
    ) -> None:
        self._parser: Any = _pull_parser(kinds, tags)
        self._file, self._limits = file, limits

    def feed(self, chunk: bytes) -> Events:
        try:
            self._parser.feed(chunk)
            # libxml2 reads on past a faulty name, and lxml would say so only at the end.
            if log := self._parser.feed_error_log:
                for fault in log.filter_from_errors():
                    raise etree.XMLSyntaxError(fault.message, fault.type, fault.line, fault.column)
        except etree.XMLSyntaxError as error:
            raise _explained(error, self._file, self._limits) from error
        return list(self._parser.read_events())

    def close(self) -> Events:
        try:
            self._parser.close()
        except etree.XMLSyntaxError as error:
            raise _explained(error, self._file, self._limits) from error
        return list(self._parser.read_events())


class Gauge:
    """How much of one record has come so far."""

    size = parts = 0

    def add(self, chunk: bytes, place: Place) -> None:
        self.size += len(chunk)
        self.parts += chunk.count(b"<") - chunk.count(b"</") + chunk.count(b"=")
        refuse_huge_record(place, size=self.size, parts=self.parts)


def _prune(element: Element | None, spared: Element | None) -> None:
    """Forget all that has ended. What is still open lies along the last children."""
    while element is not None and element is not spared and len(element):
        del element[:-1]
        element = element[0]


def _cut(chunks: Iterator[bytes], size: int) -> Iterator[bytes]:
    for chunk in chunks:
        yield from (chunk[start : start + size] for start in range(0, len(chunk), size))


def _explained(error: etree.XMLSyntaxError, file: str, limits: Limits) -> FcdError:
    cause = re.sub(r",? line \d+, column \d+$", "", error.msg).strip().partition("\n")[0]
    place = Place(file, error.lineno or None)
    if "Excessive depth" in cause:
        return limits.exceeded("depth", place)
    if "XML_PARSE_HUGE" in cause or "too big" in cause:
        if limits.value_bytes < _LONGEST_TEXT:
            return limits.exceeded("value_bytes", place)
        return LimitError(f"a text has more than {_LONGEST_TEXT:,} bytes", place)
    return InputError(f"not well-formed XML: {cause}", place)


def _pull_parser(events: Any, tags: list[str] | None) -> etree.XMLPullParser:
    return etree.XMLPullParser(
        events=events,
        tag=tags,
        encoding="utf-8",
        resolve_entities="internal",
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
        # Not collect_ids=False: with it, libxml2 loads the external DTD after all.
    )
