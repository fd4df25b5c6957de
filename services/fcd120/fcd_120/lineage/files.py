"""A file of events holds one object, an array, or one on each line. It may be gzipped."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from fcd.errors import InputError, Place
from fcd.limits import NO_LIMITS
from fcd.readers.encoding import Text, decode_unicode
from fcd.readers.json.stream import JsonStream
from fcd.readers.source import Source

_LINES_TO_TRY, _BYTES_TO_TRY = 5, 2**22


def events_in(source: Source) -> Iterator[tuple[Place, Any]]:
    """Yield each event with its place, or the error of a line that is no JSON.

    The next line may be sound. In a file that has no lines, the error is raised instead.
    """
    text = decode_unicode(source)
    return _lines(text) if _has_lines(text) else _values(text)


def parsed(content: bytes, place: Place) -> Any:
    """Parse JSON, which may hold NaN, as Python's own producers write it."""
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        at = Place(place.file, place.line or error.lineno, error.colno)
        raise InputError(f"not valid JSON: {error.msg.removesuffix(' at').lower()}", at) from None
    except UnicodeDecodeError:
        raise InputError("not valid JSON: it is not in UTF-8", place) from None
    except (RecursionError, ValueError):
        raise InputError("the JSON is nested too deep, or has an endless number", place) from None


def _has_lines(text: Text) -> bool:
    """Tell whether at least half of the first lines are each a whole object."""
    with text.open() as file:
        start = file.read(_BYTES_TO_TRY)
    lines = list(islice(filter(bytes.strip, start.splitlines()), _LINES_TO_TRY))
    whole = 0
    for line in lines:
        with suppress(InputError):
            whole += line.startswith(b"{") and bool(parsed(line, text.source.place))
    return whole * 2 >= len(lines) > 0 and not lines[0].lstrip().startswith(b"[")


def _lines(text: Text) -> Iterator[tuple[Place, Any]]:
    with text.open() as file:
        for number, line in enumerate(file, 1):
            place = Place(text.source.name, number)
            try:
                value = parsed(line, place) if line.strip() else []
            except InputError as error:
                value = InputError(error.cause)
            yield from ((place, each) for each in (value if isinstance(value, list) else [value]))


def _values(text: Text) -> Iterator[tuple[Place, Any]]:
    stream = JsonStream(text, NO_LIMITS, json.JSONDecoder(parse_int=_whole_number))
    if not stream.peek():
        raise InputError("the file is empty", text.source.place)
    while start := stream.peek():
        for _ in stream.items() if start == "[" else [None]:
            stream.peek()
            yield stream.place, stream.value()


def _whole_number(digits: str) -> int | float:
    """Read a number of thousands of digits as a float, since `int` refuses it."""
    return int(digits) if len(digits) < 1000 else float(digits)
