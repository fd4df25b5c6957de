"""XML of any size is parsed piece by piece. Nothing is fetched, and no entity is expanded."""

import codecs
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from lxml import etree

from fcd.errors import FcdError, InputError, LimitError, Place
from fcd.limits import Limits, refuse_huge_record
from fcd.messages.schema import Element
from fcd.readers.encoding import Text, decode, is_utf8_beyond_ascii
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source

Events = list[tuple[str, Element]]

_CHUNK_BYTES = 2**16
_PROLOG_BYTES = 128
_LATE_DECLARATION = re.compile(rb"\A(\s+)(<\?xml\s[^>]*>)")
_GENERAL_ENTITY = re.compile(rb"<!ENTITY\s++([^\s%]++)")
_PARAMETER_REFERENCE = re.compile(rb"%([^\s%;]++);")
_ANY_NAME = rb"[\w.\x80-\xff-]++"
_ATTRIBUTES = rb"""(?:\s(?:[^<>"']++|"[^<"]*+"|'[^<']*+'|(?!))*+|/)?"""
# libxml2's own limits.
_LONGEST_TEXT = 10_000_000
LAST_EXACT_LINE = 65_534

_DECLARATION = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)["']""")
# XML's own rule: the declaration shows UTF-16 where there is no byte order mark.
_WIDE_DECLARATIONS = {b"<\0?\0": "utf-16-le", b"\0<\0?": "utf-16-be"}


class XmlDocument:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.source, self.limits = source, options.limits
        self.text, self.warnings = _decoded(source, options.encoding)
        root = self._root()
        self.root_tag, self.root_name = str(root.tag), str(root.tag).rpartition("}")[2]
        self.has_doctype = root.getroottree().docinfo.internalDTD is not None

    def chunks(self, task: str | None = "Reading") -> Iterator[bytes]:
        """Give the text as UTF-8."""
        chunks = self.text.chunks(task)
        # Templates leave blank lines above the declaration, where XML allows none.
        yield _LATE_DECLARATION.sub(rb"\2\1", next(chunks, b""), count=1)
        yield from chunks

    def events(self) -> Iterator[Events]:
        """Give every start and end, a chunk at a time. Only a tag and its attributes last."""
        root = None
        for _chunk, events in self._feed(Parser(self, ("start", "end"), None)):
            yield events
            root = events[0][1] if root is None and events else root
            events.clear()
            _prune(root, None)

    def elements(
        self, names: Collection[str], is_wanted: Callable[[Element], bool]
    ) -> Iterator[tuple[Element, Place]]:
        """Give the outermost wanted elements of these names, each complete, then forget them."""
        tags = [f"{{*}}{name}" for name in {*names, self.root_name}]
        parser = Parser(self, ("start", "end"), tags, records=names)
        root: Element | None = None
        unfinished: Element | None = None
        size, place = RecordSize(), self.source.place
        for chunk, events in self._feed(parser):
            for event, element in events:
                root = element if root is None else root
                if unfinished is not None and element is unfinished:
                    yield unfinished, place
                    unfinished = None
                elif unfinished is None and event == "start" and is_wanted(element):
                    line = parser.line_of(element, is_latest=element is events[-1][1])
                    unfinished, size, place = element, RecordSize(), Place(self.source.name, line)
            events.clear()
            if unfinished is not None:
                size.add(chunk, place)
            _prune(root, unfinished)

    def _root(self) -> Element:
        """Find the root in small steps, which stop the parser before any entity is expanded."""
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
        for chunk in self.chunks(task=None):
            for at in range(0, len(chunk), _PROLOG_BYTES):
                yield chunk[at : at + _PROLOG_BYTES]

    def _refuse_entities(self, root: Element, steps: int) -> None:
        """Refuse entities, except an unused parameter entity: it is harmless, and BMEcat has one.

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
    """The parser wraps lxml's pull parser, to give FCD's errors and records' lines in any file.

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
        """The parser stands on this line."""
        self._line_before_chunk = 1
        self._is_after_start_tag = False

    def feed(self, content: bytes) -> Iterator[tuple[bytes, Events]]:
        """Parse the content, and give each of its chunks with the events that it has brought."""
        start = 0
        if self._start_of_record and self.line + content.count(b"\n") > LAST_EXACT_LINE:
            for tag in self._start_of_record.finditer(content):
                yield from self._feed_piece(content, start, tag.end(), ends_in_start_tag=True)
                start = tag.end()
        yield from self._feed_piece(content, start, len(content), ends_in_start_tag=False)

    def line_of(self, element: Element, *, is_latest: bool) -> int:
        """Give the line of an element of the latest chunk. One that is no record may be lower."""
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


class RecordSize:
    """A record's size is measured as it comes, so that a huge one is refused."""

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
    """Match these start tags with any prefix, and in any case. The name `*` stands for all."""
    choices = (_ANY_NAME if name == "*" else re.escape(name.encode()) for name in names)
    name = b"(?:%b:)?(?:%b)" % (_ANY_NAME, b"|".join(choices))
    return re.compile(b"<%b%b>" % (name, _ATTRIBUTES), re.IGNORECASE)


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


def _decoded(source: Source, encoding: str | None) -> tuple[Text, list[str]]:
    """Give the text, and a warning if an editor has changed its bytes but not its declaration."""
    head = source.head(4096)
    encoding = encoding or _WIDE_DECLARATIONS.get(head[:4])
    found = None if encoding else _DECLARATION.match(head)
    if found is None:
        return decode(source, encoding), []
    declared = found[1].decode()
    try:
        codec = codecs.lookup(declared).name
    except LookupError:
        codec = None
    if codec and codec.startswith("utf-"):
        return decode(source), []
    if is_utf8_beyond_ascii(source):
        cause = f"the file declares {declared}, but is read as utf-8; --encoding overrides"
        return Text(source, "utf-8"), [source.place.describe(cause)]
    if codec is None:
        cause = f"the file declares the unknown encoding '{declared}'; name one with --encoding"
        raise InputError(cause, source.place)
    if codec == "iso8859-1":  # such files hold the euro sign and curly quotes all the same
        with suppress(InputError):
            return decode(source, "windows-1252"), []
    try:
        return decode(source, declared), []
    except InputError as error:
        raise InputError(error.cause, error.place if error.place.file else source.place) from error
