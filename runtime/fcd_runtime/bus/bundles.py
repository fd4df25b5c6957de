"""Small messages that wait together, with one plan and one list of columns, go on as one.

A query takes about as long for a thousand records as for one. Nothing waits to be bundled, so the
bundles grow only with the load. A bundle stays one envelope along its route, since taking it apart
after each service would cost more than the scoring.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from fcd.option_values import LOCAL
from fcd.tables.few import joined
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.bus.lanes import lane_of
from fcd_runtime.storage.payloads import Part, is_inline

_MOST_MESSAGES, _MOST_RECORDS, _MOST_BYTES = 1000, 10_000, 16 * 2**20


def bundled(envelopes: Iterable[Envelope]) -> list[Envelope]:
    alike: dict[Hashable, list[Envelope]] = {}
    for envelope in envelopes:
        alike.setdefault(kind_of(envelope), []).append(envelope)
    return [_merged(run) for group in alike.values() for run in _runs(group)]


def _is_open(envelope: Envelope) -> bool:
    """Tell whether it may be bundled. One with blobs may not: they are removed by its id."""
    if not envelope.is_small or envelope.is_sealed or envelope.failure is not None:
        return False
    return envelope.engine == LOCAL and all(map(is_inline, envelope.added.values()))


def kind_of(envelope: Envelope) -> Hashable:
    """Give a key that envelopes share if they can be bundled with each other."""
    if not _is_open(envelope):
        return object()
    way = envelope.route, envelope.sender, envelope.receiver, envelope.format_version
    return way, lane_of(envelope), envelope.plan, envelope.shape, envelope.records[0].cells is None


def _runs(envelopes: Sequence[Envelope]) -> Iterator[list[Envelope]]:
    run: list[Envelope] = []
    messages = records = size = 0
    for envelope in envelopes:
        own_records = sum(message.records for message in envelope.messages)
        own_size = sum(max(message.size, message.weight) for message in envelope.messages)
        messages += len(envelope.messages)
        records, size = records + own_records, size + own_size
        if run and (messages > _MOST_MESSAGES or records > _MOST_RECORDS or size > _MOST_BYTES):
            yield run
            run, messages, records, size = [], len(envelope.messages), own_records, own_size
        run.append(envelope)
    yield run


def _merged(envelopes: Sequence[Envelope]) -> Envelope:
    first = envelopes[0]
    if len(envelopes) == 1:
        return first
    messages = tuple(message for each in envelopes for message in each.messages)
    records = [part for each in envelopes for part in each.records]
    if cells := [part.cells for part in records if part.cells]:
        records = [Part(sum(part.rows for part in records), cells=joined(cells))]
    added = {
        service: tuple(part for each in envelopes for part in each.added[service])
        for service in first.added
    }
    return replace(first, messages=messages, records=tuple(records), added=added)
