"""Beside its passed records, a result stores the keys that are deleted, removed or stale."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl
from pydantic import TypeAdapter, with_config

from fcd_runtime.bus.envelope import BYTES_AS_BASE64, folder_of
from fcd_runtime.storage.blobs import BlobRef
from fcd_runtime.storage.formats import read_versioned
from fcd_runtime.storage.payloads import Part, Payloads

FORMAT_VERSION = 1

RECORD_KEY = "dq_record"
"""This column of a frame of keys holds each key as history spells it. No term has its name."""

KEY_FRAMES = ("deleted", "removed", "stale")
_NONE = Part(0)
NO_KEYS = pl.DataFrame(schema={RECORD_KEY: pl.String})


@with_config(BYTES_AS_BASE64)
@dataclass(frozen=True)
class TableChanges:
    """Table changes are frames of keys. Those for the receiver also have the key's terms."""

    deleted: Part = _NONE
    """The sender has deleted these records."""
    removed: Part = _NONE
    stale: Part = _NONE
    is_incomplete: bool = False
    """The snapshot lacks some of the records which the receiver is to keep."""
    kept: int = 0
    """So many records stay although the snapshot lacks them, because of `max_vanished`."""
    is_confirmed: bool = False
    """A steward has let this snapshot pass that limit."""
    format_version: int = field(kw_only=True)

    def blobs(self) -> Iterator[BlobRef]:
        return filter(None, (getattr(self, name).blob for name in KEY_FRAMES))

    def to_json(self) -> str | None:
        """Give the text to store, or None for the many messages that change nothing more."""
        is_plain = self == NO_CHANGES
        return None if is_plain else _CHANGES.dump_json(self, exclude_defaults=True).decode()

    @classmethod
    def from_json(cls, text: str | None) -> "TableChanges":
        if text is None:
            return NO_CHANGES
        return read_versioned(_CHANGES, text, FORMAT_VERSION, "a result")


NO_CHANGES = TableChanges(format_version=FORMAT_VERSION)
_CHANGES = TypeAdapter(TableChanges)


def stored_keys(
    payloads: Payloads, message_id: str, keys: pl.DataFrame, *, as_file: bool = False
) -> Part:
    """Store a frame of keys. Those `as_file` can be removed without a trace in the database."""
    return payloads.put(folder_of(message_id, "keys"), keys, is_first=not as_file)


def keys_at(payloads: Payloads, part: Part) -> pl.DataFrame:
    return payloads.get(part) if part.rows else NO_KEYS
