"""JSON records are an array of objects, a run of objects, or objects deeper in a document."""

from collections.abc import Iterator, Sequence

from fcd.errors import InputError
from fcd.readers.encoding import Text, decode
from fcd.readers.json import odata
from fcd.readers.json.odata import is_annotation
from fcd.readers.json.stream import JsonStream
from fcd.readers.nesting.choice import choose, no_records_at, paths_in, refuse_columns_as_a_record
from fcd.readers.nesting.misplaced import hold_misplaced_objects
from fcd.readers.nesting.outline import ANY, KEY, Branch, OutlineBuilder, Path, ends_with
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.cells import record_of, with_decimal_points
from fcd.tables.collector import Collector, Record
from fcd.tables.table import Table

_ROOT: Path = ()
_LINES = (".jsonl", ".ndjson")

_ITEMS_SAMPLED = 200


def read(source: Source, options: ReadOptions) -> Table:
    text = decode(source, options.encoding)
    stream = JsonStream(text, options.limits)
    if not (first := stream.peek()):
        raise InputError("the file is empty", source.place)
    paths, doubts = record_paths(text, options, first)
    collector, finder = Collector(source.name, options.limits), RecordFinder(stream)
    while stream.peek():
        for record in finder.records_at(paths):
            collector.add(record)
    shown = ", ".join("/".join(path) for path in paths)
    if not finder.has_arrived:
        raise no_records_at(shown, _outline_of(JsonStream(text, options.limits)), source.place)
    if options.record and paths[1:]:
        _refuse_absent_paths(paths, _outline_of(JsonStream(text, options.limits)), source)
    table = collector.finish()
    if options.record is None and first == "{" and source.suffix not in _LINES:
        refuse_columns_as_a_record(table, source.place)
    hold_misplaced_objects(table, options.expected_terms, finder.names)
    table.reading = {"encoding": text.encoding, "record": shown or None}
    table.warnings += map(source.place.describe, doubts)
    return table


def record_paths(text: Text, options: ReadOptions, first: str) -> tuple[list[Path], list[str]]:
    if options.record is not None:
        wanted = (path.strip("/") for path in paths_in(options.record))
        return [tuple(path.split("/")) if path else _ROOT for path in wanted], []
    if first != "{" or text.source.suffix in _LINES:
        return [_ROOT], []
    stream = JsonStream(text, options.limits)
    root = _outline_of(stream)
    if stream.peek():  # JSON Lines under another name
        return [_ROOT], []
    if _holds_columns(root):
        cause = "this is a data frame by its columns; save it with orient='records'"
        raise InputError(f"{cause}, or name the records with --record", text.source.place)
    choice = choose(root, options.expected_terms, text.source.place)
    return [branch.path for branch in choice.branches], choice.doubts


def _refuse_absent_paths(paths: Sequence[Path], root: Branch, source: Source) -> None:
    """Refuse a path that leads nowhere: among several, it would lose its records unnoticed."""
    present = [tuple("/".join(each.path).split("/")) for each in root.walk()]
    for path in filter(None, paths):
        if not any(len(each) == len(path) and ends_with(each, path) for each in present):
            raise no_records_at("/".join(path), root, source.place)


class RecordFinder:
    """The finder follows paths through objects and arrays, and holds no more than one record."""

    def __init__(self, stream: JsonStream) -> None:
        self._stream = stream
        self.has_arrived = False
        self.names: set[str] = set()
        """These are the names of the records' own members."""

    def records_at(
        self, paths: Sequence[Path], key: str | None = None, depth: int = 0
    ) -> Iterator[Record]:
        """Give the records in the next value. `key` is its name, where a `*` led to it."""
        stream = self._stream
        stream.refuse_depth(depth)
        self.has_arrived |= _ROOT in paths
        if stream.peek() == "[":
            for _ in stream.items():
                if _ROOT in paths and stream.peek() != "[":
                    yield self.record(key)
                else:
                    yield from self.records_at(paths, key, depth + 1)
        elif _ROOT in paths and (depth == 0 or stream.peek() != "n"):  # null is an empty list
            yield self.record(key)
        elif stream.peek() == "{" and paths:
            yield from self._in_members(paths, key, depth)
        else:
            stream.skip()

    def _in_members(self, paths: Sequence[Path], key: str | None, depth: int) -> Iterator[Record]:
        is_keyed = any(path[0] == ANY for path in paths)
        self.has_arrived |= (ANY,) in paths
        for name in self._stream.members():
            rests = [rest for path in paths if (rest := _after(name, path)) is not None]
            if rests and not (is_keyed and odata.is_annotation(name)):
                yield from self.records_at(rests, name if is_keyed else key, depth + 1)
            else:
                self._stream.skip()

    def record(self, key: str | None, /) -> Record:
        stream = self._stream
        is_object, place = stream.peek() == "{", stream.place
        value = stream.value()
        if not is_object:
            raise InputError('a record must be an object, such as {"id": "S1"}', place)
        if key is not None and KEY in value:
            raise InputError(f"the record has two terms named '{KEY}'", place)
        self.names.update(value)
        try:
            data = odata.data_of(value) if stream.may_be_odata else value
        except RecursionError:
            raise stream.limits.exceeded("depth", place) from None
        record = record_of(data if key is None else {KEY: key, **data}, place, stream.limits)
        if "__metadata" in value:  # OData 2 sends a decimal as a text
            record.exact = {*record.exact, *with_decimal_points(record.values)}
        return record


def _after(name: str, path: Path) -> Path | None:
    """Give the rest of a path that starts with this member, whose name may hold slashes."""
    if path[0] in (name, ANY):
        return path[1:]
    steps = tuple(name.split("/"))
    return path[len(steps) :] if path[: len(steps)] == steps else None


def _outline_of(stream: JsonStream) -> Branch:
    """Outline the value that comes next."""
    outline = OutlineBuilder("", stream.place, stream.limits)
    _note(stream, outline, outline.root, depth=0)
    for branch in outline.root.walk():
        # An array of texts is a repeated term, and no list of records.
        branch.repeats &= bool(branch.count) or not branch.is_term
        branch.has_arrays &= not branch.count
        branch.is_term |= not branch.children
    return outline.root


def _note(stream: JsonStream, outline: OutlineBuilder, branch: Branch, depth: int) -> None:
    stream.refuse_depth(depth)
    start = stream.peek()
    branch.count += start == "{"
    if start == "[":
        branch.repeats = True
        for _ in stream.items():
            branch.has_arrays |= stream.peek() == "["
            _note(stream, outline, branch, depth + 1)
    elif start == "{" and branch.count <= _ITEMS_SAMPLED:
        for name in stream.members():
            if is_annotation(name):
                stream.skip()
            else:
                _note(stream, outline, outline.child(branch, name), depth + 1)
    else:
        branch.is_term |= start not in "{n"  # a null may stand for an object
        stream.skip()


def _holds_columns(root: Branch) -> bool:
    """Tell whether it is a data frame as pandas saves it by default, or with `orient="split"`."""
    members = root.children
    if members.keys() in ({"columns", "data"}, {"columns", "index", "data"}):
        return not members["data"].children
    rows = (member.children.keys() for member in members.values() if not member.repeats)
    numbered = [names for names in rows if "0" in names and "".join(names).isdigit()]
    return 0 < len(numbered) == len(members)
