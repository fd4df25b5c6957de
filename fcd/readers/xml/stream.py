"""XML of any size, piece by piece. Nothing is fetched, and no entity is expanded."""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import Any

from lxml import etree

from fcd.errors import FcdError, InputError, LimitError, Place
from fcd.limits import Limits, refuse_huge_record
from fcd.messages.schema import Element
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.xml.encoding import xml_text

Events = list[tuple[str, Element]]

_CHUNK_BYTES = 2**16
_PROLOG_BYTES = 128
_LATE_DECLARATION = re.compile(rb"\A(\s+)(<\?xml\s[^>]*>)")
_GENERAL_ENTITY = re.compile(rb"<!ENTITY\s++([^\s%]++)")
_PARAMETER_REFERENCE = re.compile(rb"%([^\s%;]++);")
_ANY_NAME = rb"[\w.\x80-\xff-]++"
_ATTRIBUTES = rb"""(?:\s(?:[^<>"']++|"[^<"]*+"|'[^<']*+')*+|/)?"""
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

    def events(self) -> Iterator[Events]:
        """Every start and end, a chunk at a time. Only an element's tag and attributes last."""
        root = None
        for _chunk, events in self._feed(Parser(self, ("start", "end"), None)):
            yield events
            root = events[0][1] if root is None and events else root
            events.clear()
            _prune(root, None)

    def elements(
        self, names: Collection[str], is_wanted: Callable[[Element], bool]
    ) -> Iterator[tuple[Element, Place]]:
        """The outermost wanted elements of these names, each complete, and then forgotten."""
        tags = [f"{{*}}{name}" for name in {*names, self.root_tag.rpartition("}")[2]}]
        parser = Parser(self, ("start", "end"), tags, records=names)
        root: Element | None = None
        unfinished: Element | None = None
        gauge, place = Gauge(), self.source.place
        for chunk, events in self._feed(parser):
            for event, element in events:
                root = element if root is None else root
                if unfinished is not None and element is unfinished:
                    yield unfinished, place
                    unfinished = None
                elif unfinished is None and event == "start" and is_wanted(element):
                    line = parser.line_of(element, is_latest=element is events[-1][1])
                    unfinished, gauge, place = element, Gauge(), Place(self.source.name, line)
            events.clear()
            if unfinished is not None:
                gauge.add(chunk, place)
            _prune(root, unfinished)

    def _root(self) -> Element:
        """Small steps stop the parser at the root, before any entity is expanded."""
        parser = _pull_parser(("start",), None)
        try:
            for count, chunk in enumerate(self._in_small_steps(), start=1):
                try:
                    parser.feed(chunk)
                finally:
                    root = next((element for _, element in parser.read_events()), None)
                    if root is not None:
                        self._refuse_entities(root, count)
                if root is not None:
                    return root
            return parser.close()
        except etree.XMLSyntaxError as error:
            raise _explained(error, self.source.name, self.limits) from error

    def _feed(self, parser: "Parser") -> Iterator[tuple[bytes, Events]]:
        for chunk in self.chunks():
            yield from parser.feed(chunk)
        yield b"", parser.close()

    def _in_small_steps(self) -> Iterator[bytes]:
        return _cut(self.chunks(task=None), _PROLOG_BYTES)

    def _refuse_entities(self, root: Element, steps: int) -> None:
        """A parameter entity that nothing refers to is harmless, and BMEcat declares one.

        lxml does not tell an entity's kind, so it is looked up in the text before the root.
        """
        dtd = root.getroottree().docinfo.internalDTD
        if dtd is None or not (declared := {str(each.name).encode() for each in dtd.entities()}):
            return
        prolog = b"".join(islice(self._in_small_steps(), steps))
        usable = [*_GENERAL_ENTITY.findall(prolog), *_PARAMETER_REFERENCE.findall(prolog)]
        if not declared.isdisjoint(usable):
            cause = "the DOCTYPE has entity declarations, which are refused"
            place = Place(self.source.name, root.sourceline)
            raise InputError(f"{cause}; write their text in place", place)


class Parser:
    """lxml's pull parser, with FCD's errors, and with the lines of records in a file of any size.

    libxml2 cannot tell an element's line past 65,534. From there on it is fed up to one start tag
    of a record at a time, and the lines are counted here.
    """

    def __init__(
        self,
        document: XmlDocument,
        kinds: tuple[str, ...],
        tags: list[str] | None,
        records: Collection[str] = (),
    ) -> None:
        self._parser: Any = _pull_parser(kinds, tags)
        self._file, self._limits = document.source.name, document.limits
        self._start_of_record = _start_tags(records) if records else None
        self.line = 1
        """Where it stands."""
        self._line_before_chunk = 1
        self._is_after_start_tag = False

    def feed(self, content: bytes) -> Iterator[tuple[bytes, Events]]:
        """Each chunk of the content, and what it has brought."""
        start = 0
        if self._start_of_record and self.line + content.count(b"\n") > LAST_EXACT_LINE:
            for tag in self._start_of_record.finditer(content):
                yield from self._feed_piece(content, start, tag.end(), ends_in_start_tag=True)
                start = tag.end()
        yield from self._feed_piece(content, start, len(content), ends_in_start_tag=False)

    def line_of(self, element: Element, *, is_latest: bool) -> int:
        """Of one that started in the latest chunk. If it is no record, it may stand lower."""
        if self.line <= LAST_EXACT_LINE:
            return element.sourceline or 0
        return self.line if is_latest and self._is_after_start_tag else self._line_before_chunk

    def close(self) -> Events:
        try:
            self._parser.close()
        except etree.XMLSyntaxError as error:
            raise _explained(error, self._file, self._limits) from error
        return list(self._parser.read_events())

    def _feed_piece(
        self, content: bytes, start: int, end: int, *, ends_in_start_tag: bool
    ) -> Iterator[tuple[bytes, Events]]:
        for first in range(start, end, _CHUNK_BYTES):
            chunk = content[first : min(first + _CHUNK_BYTES, end)]
            events = self._events_in(chunk)
            self._line_before_chunk = self.line
            self.line += chunk.count(b"\n")
            self._is_after_start_tag = ends_in_start_tag and first + len(chunk) == end
            yield chunk, events

    def _events_in(self, chunk: bytes) -> Events:
        try:
            self._parser.feed(chunk)
            # libxml2 reads on past a faulty name, and lxml would say so only at the end.
            if log := self._parser.feed_error_log:
                for fault in log.filter_from_errors():
                    raise etree.XMLSyntaxError(fault.message, fault.type, fault.line, fault.column)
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


def _start_tags(names: Collection[str]) -> re.Pattern[bytes]:
    """With any prefix, and in any case. The name `*` stands for all."""
    choices = (_ANY_NAME if name == "*" else re.escape(name.encode()) for name in names)
    name = b"(?:%b:)?(?:%b)" % (_ANY_NAME, b"|".join(choices))
    return re.compile(b"<%b%b>" % (name, _ATTRIBUTES), re.IGNORECASE)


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
