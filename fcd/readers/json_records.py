"""JSON and JSON Lines: an array of objects, a run of objects, or an array inside an object."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from fcd.errors import InputError, suggest
from fcd.readers.encoding import Text, decode
from fcd.readers.json_stream import JsonStream
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.cells import record_of
from fcd.tables.collector import Collector, Record
from fcd.tables.table import Table
from fcd.values.text import name_key

_ITEMS_SAMPLED = 100
_ROOT = ""

# What an envelope calls its records, their number, and all else that it says about them.
_PAYLOADS = {"data", "items", "records", "results", "rows", "value", "entries", "content"}
_COUNTS = {"count", "total", "total_count", "totalcount", "@odata.count"}
_METADATA = {
    *("name", "title", "description", "type", "kind", "version", "status", "source", "date"),
    *("created", "generated", "timestamp", "meta", "metadata", "links", "@odata.context"),
    *("page", "offset", "limit", "next", "previous"),
}


@dataclass
class _Candidate:
    """A place in a document where the records might be."""

    terms: set[str] = field(default_factory=set)
    records: int = 0


def read(source: Source, options: ReadOptions) -> Table:
    text = decode(source, options.encoding)
    if not JsonStream(text, options.limits).peek():
        raise InputError("the file is empty", source.place)
    path, warnings = _record_path(text, options)
    collector, stream = Collector(source.name, options.limits), JsonStream(text, options.limits)
    while stream.peek():
        for record in _records_at(stream, path):
            collector.add(record)
    table = collector.finish()
    table.reading = {"encoding": text.encoding, "record": path or None}
    table.warnings += warnings
    return table


def _records_at(stream: JsonStream, path: str) -> Iterator[Record]:
    if path == _ROOT and stream.peek() == "[":
        yield from (_record(stream) for _ in stream.items())
    elif path == _ROOT:
        yield _record(stream)
    elif stream.peek() == "{":
        for key in stream.members():
            if key == path or path.startswith(f"{key}/"):
                yield from _records_at(stream, path[len(key) + 1 :])
            else:
                _skip(stream)
    else:
        _skip(stream)


def _record(stream: JsonStream) -> Record:
    stream.peek()
    place = stream.place
    value = stream.value()
    if not isinstance(value, dict):
        raise InputError('a record must be an object, such as {"id": "S1"}', place)
    return record_of(value, place, stream.limits)


def _skip(stream: JsonStream) -> None:
    for _ in stream.items() if stream.peek() == "[" else [None]:
        stream.value()


def _record_path(text: Text, options: ReadOptions) -> tuple[str, list[str]]:
    """`--record`; else where the rules' terms are; else the shallowest array of objects."""
    stream, place = JsonStream(text, options.limits), text.source.place
    wanted = options.record.strip("/") if options.record is not None else None
    is_lines = text.source.suffix in (".jsonl", ".ndjson")
    if wanted == _ROOT or (wanted is None and (is_lines or stream.peek() != "{")):
        return _ROOT, []
    candidates = {_ROOT: _Candidate(records=1)}
    _survey(stream, _ROOT, candidates)
    if wanted is not None:
        if wanted not in candidates:
            arrays = filter(None, candidates)
            raise InputError(f"there are no records at '{wanted}'{suggest(wanted, arrays)}", place)
        return wanted, []
    if stream.peek():  # JSON Lines under another name
        return _ROOT, []
    path, doubts = _choose(candidates, options.expected_terms)
    return path, [place.describe(doubt) for doubt in doubts]


def _choose(candidates: dict[str, _Candidate], terms: frozenset[str]) -> tuple[str, list[str]]:
    held = {path: len(found.terms & terms) for path, found in candidates.items()}

    def merit(path: str) -> tuple[int, bool, int, int]:
        return held[path], path != _ROOT, -path.count("/"), candidates[path].records

    best = max(candidates, key=merit)
    if best != _ROOT and held[best] == held[_ROOT] > 0:
        tie = f"the rules' terms are both in the document itself and in '{best}'"
        if _is_envelope(candidates[_ROOT], best):
            return best, [f"{tie}; the records are taken from '{best}'; --record / overrides"]
        # As one record the document keeps the array too, so nothing is lost.
        return _ROOT, [f"{tie}; it is taken as one record; --record {best} overrides"]
    others = [path for path in candidates if path not in (_ROOT, best) and candidates[path].records]
    if best == _ROOT or not others:
        return best, []
    return best, [f"the records are taken from '{best}', not '{others[0]}'; --record overrides"]


def _is_envelope(root: _Candidate, path: str) -> bool:
    """The document announces the array as its payload, and says nothing of its own."""
    payload = name_key(path).partition("/")[0]
    members = {term.partition("/")[0] for term in root.terms} - {payload}
    is_announced = payload in _PAYLOADS or not members.isdisjoint(_COUNTS)
    return is_announced and members <= _METADATA | _COUNTS


def _survey(stream: JsonStream, path: str, candidates: dict[str, _Candidate]) -> None:
    """Note every array of objects under the value that comes next, and the terms in each."""
    stream.limits.enforce("depth", path.count("/"), stream.place)
    if stream.peek() == "{":
        for key in stream.members():
            _survey(stream, f"{path}/{key}" if path else key, candidates)
        return
    root = candidates[_ROOT]
    root.terms.add(name_key(path))
    if stream.peek() != "[":
        stream.value()
        return
    array, has_others = _Candidate(), False
    for _ in stream.items():
        item = stream.value()
        has_others |= not isinstance(item, dict)
        if isinstance(item, dict):
            array.records += 1
            if array.records <= _ITEMS_SAMPLED:
                array.terms.update(
                    map(name_key, record_of(item, stream.place, stream.limits).values)
                )
    root.terms.update(f"{name_key(path)}/{term}" for term in array.terms)
    if path and (array.records or not has_others):
        candidates[path] = array
