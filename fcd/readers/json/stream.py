"""A stream walks JSON of any size, and decodes one value at a time. Numbers keep their spelling."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from fcd.errors import InputError, Place
from fcd.limits import NO_LIMITS, RECORD_BYTES, RECORD_PARTS, Limits, refuse_huge_record
from fcd.readers.encoding import Text
from fcd.readers.json import odata
from fcd.tables.cells import ExactText

_SPACE = re.compile(r"[ \t\r\n]*")
# A value cut off by the end of the buffer fails within this distance of it, strings aside.
_LONGEST_TOKEN = 16
_LONGEST_ESCAPE = len(r"\u0000")
_DEEPEST = 256

_AFTER_A_COMMA = ("expecting value", "expecting a name", "expecting property name")
# What people and their tools leave in JSON, by its first character.
_STRAYS = {
    "": "the text ends too early",
    **dict.fromkeys("/#", "it has no comments; remove this one"),
    "`": "remove the Markdown fence (```) around it",
    **dict.fromkeys("'\u201c\u201d\u201e", 'texts and names need straight double quotes (")'),
}


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        repeated = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise InputError(f"an object has the key '{repeated}' twice")
    return found


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=ExactText, parse_int=ExactText, parse_constant=str
)
_SKIPPER = json.JSONDecoder(parse_float=len, parse_int=len)


def value_of(text: str) -> Any:
    """Decode JSON that is known to be well-formed, as a database's is."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise NO_LIMITS.exceeded("depth") from None


class JsonStream:
    def __init__(self, text: Text, limits: Limits, decoder: json.JSONDecoder = _DECODER) -> None:
        self.limits, self._decoder = limits, decoder
        self._file = text.source.name
        self._pieces = text.strings(task="Reading")
        self._buffer = ""
        self._position = 0
        self._line, self._counted = 1, 0
        self.may_be_odata = False

    @property
    def place(self) -> Place:
        """Give the place of the next value, once `peek` has passed the space before it."""
        self._line += self._buffer.count("\n", self._counted, self._position)
        self._counted = self._position
        return Place(self._file, self._line)

    def peek(self) -> str:
        """Give the next character that is no space, or nothing at the end."""
        while True:
            space = _SPACE.match(self._buffer, self._position)
            self._position = space.end() if space else self._position
            if self._position < len(self._buffer) or not self._extend():
                return self._buffer[self._position : self._position + 1]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                near_end = error.pos >= len(self._buffer) - _LONGEST_TOKEN
                is_in_text = error.msg.startswith("Unterminated")
                if is_in_text:
                    least = (len(self._buffer) - error.pos) // _LONGEST_ESCAPE
                    self.limits.enforce("value_bytes", least, self.place)
                if (near_end or is_in_text) and self._extend():
                    continue
                self._position = error.pos
                raise self.malformed(error.msg.removesuffix(" at").lower()) from None
            except RecursionError:
                raise self.limits.exceeded("depth", self.place) from None
            except InputError as error:
                raise InputError(error.cause, self.place) from None
            if end < len(self._buffer) - _LONGEST_TOKEN or not self._extend():
                self._position = end
                return value

    def skip(self, depth: int = 0) -> None:
        """Pass the value that comes next, however large it is."""
        start = self.peek()
        if start not in ("[", "{"):
            self.value()
            return
        self.refuse_depth(depth)
        try:
            self._position = _SKIPPER.raw_decode(self._buffer, self._position)[1]
        except (json.JSONDecodeError, RecursionError):
            for _ in self.items() if start == "[" else self.members():
                self.skip(depth + 1)

    def refuse_depth(self, depth: int) -> None:
        """Refuse a document that is nested too deep. A record has a closer limit."""
        if depth > _DEEPEST:
            raise self.limits.exceeded("depth", self.place)

    def items(self) -> Iterator[None]:
        """Stop before each item of the array that comes next; the caller must read it."""
        return self._separated("[", "]")

    def members(self) -> Iterator[str]:
        """Stop before each value of the object that comes next; the caller must read it."""
        for _ in self._separated("{", "}"):
            if self.peek() != '"':
                raise self.malformed("expecting a name in double quotes")
            key = self.value()
            self._expect(":")
            yield key

    def malformed(self, cause: str) -> InputError:
        found = self.peek()
        if found in ("]", "}") and cause.startswith(_AFTER_A_COMMA):
            cause += f"; a comma may not come last before '{found}'"
        if cause.startswith("expecting") or not found:
            cause = _STRAYS.get(found, cause)
        return InputError(f"not valid JSON: {cause}", self.place)

    def _separated(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        if self.peek() != closing:
            yield
            while self.peek() != closing:
                self._expect(",")
                yield
        self._expect(closing)

    def _expect(self, character: str) -> None:
        if self.peek() != character:
            raise self.malformed(f"expecting '{character}'")
        self._position += 1

    def _extend(self) -> bool:
        """Drop what has been read, and add about as much as remains. False at the end."""
        rest, more = self._buffer[self._position :], ""
        parts = _parts_in(rest)
        refuse_huge_record(self.place, size=len(rest), parts=parts)
        while len(more) <= min(len(rest), RECORD_BYTES - len(rest)) and parts <= RECORD_PARTS:
            if (piece := next(self._pieces, None)) is None:
                break
            more += piece
            parts += _parts_in(piece) if len(rest) > RECORD_PARTS else 0
        if more:
            self._line += self._buffer.count("\n", self._counted, self._position)
            self._buffer, self._position, self._counted = rest + more, 0, 0
            self.may_be_odata = self.may_be_odata or any(m in self._buffer for m in odata.MARKS)
        return bool(more)


def _parts_in(text: str) -> int:
    return text.count(",") + text.count("[") + text.count("{")
