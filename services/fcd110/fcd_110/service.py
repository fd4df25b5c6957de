"""FCD.110's service gets each message twice from the bus: to encode it, and to decode it."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import polars as pl
from cachetools import cached

from fcd.caches import cached_by_width
from fcd.scoring.program import Program
from fcd_110.coding import Decoding, decode, encode
from fcd_runtime.bus.envelope import FCD110, Envelope
from fcd_runtime.bus.service import PayloadStore, Service

# Messages of one feed share their plan and their columns.
_encoded = cached_by_width(lambda shape: len(shape.columns))(encode)
_decoding_of = cached(WeakKeyDictionary[Program, Decoding](), lambda program: program)(decode)


def service(store: PayloadStore) -> Service:
    def work(envelope: Envelope) -> Envelope:
        if envelope.shape.is_encoded:
            return _decoded(envelope, _decoding_of(store.program(envelope)), store)
        return replace(envelope, shape=_encoded(store.plans.get(envelope.plan), envelope.shape))

    return Service(FCD110, work)


def _decoded(envelope: Envelope, decoding: Decoding, store: PayloadStore) -> Envelope:
    """Add the receiver's values as columns of their own. The originals stay."""
    program = store.program(envelope)
    envelope = replace(envelope, decoded=decoding.columns)
    if not decoding.values:
        return envelope

    def build(frame: pl.LazyFrame) -> pl.LazyFrame:
        return program.steps.select(frame, decoding.values)

    batches = store.batches(envelope).plain(program.steps.inputs_of(decoding.values.values()))
    mapped = (program.run(FCD110, build, batch) for batch in batches)
    return envelope.with_added(FCD110, store.keep(envelope, mapped))
