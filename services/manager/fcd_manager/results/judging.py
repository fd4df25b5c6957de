"""The measurers' columns give each record its verdict, and each message its result.

A large message is judged batch by batch. Small ones come as a bundle in one batch, which is judged
at once and must then be split among them. Records that came as plain lists are split and stored as
plain lists, because making and encoding frames would be much of a one-record message's time.
`bench/shortcuts.py` measures that.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import accumulate, chain

import polars as pl

from fcd.caches import cached_by_width
from fcd.parallel import in_parallel
from fcd.report.outline import ReportOutline
from fcd.scoring.changes import AS_SENT
from fcd.scoring.judge import broken_limits
from fcd.scoring.outputs import by_verdict
from fcd.scoring.scorer import ScoredBatch
from fcd.scoring.tally import Tally, counters, counts_by_message
from fcd.tables.few import sliced
from fcd.tables.queries import select_columns
from fcd.tables.table import ACCURACY, COMPLETENESS, OFFSET, PASSED, RECORD
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.results.identity import is_keyed, keys_in
from fcd_manager.results.repairs import repair_digests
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

_Broken = tuple[tuple[str, str], ...]
"""Each broken dataset limit has its id and its reason."""


_Messages = Mapping[int, EnvelopeMessage]
"""Each message stands under the number of records that come before its own in the envelope."""


@dataclass(frozen=True)
class _JudgedBatch:
    scored: ScoredBatch
    records: pl.DataFrame
    findings: Mapping[ResultSide, pl.DataFrame]


class Judge:
    """A judge makes the results of the messages in one envelope."""

    def __init__(self, store: RecordStore, envelope: Envelope) -> None:
        self._store, self._envelope = store, envelope
        self._plan = store.plans.get(envelope.plan)
        self._senders = self._receivers = store.program(envelope)
        if self._plan.receiver or self._plan.withhold:
            self._receivers = store.plans.program(envelope.plan, envelope.shape, for_receiver=True)
        self.layout = self._new_layout()
        self._digest = self.layout.store(store.blobs)  # an unused one may be gone

    def results(self) -> dict[str, StoredResult]:
        """Give the results by their messages' ids.

        Whether a message breaks a dataset limit shows only at its end. It is then judged again.
        """
        offsets = accumulate((message.records for message in self._envelope.messages), initial=0)
        messages = dict(zip(offsets, self._envelope.messages, strict=False))
        judge = self._of_small if self._envelope.is_small else self._of_large
        results = dict(judge(messages, ()))

        @cache
        def limits_broken(counts: tuple[int, ...], deleted: int, is_part: bool) -> _Broken:
            tally = Tally(Counter(dict(zip(self.layout.counters, counts, strict=True))))
            return tuple(broken_limits(self._senders, tally, deleted, is_part).items())

        again: dict[_Broken, dict[int, EnvelopeMessage]] = defaultdict(dict)
        for offset, message in messages.items():
            result = results[message.id]
            broken = limits_broken(result.counts, message.deleted, message.is_part)
            if broken and not message.is_revision:
                again[broken][offset] = message
                parts = chain(result.records, *result.findings.values())
                self._store.blobs.discard(part.blob for part in parts if part.blob)
        for broken, some in again.items():
            results.update(judge(some, broken))
        return results

    def _of_large(self, messages: _Messages, broken: _Broken) -> Iterator[tuple[str, StoredResult]]:
        """Judge the batches of one message in parallel, and store each as it comes."""
        (message,) = messages.values()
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
        levels = tuple(total.completeness.items()), tuple(total.accuracy.items())
        result = self._result(message, broken, records, findings, self._counts_of(total), levels)
        yield message.id, replace(result, examples={s: t.examples for s, t in examples.items()})

    def _of_small(self, messages: _Messages, broken: _Broken) -> Iterator[tuple[str, StoredResult]]:
        """Judge the messages of one batch at once, and split the batch among them."""
        (batch,) = self._measured()
        if len(messages) < len(self._envelope.messages):
            batch = batch.filter(pl.col(OFFSET).is_in(list(messages)))
        judged, as_cells = self._judge(batch, broken), self._envelope.records[0].cells is not None
        splitter = partial(BundleSplitter, self._store.payloads, as_cells=as_cells)
        records, frame = splitter(judged.records), judged.scored.frame
        findings = {side: splitter(found) for side, found in judged.findings.items()}
        completeness, accuracy = frame[COMPLETENESS].to_list(), frame[ACCURACY].to_list()
        all_counts = [self._counts_of(judged.scored.tally)]
        if len(messages) > 1:
            all_counts = counts_by_message(self._senders, frame, self.layout.counters)
        stop = 0
        for (offset, message), counts in zip(messages.items(), all_counts, strict=True):
            start, stop = stop, stop + message.records
            own = records.of(message, offset)
            its_findings = {side: each.of(message, offset) for side, each in findings.items()}
            levels = _counted(completeness[start:stop]), _counted(accuracy[start:stop])
            yield message.id, self._result(message, broken, own, its_findings, counts, levels)

    def _result(
        self,
        message: EnvelopeMessage,
        broken: _Broken,
        records: Iterable[Part],
        findings: Mapping[ResultSide, Iterable[Part]],
        counts: tuple[int, ...],
        levels: tuple[Levels, Levels],
    ) -> StoredResult:
        return StoredResult(
            self._digest,
            message.sha256,
            tuple(records),
            {side: tuple(parts) for side, parts in findings.items()},
            counts,
            *levels,
            dict(broken),
            message.provenance,
            format_version=FORMAT_VERSION,
        )

    def _counts_of(self, tally: Tally) -> tuple[int, ...]:
        return tuple(tally.counts[name] for name in self.layout.counters)

    def _measured(self) -> Iterator[pl.DataFrame]:
        """Give each batch with the measurers' columns, and with the receiver's values."""
        envelope, store = self._envelope, self._store
        for index, batch in enumerate(store.batches(envelope).plain()):
            added = {name: store.added(envelope, name, index) for name in envelope.added}
            decoded = [each.alias(decoded_key(each.name)) for each in added.pop(FCD110, ())]
            measured = [column for columns in added.values() for column in columns]
            if MEASURE130 not in added:
                levels = [view.accuracy for view in self._senders.views]
                levels += [AS_SENT[ACCURACY]] if self._plan.cleans else []
                batch = batch.with_columns(pl.lit(None, pl.Float64).alias(each) for each in levels)
            yield batch.hstack([*measured, *decoded])

    def _judge(self, batch: pl.DataFrame, broken: _Broken) -> _JudgedBatch:
        senders, receivers = self._senders, self._receivers
        scored = ScoredBatch.of(senders, batch, (), dict(broken))
        own = scored.findings_for(senders)
        theirs = own if receivers is senders else scored.findings_for(receivers)
        if self._plan.withhold:
            passed = scored.frame.filter(PASSED)
            theirs = theirs.join(passed, on=RECORD, how="semi", maintain_order="left")
        findings = {ResultSide.SENDER: own, ResultSide.RECEIVER: theirs}
        keys = [keys_in(senders, batch)] if is_keyed(self._plan) else []
        further = [*_decoded(scored), *keys, *repair_digests(senders, batch)]
        return _JudgedBatch(scored, scored.records.hstack(further), findings)

    def _layout_key(self) -> Hashable:
        own = self._envelope
        return self._store, own.plan, own.shape, own.sender, own.receiver, own.engine

    @cached_by_width(lambda layout: layout.width, _layout_key)
    def _new_layout(self) -> ResultLayout:
        envelope, senders = self._envelope, self._senders
        sender = SideTerms(senders.columns, ReportOutline.of(senders), envelope.sender.organization)
        outline = ReportOutline.of(self._receivers)
        receiver = SideTerms(envelope.decoded, outline, envelope.receiver.organization)
        return ResultLayout(
            envelope.plan,
            envelope.visited,
            envelope.engine,
            envelope.shape.has_surplus,
            self._plan.withhold,
            tuple(counters(senders)),
            {ResultSide.SENDER: sender, ResultSide.RECEIVER: receiver},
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
    """A splitter cuts a frame, which is in the order of its records, into its messages' parts."""

    def __init__(self, payloads: Payloads, frame: pl.DataFrame, *, as_cells: bool) -> None:
        self._payloads, self._frame = payloads, frame
        self._cells = frame.to_dict(as_series=False) if as_cells else None
        self._numbers: list[int] = frame[RECORD].to_list()

    def of(self, message: EnvelopeMessage, offset: int) -> Payload:
        """Store one message's rows, with its records numbered from 1 again."""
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
