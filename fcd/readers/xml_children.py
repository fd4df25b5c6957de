"""The children of a message's `md`, each complete and then forgotten, from bytes that are fed."""

import re
from collections.abc import Generator, Iterator

from fcd.errors import InputError, Place
from fcd.messages.schema import Element, local_name
from fcd.readers.xml_stream import CHUNK_BYTES, LAST_EXACT_LINE, Events, Gauge, XmlDocument

Child = tuple[Element, int]
"""An element and its line."""

_START_OF_RECORD = re.compile(
    rb"""<(?:[\w.-]++:)?data(?:\s(?:[^<>"']|"[^<"]*+"|'[^<']*+')*+|/)?>""", re.IGNORECASE
)
# Rules bring their reference lists along, so they may be larger than a record.
_UNBOUNDED = "data-quality-rules"


class Children:
    """The last child stays in the tree, since it may be open until the next one starts."""

    def __init__(self, document: XmlDocument) -> None:
        self._document = document
        self._parser = document.parser(("start",), ["{*}md"])
        self._parent: Element | None = None
        self._started = 0
        self._line_of_last = 0
        self._is_last_wanted = True
        self._gauge = Gauge()
        self.line = 1
        """Where the parser stands."""

    def feed(self, content: bytes) -> Iterator[Child]:
        """libxml2 cannot tell an element's line past 65,534. There each record's is counted."""
        start = 0
        if self.line + content.count(b"\n") > LAST_EXACT_LINE:
            for tag in _START_OF_RECORD.finditer(content):
                yield from self._feed(content[start : tag.start()])
                if (yield from self._feed(tag[0])):
                    self._line_of_last = self.line
                start = tag.end()
        yield from self._feed(content[start:])

    def starts_child(self, content: bytes) -> Generator[Child, None, bool]:
        """Feed content that ends like a start tag. Is it one, of a child, and in no comment?"""
        yield from self.feed(content[:-1])
        return (yield from self._feed(content[-1:]))

    def pass_over(self, rest_of_child: bytes, line_ends: int) -> Iterator[Child]:
        """Drop the child that has just started, and skip lines after it that were read apart."""
        self._is_last_wanted = False
        yield from self._feed(rest_of_child + b"\n" * line_ends)

    def close(self) -> Iterator[Child]:
        self._find_parent(self._parser.close())
        if self._parent is None:
            root = self._document.root_tag.rpartition("}")[2]
            cause = f"this is no master data message: <{root}> holds no <md>"
            raise InputError(cause, self._document.source.place)
        yield from self._take_ended(self._parent)
        if self._started and self._is_last_wanted:
            yield self._parent[0], self._line_of_last

    def _feed(self, content: bytes) -> Generator[Child, None, bool]:
        """Returns whether a child has started."""
        started = self._started
        for start in range(0, len(content), CHUNK_BYTES):
            chunk, earlier = content[start : start + CHUNK_BYTES], self._started
            self._find_parent(self._parser.feed(chunk))
            if self._parent is not None:
                yield from self._take_ended(self._parent)
                if 0 < earlier == self._started and local_name(self._parent[0]) != _UNBOUNDED:
                    self._gauge.add(chunk, Place(self._document.source.name, self._line_of_last))
            self.line += chunk.count(b"\n")
        return self._started > started

    def _find_parent(self, events: Events) -> None:
        for _, element in events:
            if self._parent is None:
                self._parent = element
            elif self._parent not in element.iterancestors():
                cause = "a second message starts here; a file holds one"
                raise InputError(cause, self._document.place_of(element))

    def _take_ended(self, parent: Element) -> Iterator[Child]:
        if len(parent) <= min(self._started, 1):
            return
        elements = parent[:]
        lines = [self._line_of(element) for element in elements]
        if self._started:
            lines[0] = self._line_of_last
        self._started += len(elements) - min(self._started, 1)
        first = 0 if self._is_last_wanted else 1
        self._line_of_last, self._is_last_wanted, self._gauge = lines[-1], True, Gauge()
        yield from zip(elements[first:-1], lines[first:-1], strict=True)
        elements.clear()  # lxml frees an element at once only if Python holds none of it
        del parent[:-1]

    def _line_of(self, element: Element) -> int:
        """For a child that started in the latest chunk, which starts at `self.line`."""
        return max(self._document.place_of(element).line or 0, self.line)


def children_of(document: XmlDocument) -> Iterator[Child]:
    children = Children(document)
    for chunk in document.chunks():
        yield from children.feed(chunk)
    yield from children.close()
