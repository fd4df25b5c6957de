"""The children of a message's `md`, each complete and then forgotten, from bytes that are fed."""

from collections.abc import Generator, Iterator

from fcd.errors import InputError, Place
from fcd.messages.schema import Element, local_name
from fcd.readers.xml.stream import Events, Gauge, Parser, XmlDocument

Child = tuple[Element, int]
"""An element and its line."""

# Rules bring their reference lists along, so they may be larger than a record.
_UNBOUNDED = "data-quality-rules"


class Children:
    """The last child stays in the tree, since it may be open until the next one starts."""

    def __init__(self, document: XmlDocument) -> None:
        self._document = document
        self._parser = Parser(document, ("start",), ["{*}md"], records=["data"])
        self._parent: Element | None = None
        self._started = 0
        """How many children have."""
        self._line_of_last = 0
        self._is_last_wanted = True
        self._gauge = Gauge()

    @property
    def line(self) -> int:
        """Where the parser stands."""
        return self._parser.line

    def feed(self, content: bytes) -> Iterator[Child]:
        for chunk, events in self._parser.feed(content):
            self._find_parent(events)
            if self._parent is None:
                continue
            if self._count_new(self._parent):
                yield from self._take_ended(self._parent)
            elif self._started and local_name(self._parent[0]) != _UNBOUNDED:
                self._gauge.add(chunk, Place(self._document.source.name, self._line_of_last))

    def starts_child(self, content: bytes) -> Generator[Child, None, bool]:
        """Feed content that ends like a start tag. Is it one, of a child, and in no comment?"""
        yield from self.feed(content[:-1])
        earlier = self._started
        yield from self.feed(content[-1:])
        return self._started > earlier

    def pass_over(self, rest_of_child: bytes, line_ends: int) -> Iterator[Child]:
        """Drop the child that has just started, and skip lines after it that were read apart."""
        self._is_last_wanted = False
        yield from self.feed(rest_of_child + b"\n" * line_ends)

    def close(self) -> Iterator[Child]:
        self._find_parent(self._parser.close())
        if self._parent is None:
            root = self._document.root_tag.rpartition("}")[2]
            cause = f"this is no master data message: <{root}> holds no <md>"
            raise InputError(cause, self._document.source.place)
        self._refuse_records_outside(self._parent)
        if self._count_new(self._parent):
            yield from self._take_ended(self._parent)
        if self._started and self._is_last_wanted:
            yield self._parent[0], self._line_of_last

    def _find_parent(self, events: Events) -> None:
        for _, element in events:
            if self._parent is None:
                self._parent = element
            elif self._parent not in element.iterancestors():
                cause = "a second message starts here; a file holds one"
                line = self._parser.line_of(element, is_latest=False)
                raise InputError(cause, Place(self._document.source.name, line))

    def _refuse_records_outside(self, parent: Element) -> None:
        beside = [*parent.itersiblings("{*}data", preceding=True), *parent.itersiblings("{*}data")]
        for record in filter(len, beside):
            place = Place(self._document.source.name, record.sourceline)
            raise InputError("this <data> stands outside of <md>; move it inside", place)

    def _count_new(self, parent: Element) -> int:
        """The children that have started since the last look, which left one in the tree."""
        return len(parent) - 1 if self._started else len(parent)

    def _take_ended(self, parent: Element) -> Iterator[Child]:
        """All but the last."""
        elements = parent[:]
        lines = [self._parser.line_of(each, is_latest=each is elements[-1]) for each in elements]
        if self._started:
            lines[0] = self._line_of_last
        self._started += self._count_new(parent)
        first = 0 if self._is_last_wanted else 1
        self._line_of_last, self._is_last_wanted, self._gauge = lines[-1], True, Gauge()
        yield from zip(elements[first:-1], lines[first:-1], strict=True)
        elements.clear()  # lxml frees an element at once only if Python holds none of it
        del parent[:-1]


def children_of(document: XmlDocument) -> Iterator[Child]:
    children = Children(document)
    for chunk in document.chunks():
        yield from children.feed(chunk)
    yield from children.close()
