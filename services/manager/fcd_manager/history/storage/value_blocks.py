"""A value block holds its records in columns, as a message does, and not in a row for each."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl
from pydantic import TypeAdapter, with_config

from fcd.caches import cached_by_width
from fcd.checks.parameters import PARAMETERS
from fcd.scoring.findings import AS_DATA
from fcd.tables.table import ACCURACY, COMPLETENESS, RECORD, Shape
from fcd_manager.feeds.tables import new_id
from fcd_manager.results.identity import MESSAGE, NUMBER
from fcd_runtime.bus.envelope import BYTES_AS_BASE64
from fcd_runtime.storage.blobs import BlobRef
from fcd_runtime.storage.formats import read_versioned
from fcd_runtime.storage.payloads import Part, Payloads

FORMAT_VERSION = 2
FOLDER = "history"

FINDINGS_SCHEMA = pl.Schema(
    {name: AS_DATA[name] for name in (RECORD, "check", "column", "severity", "reason", PARAMETERS)}
)


def schema_of(shape: Shape) -> dict[str, pl.DataType]:
    origin = {RECORD: pl.Int64(), MESSAGE: pl.String(), NUMBER: pl.Int64()}
    return origin | shape.schema | dict.fromkeys([COMPLETENESS, ACCURACY], pl.Float64())


@with_config(BYTES_AS_BASE64)
@dataclass(frozen=True)
class BlockContent:
    records: Part
    findings: Part
    format_version: int
    """The block's shape, and the revisions that point to it, have this version too."""

    @classmethod
    def stored(
        cls, payloads: Payloads, shape: Shape, records: pl.DataFrame, findings: pl.DataFrame
    ) -> "BlockContent":
        """Store the records, and those of the findings that are theirs."""
        folder = f"{FOLDER}/{new_id()}"
        findings = findings.join(records, on=RECORD, how="semi", maintain_order="left")
        frames = records.select(list(schema_of(shape))), findings.select(list(FINDINGS_SCHEMA))
        first, second = (payloads.put_alone(folder, frame) for frame in frames)
        return cls(first, second, FORMAT_VERSION)

    def blobs(self) -> Iterator[BlobRef]:
        return filter(None, (self.records.blob, self.findings.blob))

    def to_json(self) -> str:
        return _CONTENT.dump_json(self, exclude_defaults=True).decode()

    @classmethod
    def from_json(cls, text: str) -> "BlockContent":
        return read_versioned(_CONTENT, text, FORMAT_VERSION, "a record's history")


def shape_to_json(shape: Shape) -> str:
    return _SHAPE.dump_json(shape, exclude_defaults=True).decode()


@cached_by_width(lambda shape: len(shape.columns))
def shape_from_json(text: str) -> Shape:
    return _SHAPE.validate_json(text)


_CONTENT, _SHAPE = TypeAdapter(BlockContent), TypeAdapter(Shape)
