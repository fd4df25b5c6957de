"""The fields of `reading_fields` in `forms.html`, which say how a file is read."""

from collections.abc import Mapping
from typing import Any

from fcd.option_values import CHARACTER_OPTIONS, WORDS
from fcd_console.visit import Visit
from fcd_runtime.reader_settings import ReaderSettings


def reader_settings(visit: Visit) -> ReaderSettings:
    given: dict[str, Any] = {name: visit.text(name) for name in ReaderSettings.model_fields}
    given["columns"] = given["columns"] and [name.strip() for name in given["columns"].split("\n")]
    return ReaderSettings(**given)


def reader_fields(stored: Mapping[str, Any]) -> dict[str, Any]:
    fields = dict(stored)
    for word, characters in WORDS.items():
        fields |= {name: word for name in CHARACTER_OPTIONS if stored.get(name) == characters}
    if columns := stored.get("columns"):
        fields["columns"] = "\n".join(columns)
    return fields
