"""A Spark job measures one message. Its executors read and write the blob store."""

import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl
from pyspark.sql import SparkSession

from fcd.spark.blocks import BLOCK, Packet, SparkTable, pickled_packet, unpickled
from fcd.spark.job import JobInputs, ScoringJob
from fcd.tables.table import Shape
from fcd_runtime.bus.envelope import Envelope, folder_of
from fcd_runtime.bus.service import WORK, PayloadStore
from fcd_runtime.storage.payloads import Payload, Payloads

if TYPE_CHECKING:
    from fcd_runtime.bus.measuring import Measurer


def measure_on_spark(
    spark: SparkSession, measurer: "Measurer", envelope: Envelope, store: PayloadStore
) -> Payload:
    """Return the added columns. Each attempt has its own folder, which only these parts name."""
    payloads, parts, shape = store.payloads, envelope.records, envelope.shape
    folder = f"{folder_of(envelope.id, WORK)}/{uuid.uuid4().hex}"
    program = store.program(envelope)

    def measure(
        setting: JobInputs, blocks: Iterator[tuple[Packet, pl.DataFrame]]
    ) -> Iterator[Packet]:
        with payloads.blobs.several_at_once() as blobs:
            for block, batch in blocks:
                columns = measurer.measure(setting.program, batch)
                part = Payloads(blobs).put(folder, columns, is_first=not block.key)
                yield pickled_packet(block.key, BLOCK, part)

    blocks = SparkTable.stored(
        spark, shape, [part.rows for part in parts], _Fetching(payloads, parts, shape)
    )
    job = ScoringJob(
        blocks, program.plan, shape, envelope.messages[0].clock, store.rulings(envelope)
    )
    try:
        written = job.map(measure, compares=measurer.compares(program)).collect()
    except BaseException:
        with suppress(OSError):
            store.blobs.remove(folder)
        raise
    finally:
        job.close()
    return tuple(unpickled(row.data) for row in sorted(written))


@dataclass(frozen=True)
class _Fetching:
    payloads: Payloads
    parts: Payload
    shape: Shape

    def __call__(self, number: int, _data: bytes, keys: Collection[str]) -> pl.DataFrame:
        schema = {key: dtype for key, dtype in self.shape.schema.items() if key in keys}
        return self.payloads.get(self.parts[number], schema)
