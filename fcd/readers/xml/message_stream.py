"""A message of any size is read in blocks: regular records by patterns, and all else by lxml."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace

from fcd.errors import InputError, Place
from fcd.messages.model import MessageType
from fcd.messages.parts import MessageParts
from fcd.messages.records import deletion_of, has_pairs, record_of_data
from fcd.messages.schema import Element, is_true, local_name
from fcd.parallel import in_parallel
from fcd.readers.nesting.misplaced import hold_misplaced_objects
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.xml.regular.blocks import RecordRun, RunCollector, blocks_of, run_in
from fcd.readers.xml.stream import LAST_EXACT_LINE, Events, Parser, RecordSize, XmlDocument
from fcd.tables.collector import Record
from fcd.tables.table import Table

# Below this, lxml has read the records before Polars has started.
_WORTH_SPLITTING_BYTES = 2**14
_SECOND_MESSAGE = "a second message starts here; a file holds one"

Child = tuple[Element, int]
"""A child is an element with its line."""

# Rules bring their reference lists along, so they may be larger than a record.
_UNBOUNDED = "data-quality-rules"


def read_streamed(source: Source, options: ReadOptions) -> Table:
    document = XmlDocument(source, options)
    root = document.root_tag
    if root.startswith("{urn:fcd:md:") and not root.startswith("{urn:fcd:md:1}"):
        cause = f"the message is in {root[1:].partition('}')[0]}, which this FCD does not read"
        raise InputError(f"{cause}; upgrade fcd-firewall", source.place)
    is_large = source.size >= _WORTH_SPLITTING_BYTES or source.is_compressed
    # A DOCTYPE may give attributes defaults, which patterns cannot see.
    with_runs = is_large and not document.has_doctype
    try:
        return _MessageReader(document, options, with_runs=with_runs).table()
    except _LateColumnsError:
        return _MessageReader(document, options, with_runs=False).table()


def children_of(document: XmlDocument) -> Iterator[Child]:
    children = _Children(document)
    for chunk in document.chunks():
        yield from children.feed(chunk)
    yield from children.close()


class _LateColumnsError(Exception):
    """The head stands below records whose terms have already taken their places."""


class _MessageReader:
    """The reader's one parser sees the whole message, but only the first regular record of a run.

    So it knows what is a comment and what a namespace, and a fault is always in its words.
    """

    def __init__(self, document: XmlDocument, options: ReadOptions, *, with_runs: bool) -> None:
        self._document, self._options, self._with_runs = document, options, with_runs
        self._file = document.source.name
        self._children = _Children(document)
        self._parts = MessageParts(self._file)
        self._collector = RunCollector(self._file, options.limits)
        self._repeated: set[str] = set()
        self._may_nest = False

    def table(self) -> Table:
        blocks = blocks_of(self._document.chunks())
        with closing(in_parallel(self._with_run, blocks)) as surveyed:
            for block, run in surveyed:
                self._take_all(self._children_in(block, run))
        self._take_all(self._children.close())

        options, place = self._options, self._document.source.place
        message = self._parts.message(
            options.find_list, skip_result_rules=options.skip_result_rules
        )
        table = self._collector.finish()
        if self._may_nest:
            hold_misplaced_objects(table, options.expected_terms)
        table.context = message
        table.warnings += self._document.warnings
        if message.verdict is not None or message.type is MessageType.RES:
            table.shape = replace(table.shape, was_scored=True)
        if message.verdict is not None:
            table.warnings.append(place.describe("the message's levels are measured anew"))
        return table

    def _with_run(self, block: bytes) -> tuple[bytes, RecordRun | None]:
        return block, run_in(block, self._options.limits) if self._with_runs else None

    def _children_in(self, block: bytes, run: RecordRun | None) -> Iterator[Child]:
        children = self._children
        if run is None:
            yield from children.feed(block)
            return
        is_among_children = yield from children.starts_child(block[: run.first_tag_end])
        if is_among_children and self._repeated.isdisjoint(run.columns):
            self._collector.add_run(run, children.parser.line)
            rest_of_first = block[run.first_tag_end : run.first_record_end]
            yield from children.pass_over(rest_of_first, run.line_ends)
            yield from children.feed(block[run.end :])
        else:
            yield from children.feed(block[run.first_tag_end :])

    def _take_all(self, children: Iterator[Child]) -> None:
        for element, line in children:
            place = Place(self._file, line)
            try:
                record = self._read(element, place)
            except InputError as error:
                if LAST_EXACT_LINE < (error.place.line or 0) < line:  # libxml2 has lost count
                    raise type(error)(error.cause, place) from error
                raise
            if record is not None:
                self._collector.add(record)

    def _read(self, element: Element, place: Place) -> Record | None:
        match local_name(element).lower():
            case "data":
                self._may_nest = self._may_nest or not has_pairs(element)
                return record_of_data(element, place, self._repeated, self._options.limits)
            case "removed":
                return deletion_of(element, place, self._repeated)
            case "stale":  # it tells of no change, but must hide no record
                deletion_of(element, place, self._repeated)
                return None
            case "md":
                raise InputError(_SECOND_MESSAGE, place)
        self._parts.add(element)
        if element.tag == "head":
            self._declare_columns(element)
        return None

    def _declare_columns(self, head: Element) -> None:
        for column in head.iterfind("columns/column"):
            if self._collector.has_runs:
                raise _LateColumnsError
            name = column.get("term", "")
            if is_true(column, "repeated"):
                self._repeated.add(name)
            self._collector.declare(name, repeated=name in self._repeated)


class _Children:
    """The children of a message's `md` are parsed from the bytes that are fed, then forgotten.

    The last child stays in the tree, since it may be open until the next one starts.
    """

    def __init__(self, document: XmlDocument) -> None:
        self._document = document
        self.parser = Parser(document, ("start",), ["{*}md"], records=["data"])
        self._parent: Element | None = None
        self._started = 0
        """So many children have started."""
        self._line_of_last = 0
        self._is_last_wanted = True
        self._size = RecordSize()

    def feed(self, content: bytes) -> Iterator[Child]:
        for chunk, events in self.parser.feed(content):
            self._find_parent(events)
            if self._parent is None:
                continue
            if self._count_new(self._parent):
                yield from self._take_ended(self._parent)
            elif self._started and local_name(self._parent[0]) != _UNBOUNDED:
                self._size.add(chunk, Place(self._document.source.name, self._line_of_last))

    def starts_child(self, content: bytes) -> Generator[Child, None, bool]:
        """Feed content that ends like a start tag, and tell if it starts a child, in no comment."""
        yield from self.feed(content[:-1])
        earlier = self._started
        yield from self.feed(content[-1:])
        return self._started > earlier

    def pass_over(self, rest_of_child: bytes, line_ends: int) -> Iterator[Child]:
        """Drop the child that has just started, and skip lines after it that were read apart."""
        self._is_last_wanted = False
        yield from self.feed(rest_of_child + b"\n" * line_ends)

    def close(self) -> Iterator[Child]:
        self._find_parent(self.parser.close())
        if self._parent is None:
            cause = f"this is no master data message: <{self._document.root_name}> holds no <md>"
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
                line = self.parser.line_of(element, is_latest=False)
                raise InputError(_SECOND_MESSAGE, Place(self._document.source.name, line))

    def _refuse_records_outside(self, parent: Element) -> None:
        beside = [*parent.itersiblings("{*}data", preceding=True), *parent.itersiblings("{*}data")]
        for record in filter(len, beside):
            place = Place(self._document.source.name, record.sourceline)
            raise InputError("this <data> stands outside of <md>; move it inside", place)

    def _count_new(self, parent: Element) -> int:
        """Count the children that have started since the last look, which left one in the tree."""
        return len(parent) - 1 if self._started else len(parent)

    def _take_ended(self, parent: Element) -> Iterator[Child]:
        """Give all children but the last, and remove them from the tree."""
        elements = parent[:]
        lines = [self.parser.line_of(each, is_latest=each is elements[-1]) for each in elements]
        if self._started:
            lines[0] = self._line_of_last
        self._started += self._count_new(parent)
        first = 0 if self._is_last_wanted else 1
        self._line_of_last, self._is_last_wanted, self._size = lines[-1], True, RecordSize()
        yield from zip(elements[first:-1], lines[first:-1], strict=True)
        elements.clear()  # lxml frees an element at once only if Python holds none of it
        del parent[:-1]
