"""Gives the verdicts on measured messages, and makes their results."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate

import polars as pl

from fcd.caches import cached_by_width
from fcd.parallel import in_parallel
from fcd.report.outline import ReportOutline
from fcd.scoring.judge import broken_limits
from fcd.scoring.outputs import by_verdict
from fcd.scoring.scorer import ScoredBatch
from fcd.scoring.tally import Tally, counters, counts_by_message
from fcd.tables.few import sliced
from fcd.tables.queries import select_columns
from fcd.tables.table import ACCURACY, COMPLETENESS, OFFSET, PASSED, RECORD
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.results.identity import is_keyed, keys_in
from fcd_manager.results.stored_results import (
    FORMAT_VERSION,
    Levels,
    ResultLayout,
    ResultSide,
    SideTerms,
    StoredResult,
    decoded_key,
)
from fcd_runtime.bus.envelope import FCD110, MEASURE130, Envelope, EnvelopeMessage, folder_of
from fcd_runtime.storage.payloads import Part, Payload, Payloads

Broken = tuple[tuple[str, str], ...]
"""The id and the reason of each broken dataset limit."""


@dataclass(frozen=True)
class _Judged:
    scored: ScoredBatch
    records: pl.DataFrame
    findings: Mapping[ResultSide, pl.DataFrame]


class Judging:
    """Whether a message breaks a dataset limit shows only at its end. Then it is judged again."""

    def __init__(self, store: RecordStore, envelope: Envelope) -> None:
        self._store, self._envelope = store, envelope
        plans = self._store.plans
        self._plan = plans.get(envelope.plan)
        self._senders = self._receivers = self._store.program(envelope)
        if self._plan.receiver or self._plan.withhold:
            self._receivers = plans.program(envelope.plan, envelope.shape, for_receiver=True)
        self._layout = self._new_layout()
        self._digest = self._layout.store(self._store.blobs)  # an unused one may be gone
        self.passed: Counter[str] = Counter()
        """By message, how many records passed."""

    def results(self) -> dict[str, StoredResult]:
        if not self._envelope.is_small:
            return {self._envelope.id: self._of_large(())}
        return dict(self._of_small())

    def _of_large(self, broken: Broken) -> StoredResult:
        (message,) = self._envelope.messages
        total, examples = Tally(), {side: Tally() for side in ResultSide}
        records: list[Part] = []
        findings: dict[ResultSide, list[Part]] = {side: [] for side in ResultSide}
        with self._store.blobs.several_at_once() as blobs:
            put = partial(Payloads(blobs).put, folder_of(message.id, "result"))
            for judged in in_parallel(lambda batch: self._judge(batch, broken), self._measured()):
                is_first = not records
                total.add(judged.scored.tally)
                records.append(put(judged.records, is_first=is_first))
                for side, found in judged.findings.items():
                    findings[side].append(put(found, is_first=is_first))
                    examples[side].add_examples(found)
        limits = broken_limits(self._senders, total, message.deleted, message.is_part)
        if limits and not (broken or message.is_revision):
            parts = [*records, *(part for own in findings.values() for part in own)]
            self._store.blobs.discard(part.blob for part in parts if part.blob)
            return self._of_large(tuple(limits.items()))
        self.passed[message.id] = total.passed
        return StoredResult(
            self._digest,
            message.sha256,
            tuple(records),
            {side: tuple(parts) for side, parts in findings.items()},
            self._counts_of(total),
            tuple(total.completeness.items()),
            tuple(total.accuracy.items()),
            dict(broken),
            message.provenance,
            {side: each.examples for side, each in examples.items()},
            format_version=FORMAT_VERSION,
        )

    def _of_small(self) -> Iterator[tuple[str, StoredResult]]:
        (batch,) = self._measured()
        messages = self._envelope.messages
        offsets = accumulate((message.records for message in messages), initial=0)
        by_offset = dict(zip(offsets, messages, strict=False))

        @cache
        def limits_broken(counts: tuple[int, ...], deleted: int, is_part: bool) -> Broken:
            tally = Tally(Counter(dict(zip(self._layout.counters, counts, strict=True))))
            return tuple(broken_limits(self._senders, tally, deleted, is_part).items())

        passed = self._layout.counters.index(PASSED)
        again: dict[Broken, dict[int, EnvelopeMessage]] = defaultdict(dict)
        for offset, result in self._split(batch, by_offset, ()):
            message = by_offset[offset]
            broken = limits_broken(result.counts, message.deleted, message.is_part)
            if broken and not message.is_revision:
                again[broken][offset] = message
            else:
                self.passed[message.id] = result.counts[passed]
                yield message.id, result
        for broken, some in again.items():
            theirs = batch.filter(pl.col(OFFSET).is_in(list(some)))
            for offset, result in self._split(theirs, some, broken):
                yield some[offset].id, result

    def _split(
        self, batch: pl.DataFrame, messages: Mapping[int, EnvelopeMessage], broken: Broken
    ) -> Iterator[tuple[int, StoredResult]]:
        """Judge the messages of a batch at once, and give each its own, numbered from 1."""
        judged = self._judge(batch, broken)
        as_cells = self._envelope.records[0].cells is not None
        cutter = partial(BundleSplitter, self._store.payloads, as_cells=as_cells)
        records = cutter(judged.records)
        findings = {side: cutter(found) for side, found in judged.findings.items()}
        completeness, accuracy = (
            judged.scored.frame[level].to_list() for level in (COMPLETENESS, ACCURACY)
        )
        all_counts = [self._counts_of(judged.scored.tally)]
        if len(messages) > 1:
            all_counts = counts_by_message(
                self._senders, judged.scored.frame, self._layout.counters
            )
        stop = 0
        for (offset, message), counts in zip(messages.items(), all_counts, strict=True):
            start, stop = stop, stop + message.records
            result = StoredResult(
                self._digest,
                message.sha256,
                records.of(message, offset),
                {side: found.of(message, offset) for side, found in findings.items()},
                counts,
                _counted(completeness[start:stop]),
                _counted(accuracy[start:stop]),
                dict(broken),
                message.provenance,
                format_version=FORMAT_VERSION,
            )
            yield offset, result

    def _counts_of(self, tally: Tally) -> tuple[int, ...]:
        return tuple(tally.counts[name] for name in self._layout.counters)

    def _measured(self) -> Iterator[pl.DataFrame]:
        """Each batch with the measurers' columns, and the receiver's values that go with it."""
        envelope, store = self._envelope, self._store
        for index, batch in enumerate(store.batches(envelope).plain()):
            added = {name: store.added(envelope, name, index) for name in envelope.added}
            decoded = [each.alias(decoded_key(each.name)) for each in added.pop(FCD110, ())]
            measured = [column for columns in added.values() for column in columns]
            if MEASURE130 not in added:
                levels = (view.accuracy for view in self._senders.views)
                batch = batch.with_columns(pl.lit(None, pl.Float64).alias(each) for each in levels)
            yield batch.hstack([*measured, *decoded])

    def _judge(self, batch: pl.DataFrame, broken: Broken) -> _Judged:
        senders, receivers = self._senders, self._receivers
        scored = ScoredBatch.of(senders, batch, (), dict(broken))
        own = scored.findings_for(senders)
        theirs = own if receivers is senders else scored.findings_for(receivers)
        if self._plan.withhold:
            theirs = theirs.join(
                scored.frame.filter(PASSED), on=RECORD, how="semi", maintain_order="left"
            )
        findings = {ResultSide.SENDER: own, ResultSide.RECEIVER: theirs}
        keys = [keys_in(senders, batch)] if is_keyed(self._plan) else []
        return _Judged(scored, scored.records.hstack([*_decoded(scored), *keys]), findings)

    def _layout_key(self) -> Hashable:
        own = self._envelope
        return self._store, own.plan, own.shape, own.sender, own.receiver, own.engine

    @cached_by_width(lambda layout: layout.width, _layout_key)
    def _new_layout(self) -> ResultLayout:
        envelope, senders = self._envelope, self._senders
        sides = {
            ResultSide.SENDER: SideTerms(
                senders.columns, ReportOutline.of(senders), envelope.sender.organization
            ),
            ResultSide.RECEIVER: SideTerms(
                envelope.decoded, ReportOutline.of(self._receivers), envelope.receiver.organization
            ),
        }
        return ResultLayout(
            envelope.plan,
            envelope.visited,
            envelope.engine,
            envelope.shape.has_surplus,
            self._plan.withhold,
            tuple(counters(senders)),
            sides,
            is_keyed(self._plan),
        )


def _decoded(scored: ScoredBatch) -> Iterable[pl.Series]:
    """Give the columns whose values differ in the receiver's copy."""
    suffix, frame = decoded_key(""), scored.frame
    values = {
        name.removesuffix(suffix): pl.col(name) for name in frame.columns if name.endswith(suffix)
    }
    chosen = {decoded_key(key): value for key, value in by_verdict(values).items()}
    build = partial(select_columns, columns=chosen)
    return scored.program.run((suffix, *values), build, frame) if values else ()


def _counted(levels: list[float | None]) -> Levels:
    counts = Counter(levels).items() if levels[1:] else [(levels[0], 1)]
    return tuple((level, records) for level, records in counts if level is not None)


class BundleSplitter:
    """For a frame in record order."""

    def __init__(self, payloads: Payloads, frame: pl.DataFrame, *, as_cells: bool) -> None:
        self._payloads, self._frame = payloads, frame
        self._cells = frame.to_dict(as_series=False) if as_cells else None
        self._numbers: list[int] = frame[RECORD].to_list()

    def of(self, message: EnvelopeMessage, offset: int) -> Payload:
        """Its records are numbered from 1 again."""
        start = bisect_right(self._numbers, offset)
        stop = bisect_right(self._numbers, offset + message.records)
        if start == stop:
            return (Part(0),)
        numbers = [number - offset for number in self._numbers[start:stop]]
        if self._cells is not None:
            return (Part(len(numbers), cells=sliced(self._cells, start, stop) | {RECORD: numbers}),)
        own = self._frame.slice(start, len(numbers))
        own.replace_column(own.get_column_index(RECORD), pl.Series(RECORD, numbers, pl.Int64))
        return self._payloads.put_all(folder_of(message.id, "result"), [own])
