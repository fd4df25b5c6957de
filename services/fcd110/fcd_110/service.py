"""Encoding and decoding on the bus. A message comes by twice."""

from dataclasses import replace

import polars as pl

from fcd.caches import emptied_cache
from fcd_110.coding import Decoding, decode, encode
from fcd_runtime.bus.envelope import FCD110, Envelope
from fcd_runtime.bus.service import PayloadStore, Service

_KEPT = 128


def service(workshop: PayloadStore) -> Service:
    # Messages of one feed share their plan and their columns.
    encoded, decoding_of = emptied_cache(_KEPT)(encode), emptied_cache(_KEPT)(decode)

    def work(envelope: Envelope) -> Envelope:
        if envelope.shape.is_encoded:
            return _decoded(envelope, decoding_of(workshop.program(envelope)), workshop)
        return replace(envelope, shape=encoded(workshop.plans.get(envelope.plan), envelope.shape))

    return Service(FCD110, work)


def _decoded(envelope: Envelope, decoding: Decoding, workshop: PayloadStore) -> Envelope:
    """The originals stay. The receiver's values go beside them, as columns of their own."""
    program = workshop.program(envelope)
    envelope = replace(envelope, decoded=decoding.columns)
    if not decoding.values:
        return envelope

    def mapped(batch: pl.DataFrame) -> pl.DataFrame:
        return program.run(
            FCD110, lambda frame: program.steps.select(frame, decoding.values), batch
        )

    batches = workshop.batches(envelope).plain(program.steps.inputs_of(decoding.values.values()))
    return envelope.with_added(FCD110, workshop.keep(envelope, map(mapped, batches)))
