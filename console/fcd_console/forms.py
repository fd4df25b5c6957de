"""Several pages share these parts of forms: names to choose from, and a file with its preview.

The macros are `reading_fields` in `forms.html`, and `with_preview` in `previews.html`.
"""

from collections.abc import Mapping
from typing import Any

from fcd.errors import InputError, Place
from fcd.option_values import CHARACTER_OPTIONS, WORDS
from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.tables.table import Table
from fcd_console.page_requests import PageRequest
from fcd_dictionary.rule_sets.rule_sets import list_rule_sets
from fcd_dictionary.terms.vocabularies import list_vocabularies
from fcd_manager.access.applications import list_applications
from fcd_manager.feeds.feeds import list_feeds
from fcd_runtime.reader_settings import ReaderSettings


def application_names(request: PageRequest) -> list[str]:
    return [each.name for each in request.read_all(list_applications)]


def feed_names(request: PageRequest) -> list[str]:
    return [each.name for each in request.read_all(list_feeds)]


def rule_set_names(request: PageRequest) -> list[str]:
    return [each.name for each in request.read_all(list_rule_sets)]


def vocabulary_names(request: PageRequest) -> list[str]:
    return [each.name for each in request.read_all(list_vocabularies)]


def reader_settings(request: PageRequest) -> ReaderSettings:
    given: dict[str, Any] = {name: request.text(name) for name in ReaderSettings.model_fields}
    given["columns"] = given["columns"] and [name.strip() for name in given["columns"].split("\n")]
    return ReaderSettings(**given)


def reader_fields(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Write stored reading options as a form shows them, for `reader_settings` to read back."""
    fields = dict(stored)
    for word, characters in WORDS.items():
        fields |= {name: word for name in CHARACTER_OPTIONS if stored.get(name) == characters}
    if columns := stored.get("columns"):
        fields["columns"] = "\n".join(columns)
    return fields


def uploaded_table(
    request: PageRequest, expected: frozenset[str] = frozenset()
) -> tuple[Table, Place]:
    source = request.file("file")
    given = reader_settings(request).model_dump(exclude_none=True)
    unpacked = source.unpacked(request.limits, "body_bytes")
    with request.reading([unpacked]):
        return read_table(unpacked, ReadOptions(**given, expected_terms=expected)), source.place


def mark_sent(request: PageRequest) -> str | None:
    """Give the mark of the preview that is to be saved. Without one, the file is only previewed."""
    mark = request.text("seen") or (request.text("refused") if request.caller.may_stop else None)
    request.as_of = request.http.state.opened_at  # every reply shows a new preview
    return mark


def number_in(request: PageRequest, field: str) -> int:
    text = request.typed(field)
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise InputError("this form is not whole; load it again")
    return int(text)
