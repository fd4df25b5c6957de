"""Encoding and decoding on the bus. A message comes by twice."""

from dataclasses import replace

import polars as pl

from fcd.bus.envelope import FCD110, Envelope
from fcd.bus.service import Service, Workshop
from fcd.tables.engine import evaluate
from fcd_110.coding import decode, encode


def service(workshop: Workshop) -> Service:
    def work(envelope: Envelope) -> Envelope:
        if envelope.shape.is_encoded:
            return _decoded(envelope, workshop)
        return replace(envelope, shape=encode(workshop.plans.get(envelope.plan), envelope.shape))

    return Service(FCD110, work)


def _decoded(envelope: Envelope, workshop: Workshop) -> Envelope:
    """The originals stay. The receiver's values go beside them, as columns of their own."""
    program = workshop.program(envelope)
    decoding = decode(program)
    envelope = replace(envelope, decoded=decoding.columns)
    if not decoding.values:
        return envelope

    def mapped(batch: pl.DataFrame) -> pl.DataFrame:
        ready = program.steps.provide(batch.lazy(), decoding.values.values())
        return evaluate(ready.select(**decoding.values))

    batches = workshop.batches(envelope).plain(program.steps.inputs_of(decoding.values.values()))
    return envelope.with_added(FCD110, workshop.keep(envelope, map(mapped, batches)))
