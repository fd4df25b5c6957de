"""A message of any size, block by block: regular records by patterns, and all else by lxml."""

from collections.abc import Iterator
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
from fcd.readers.xml.children import Child, Children
from fcd.readers.xml.regular.blocks import Run, blocks_of, run_in
from fcd.readers.xml.regular.collector import RunCollector
from fcd.readers.xml.stream import LAST_EXACT_LINE, XmlDocument
from fcd.tables.collector import Record
from fcd.tables.table import Table

# Below this, lxml has read the records before Polars has started.
_WORTH_SPLITTING_BYTES = 2**14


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
        return _Reading(document, options, with_runs=with_runs).table()
    except _LateColumnsError:
        return _Reading(document, options, with_runs=False).table()


class _LateColumnsError(Exception):
    """The head stands below records whose terms have already taken their places."""


class _Reading:
    """One parser sees the whole message, but of a run of regular records only the first.

    So it knows what is a comment and what a namespace, and a fault is always in its words.
    """

    def __init__(self, document: XmlDocument, options: ReadOptions, *, with_runs: bool) -> None:
        self._document, self._options, self._with_runs = document, options, with_runs
        self._file = document.source.name
        self._children = Children(document)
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

    def _with_run(self, block: bytes) -> tuple[bytes, Run | None]:
        return block, run_in(block, self._options.limits) if self._with_runs else None

    def _children_in(self, block: bytes, run: Run | None) -> Iterator[Child]:
        children = self._children
        if run is None:
            yield from children.feed(block)
            return
        is_among_children = yield from children.starts_child(block[: run.first_tag_end])
        if is_among_children and self._repeated.isdisjoint(run.columns):
            self._collector.add_run(run, children.line)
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
                raise InputError("a second message starts here; a file holds one", place)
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
