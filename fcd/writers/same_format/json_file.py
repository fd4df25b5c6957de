"""JSON is copied as it streams by. Only a record with a change is written anew."""

import codecs
import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import IO, Any

from fcd.errors import NOWHERE
from fcd.limits import NO_LIMITS
from fcd.readers.encoding import Text
from fcd.readers.json.records import RecordFinder, record_paths
from fcd.readers.json.stream import JsonStream
from fcd.readers.source import Source
from fcd.tables.cells import ExactText, record_of, text_of
from fcd.tables.collector import Record
from fcd.values.text import name_key
from fcd.writers.same_format.records import (
    Change,
    CleanedRecords,
    Slot,
    filled_paths,
    slots_to_change,
)

_LITERAL = re.compile(r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_MARGIN = re.compile(r"\r?\n[ \t]*")


def write(records: CleanedRecords, source: Source, file: IO[bytes]) -> list[str]:
    text = Text(source, records.original.table.reading["encoding"])
    stream = _CopyingStream(text, file)
    paths = record_paths(text, records.original.options, stream.peek())[0]
    changer = _RecordChanger(stream, records.changes())
    while stream.peek():
        deque(changer.records_at(paths), maxlen=0)
    return []


class _CopyingStream(JsonStream):
    """This stream writes out all that it passes, except what is replaced."""

    def __init__(self, text: Text, file: IO[bytes]) -> None:
        super().__init__(text, NO_LIMITS)
        self._copy, self._copied = file, 0
        self._encoder = codecs.getincrementalencoder(text.encoding)()
        self._is_unicode = codecs.lookup(text.encoding).name.startswith("utf")

    def change_next(self, changes: Sequence[Change]) -> None:
        self._write(self._passed())
        record, sent = self.value(), self._passed()
        if changes:
            _change(record, changes)
            margins = _MARGIN.findall(sent) or [""]
            sent = self._dumped(record, margins[-1], margins[0][len(margins[-1]) :])
        self._write(sent)

    def _dumped(self, value: Any, margin: str, step: str) -> str:
        """Write a value with these indents. Unlike `json.dumps`, this keeps a number's digits."""
        if isinstance(value, ExactText):
            return value
        if not (value and isinstance(value, dict | list)):
            return json.dumps(value, ensure_ascii=not self._is_unicode)
        inner, is_object = margin + step, isinstance(value, dict)
        items = [
            f"{self._dumped(each, '', '')}: {self._dumped(value[each], inner, step)}"
            if is_object
            else self._dumped(each, inner, step)
            for each in value
        ]
        body = inner + f",{inner or ' '}".join(items) + margin
        return f"{{{body}}}" if is_object else f"[{body}]"

    def _passed(self) -> str:
        start, self._copied = self._copied, self._position
        return self._buffer[start : self._position]

    def _write(self, text: str) -> None:
        self._copy.write(self._encoder.encode(text))

    def _extend(self) -> bool:
        self._write(self._passed())
        has_more = super()._extend()
        self._copied = self._position
        return has_more


class _RecordChanger(RecordFinder):
    def __init__(self, stream: _CopyingStream, changes: Iterator[list[Change]]) -> None:
        super().__init__(stream)
        self._copier, self._changes = stream, changes

    def record(self, _key: str | None, /) -> Record:
        self._copier.change_next(next(self._changes, ()))
        return Record(0)


def _change(record: dict[str, Any], changes: Sequence[Change]) -> None:
    added = [slot for path in filled_paths(changes) for slot in _make(record, path)]
    found = slots_to_change(_slots_in(record), changes, lambda: record_of(record, NOWHERE).values)
    for (holder, key), text, is_typed in found:
        is_typed |= isinstance(holder[key], bool)
        holder[key] = ExactText(text) if text and is_typed and _LITERAL.fullmatch(text) else text
    for holder, key in reversed(added):
        if not holder[key]:
            del holder[key]


def _make(value: Any, path: str) -> Iterator[Slot]:
    """Add the members on the path that are absent, in each item of an array, and yield them."""
    if isinstance(value, list):
        for item in value:
            yield from _make(item, path)
    elif isinstance(value, dict):
        own = (key for key in value if f"{name_key(path)}/".startswith(f"{name_key(key)}/"))
        name = max(own, key=len, default=path.partition("/")[0])
        rest = "/".join(path.split("/")[name.count("/") + 1 :])
        if name not in value:
            yield value, name
        if value.get(name) is None:
            value[name] = {} if rest else None
        yield from _make(value[name], rest) if rest else ()


def _slots_in(holder: Any) -> Iterator[tuple[Slot, str | None]]:
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if isinstance(value, dict | list):
            yield from _slots_in(value)
        else:
            yield (holder, key), None if value is None else text_of(value)
