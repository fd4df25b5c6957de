"""XML of any size, piece by piece. Nothing is fetched, and no entity is declared."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

from lxml import etree

from fcd.errors import InputError, LimitError, Place
from fcd.limits import refuse_huge_record
from fcd.messages.schema import Element, local_name
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.xml_encoding import xml_text

Events = list[tuple[str, Element]]

_CHUNK_BYTES = 2**16
_PROLOG_BYTES = 128
_LATE_DECLARATION = re.compile(rb"\A(\s+)(<\?xml\s[^>]*>)")
# libxml2's own limits.
_LONGEST_TEXT = 10_000_000
_LAST_EXACT_LINE = 65_534


class NoSuchElementError(Exception):
    pass


class XmlDocument:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.source, self.limits = source, options.limits
        self.text, self.warnings = xml_text(source, options.encoding)
        self.root_tag = self._root_tag()

    def place_of(self, element: Element) -> Place:
        line = element.sourceline or 0
        if line > _LAST_EXACT_LINE:  # libxml2 then tells where the next text ends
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
        gauge = _Gauge()
        for chunk, events in self._feed(("start", "end"), tags):
            for event, element in events:
                root = element if root is None else root
                if unfinished is not None and element is unfinished:
                    yield unfinished
                    unfinished = None
                elif unfinished is None and event == "start" and is_wanted(element):
                    unfinished, gauge = element, _Gauge()
            events.clear()
            if unfinished is not None:
                gauge.add(chunk, self.place_of(unfinished))
            _prune(root, unfinished)

    def children_of(self, tag: str, unbounded: str = "") -> Iterator[Element]:
        """The children of the first element of this name, each complete, and then forgotten.

        Only a child named `unbounded` may be larger than a record.
        """
        parent: Element | None = None
        gauge = _Gauge()
        for chunk, events in self._feed(("start",), [tag]):
            for _, element in events:
                parent = element if parent is None else parent
                if element is not parent and parent not in element.iterancestors():
                    cause = "a second message starts here; a file holds one"
                    raise InputError(cause, self.place_of(element))
            if parent is not None and len(parent) > 1:
                yield from _take(parent, parent[:-1])  # the last may still be open
                gauge = _Gauge()
            elif parent is not None and len(parent) and local_name(parent[0]) != unbounded:
                gauge.add(chunk, self.place_of(parent[0]))
        if parent is None:
            raise NoSuchElementError(tag)
        yield from _take(parent, parent[:])

    def _root_tag(self) -> str:
        """Small steps stop the parser at the root, before any entity is expanded."""
        parser = _parser(("start",), None)
        with self._explained():
            for chunk in self._chunks(_PROLOG_BYTES, task=None):
                try:
                    parser.feed(chunk)
                finally:
                    root = next((element for _, element in parser.read_events()), None)
                    if root is not None:
                        self._refuse_entities(root)
                if root is not None:
                    return str(root.tag)
            return str(parser.close().tag)

    def _feed(self, kinds: tuple[str, ...], tags: list[str] | None) -> Iterator[tuple[bytes, Any]]:
        parser = _parser(kinds, tags)
        with self._explained():
            for chunk in self._chunks(_CHUNK_BYTES, task="Reading"):
                parser.feed(chunk)
                # libxml2 reads on past a faulty name, and lxml would say so only at the end.
                for fault in parser.feed_error_log.filter_from_errors():
                    raise etree.XMLSyntaxError(fault.message, fault.type, fault.line, fault.column)
                yield chunk, list(parser.read_events())
            parser.close()
            yield b"", list(parser.read_events())

    def _chunks(self, size: int, task: str | None) -> Iterator[bytes]:
        chunks = self.text.chunks(task)
        # Templates leave blank lines above the declaration, where XML allows none.
        first = _LATE_DECLARATION.sub(rb"\2\1", next(chunks, b""), count=1)
        for chunk in chain([first], chunks):
            yield from (chunk[start : start + size] for start in range(0, len(chunk), size))

    def _refuse_entities(self, root: Element) -> None:
        dtd = root.getroottree().docinfo.internalDTD
        if dtd is not None and dtd.entities():
            cause = "the DOCTYPE has entity declarations, which are refused"
            raise InputError(f"{cause}; write their text in place", self.place_of(root))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except etree.XMLSyntaxError as error:
            cause = re.sub(r",? line \d+, column \d+$", "", error.msg).strip().partition("\n")[0]
            place = Place(self.source.name, error.lineno or None)
            if "Excessive depth" in cause:
                raise self.limits.exceeded("depth", place) from error
            if "XML_PARSE_HUGE" in cause or "too big" in cause:
                self.limits.enforce("value_bytes", _LONGEST_TEXT, place)
                raise LimitError(f"a text has more than {_LONGEST_TEXT:,} bytes", place) from error
            raise InputError(f"not well-formed XML: {cause}", place) from error


class _Gauge:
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


def _take(parent: Element, children: list[Element]) -> Iterator[Element]:
    yield from children
    done = sum(child.getparent() is parent for child in children)
    children.clear()  # lxml frees an element at once only if Python holds none of it
    del parent[:done]


def _parser(events: Any, tags: list[str] | None) -> etree.XMLPullParser:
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
