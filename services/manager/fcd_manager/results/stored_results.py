"""A result is stored with its findings and counts, so reading it runs no check again.

The rest of its report is the same for all results of a plan, and is stored once, as their layout.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import groupby
from typing import Any

import polars as pl
from pydantic import TypeAdapter, with_config

from fcd.messages.model import ProvenanceEvent
from fcd.report.outline import ReportOutline
from fcd.scoring.tally import Tally
from fcd.tables.few import frame_of, joined
from fcd.tables.table import PASSED, Column
from fcd_runtime.bus.envelope import BYTES_AS_BASE64
from fcd_runtime.storage.blobs import BlobRef, Blobs
from fcd_runtime.storage.earlier_findings import findings_as_data
from fcd_runtime.storage.formats import read_versioned
from fcd_runtime.storage.payloads import Part, Payload, Payloads

FORMAT_VERSION = 2

Levels = tuple[tuple[float, int], ...]
"""Each level comes with the number of records that have it."""


class ResultSide(StrEnum):
    SENDER = "sender"
    RECEIVER = "receiver"


def decoded_key(key: str) -> str:
    """Name the column in which a batch holds the receiver's values, beside the originals."""
    return f"{key}.decoded"


def layout_file(digest: str) -> BlobRef:
    return BlobRef(f"layouts/{digest}.json", digest)


@dataclass(frozen=True)
class SideTerms:
    """A side's terms are its own names for the columns and for the report's outline."""

    columns: tuple[Column, ...]
    outline: ReportOutline
    organization: str


@dataclass(frozen=True)
class ResultLayout:
    """Results share a layout if they have one plan, one list of columns and the same two ends."""

    plan: str
    services: tuple[str, ...]
    engine: str
    has_surplus: bool
    withhold: bool
    counters: tuple[str, ...]
    sides: dict[ResultSide, SideTerms]
    has_keys: bool = False
    """Each record is stored with its key, as history spells it."""
    format_version: int = FORMAT_VERSION

    @property
    def width(self) -> int:
        return len(self.sides[ResultSide.SENDER].columns)

    def store(self, blobs: Blobs) -> str:
        return blobs.put("layouts", self._json, ".json").sha256

    @cached_property
    def _json(self) -> bytes:
        return _LAYOUT.dump_json(self)

    @classmethod
    def load(cls, blobs: Blobs, digest: str) -> "ResultLayout":
        text = blobs.get(layout_file(digest))
        return read_versioned(_LAYOUT, text, FORMAT_VERSION, "a result's layout")


@with_config(BYTES_AS_BASE64)
@dataclass(frozen=True)
class StoredResult:
    layout: str
    sha256: str
    records: Payload
    findings: dict[ResultSide, Payload]
    """The findings are in the same batches as the records."""
    counts: tuple[int, ...]
    """The counts are in the order of the layout's `counters`."""
    completeness: Levels
    accuracy: Levels
    broken: dict[str, str]
    provenance: tuple[ProvenanceEvent, ...]
    examples: dict[ResultSide, dict[str, list[dict[str, Any]]]] = field(default_factory=dict)
    """A small message stores no examples, since its findings are as quickly read."""
    format_version: int = field(kw_only=True)

    def passed(self, layout: ResultLayout) -> int:
        return self.counts[layout.counters.index(PASSED)]

    def tally(self, layout: ResultLayout) -> Tally:
        counts = Counter(dict(zip(layout.counters, self.counts, strict=True)))
        return Tally(counts, Counter(dict(self.completeness)), Counter(dict(self.accuracy)))

    def to_json(self) -> str:
        return _RESULT.dump_json(self, exclude_defaults=True).decode()

    @classmethod
    def from_json(cls, text: str) -> "StoredResult":
        return read_versioned(_RESULT, text, FORMAT_VERSION, "a result")


_LAYOUT = TypeAdapter(ResultLayout)
_RESULT = TypeAdapter(StoredResult)


def read_findings(
    payloads: Payloads, parts: Iterable[Part], schema: Mapping[str, pl.DataType]
) -> pl.DataFrame:
    """Give the schema's columns of all the parts, one below the other."""
    either, frames = {**schema, "message": pl.String()}, []
    for columns, alike in groupby((p for p in parts if p.rows), lambda p: tuple(p.cells or ())):
        if columns:
            frames.append(frame_of(joined([part.cells or {} for part in alike]), either))
        else:
            frames += [payloads.get(part, either) for part in alike]
    chosen = [pl.DataFrame([each[key] for key in schema]) for each in map(findings_as_data, frames)]
    return pl.concat(chosen, rechunk=True) if chosen else pl.DataFrame(schema=schema)
