"""Takes a record's values out of a message that a feed keeps."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import accumulate
from typing import Any

import polars as pl

from fcd.scoring.rulings import RulingKind
from fcd.tables.table import RECORD, ROW, TIDY
from fcd_manager.feeds.tables import StoredMessage
from fcd_manager.results.stored_results import StoredResult
from fcd_manager.retention.rewriting import Edit, Rewriter
from fcd_manager.retention.traces import Traces
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.earlier_findings import clashes_as_data
from fcd_runtime.storage.payloads import Part, Payload

_NOTICE = "a record has been erased from this result; the counts still include it"


def redact(rewriter: Rewriter, message: StoredMessage, traces: Traces) -> None:
    """As sent, the record leaves an empty row, since rows are numbered by their place."""
    numbers, envelope = traces.numbers[message.id], Envelope.from_json(message.envelope)
    is_other = ~pl.col(RECORD).is_in(list(numbers))

    def rewritten(payload: Payload, edit: Edit) -> Payload:
        return tuple(rewriter.part(part, edit) for part in payload)

    records = tuple(_emptied(rewriter, envelope.records, numbers))
    (carried,) = envelope.messages
    rulings = rewritten(
        carried.rulings, lambda each: _without_quoted_clashes(each.filter(is_other), traces)
    )
    carried = replace(carried, rulings=rulings)
    envelope = replace(envelope, records=records, messages=(carried,))
    message.envelope = envelope.to_json().decode()
    warnings = [each for each in message.intake["warnings"] if each != _NOTICE]
    message.intake = {**message.intake, "warnings": [*warnings, _NOTICE]}
    if message.result is None:
        return
    result = StoredResult.from_json(message.result)
    message.result = replace(
        result,
        records=rewritten(result.records, lambda judged: judged.filter(is_other)),
        findings={
            side: rewritten(found, lambda each: traces.without_quotes(each.filter(is_other)))
            for side, found in result.findings.items()
        },
        examples={
            side: {
                check: _other_examples(each, numbers, traces) for check, each in by_check.items()
            }
            for side, by_check in result.examples.items()
        },
    ).to_json()


def _emptied(rewriter: Rewriter, payload: Payload, numbers: Collection[int]) -> Iterator[Part]:
    offsets = accumulate((part.rows for part in payload), initial=0)
    for part, offset in zip(payload, offsets, strict=False):
        rows = [number - offset - 1 for number in numbers if 0 < number - offset <= part.rows]
        yield rewriter.part(part, _emptying(rows)) if rows else part


def _emptying(rows: Collection[int]) -> Edit:
    def edit(records: pl.DataFrame) -> pl.DataFrame:
        # Gathered anew: a list that is only marked as null would keep its texts.
        place = pl.int_range(pl.len())
        kept = pl.when(~place.is_in(list(rows))).then(place)
        return records.with_columns(pl.exclude(RECORD, ROW, TIDY).gather(kept))

    return edit


def _without_quoted_clashes(rulings: pl.DataFrame, traces: Traces) -> pl.DataFrame:
    rulings, is_clash = clashes_as_data(rulings), pl.col("kind") == RulingKind.CLASH.value
    clashes = traces.without_quotes(rulings.filter(is_clash), "value")
    return pl.concat([rulings.filter(~is_clash), clashes], how="vertical_relaxed")


def _other_examples(
    examples: list[dict[str, Any]], numbers: Collection[int], traces: Traces
) -> list[dict[str, Any]]:
    others = [example for example in examples if example[RECORD] not in numbers]
    return traces.without_quotes(pl.DataFrame(others)).to_dicts() if others else []
