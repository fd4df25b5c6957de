"""An HTTP body is taken as it streams in: the records alone, or a form with rules beside them."""

from pathlib import PurePosixPath
from typing import Annotated

from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from fcd.databases import TableAddress
from fcd.errors import InputError
from fcd.limits import Limits
from fcd.readers.source import Source, Upload
from fcd_manager.submissions.intake import Intake
from fcd_runtime.web.requests import provided

_PARTS = {"records": "message_bytes", "rules": "body_bytes", "provenance": "body_bytes"}
_LONGEST_ADDRESS = 1000
_SUFFIXES = {
    b"text/csv": ".csv",
    b"application/json": ".json",
    b"application/x-ndjson": ".jsonl",
    b"application/xml": ".xml",
    b"text/xml": ".xml",
}


async def receive_parts(request: Request, name: str | None, limits: Limits) -> dict[str, Source]:
    """Give the part `records`, and from a form also any `rules` and `provenance`."""
    kind, options = parse_options_header(request.headers.get("content-type"))
    if kind != b"multipart/form-data":
        upload = Upload(file_name_of(name) or f"message{_SUFFIXES.get(kind, '')}", limits)
        async for chunk in request.stream():
            upload.write(chunk)
        return {"records": upload.finish()}
    try:
        form = _MultipartForm(options.get(b"boundary", b""), name, limits)
        async for chunk in request.stream():
            form.parser.write(chunk)
    except FormParserError as error:
        raise InputError(f"the form cannot be read: {error}") from error
    if not form.is_complete or "records" not in form.uploads:
        raise InputError("the form is cut off, or has no part 'records'")
    return {part: upload.finish() for part, upload in form.uploads.items()}


def file_name_of(name: str | None) -> str:
    """Make a name that only labels a message and tells its format, and never names a path.

    A table's address stays whole, without any password. The server never opens it.
    """
    if name and len(name) <= _LONGEST_ADDRESS and (address := TableAddress.parse(name)):
        return "".join(filter(str.isprintable, str(address)))
    return "".join(filter(str.isprintable, PurePosixPath(name or "").name))[-200:]


class _MultipartForm:
    def __init__(self, boundary: bytes, name: str | None, limits: Limits) -> None:
        self.uploads: dict[str, Upload] = {}
        self.is_complete = False
        self._name, self._limits = name, limits
        self._headers = bytearray()
        self.parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._headers.clear,
                "on_header_value": lambda data, start, end: self._headers.extend(data[start:end]),
                "on_header_end": lambda: self._headers.extend(b"\n"),
                "on_headers_finished": self._start_part,
                "on_part_data": lambda data, start, end: self._current.write(data[start:end]),
                "on_end": self._end,
            },
        )

    def _start_part(self) -> None:
        values = (parse_options_header(bytes(line)) for line in self._headers.splitlines())
        options = next((options for kind, options in values if kind == b"form-data"), {})
        part = options.get(b"name", b"").decode(errors="replace")
        if part not in _PARTS or part in self.uploads:
            raise InputError(f"the form takes one each of {', '.join(_PARTS)}, and no '{part}'")
        given = self._name if part == "records" else None
        name = file_name_of(given or options.get(b"filename", b"").decode(errors="replace"))
        self._current = self.uploads[part] = Upload(name or part, self._limits, _PARTS[part])

    def _end(self) -> None:
        self.is_complete = True


OpenIntake = Annotated[Intake, provided("intake")]
