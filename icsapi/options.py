"""The further keywords of `Client.publish` and `Request.answer`."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from fcd.errors import suggest
from icsapi.errors import Refused


class ReadingOptions(TypedDict, total=False):
    """How to read a file. What is left out is detected."""

    format: str | None
    encoding: str | None
    delimiter: str | None
    quote: str | None
    escape: str | None
    short_rows: bool | None
    header_row: int | None
    columns: Sequence[str] | None
    sheet: str | int | None
    record: str | None


class AnswerOptions(ReadingOptions, total=False):
    feed: str | None
    provenance: list[dict[str, Any]] | None
    """Of a result that is passed on."""


class PublishOptions(AnswerOptions, total=False):
    request_id: str | None
    snapshot: bool | None
    """On a snapshot feed, it says whether these are all your records, or only some."""


def refuse_unknown(options: Mapping[str, object]) -> None:
    known = PublishOptions.__annotations__
    for name in options:
        if name not in known:
            raise Refused(f"unknown option '{name}'{suggest(name, known)}", "unusable")
