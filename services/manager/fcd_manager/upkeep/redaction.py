"""Finds a record in the messages that a feed keeps, and takes its values out of them."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import polars as pl
from sqlmodel import Session, col, select

from fcd.bus.bundles import bundled
from fcd.bus.envelope import Envelope
from fcd.errors import FcdError
from fcd.scoring.findings import MASK
from fcd.scoring.program import Program
from fcd.storage.columns import now
from fcd.storage.payloads import Part, Payload
from fcd.tables.table import RECORD, ROW, TIDY
from fcd.values.text import caseless, cleaned
from fcd_manager.context import Context
from fcd_manager.history import stock
from fcd_manager.history.identity import (
    DIGEST,
    KEY,
    MESSAGE,
    NUMBER,
    SHARED_KEY,
    is_keyed,
    texts_of,
)
from fcd_manager.history.rescoring import Bench
from fcd_manager.history.stock import Stored
from fcd_manager.stored_results import StoredResult
from fcd_manager.tables import Feed, StoredMessage
from fcd_manager.upkeep.rewriting import Edit, Rewriter

_MESSAGES_AT_ONCE = 200
_QUOTING_HINT = r"(?s): most have '(.*)'$"
_NOTICE = "a record has been erased from this result; the counts still include it"


@dataclass
class Traces:
    """What is known of the record that is to be erased."""

    key: str
    digests: set[int] = field(default_factory=set)
    """Only where there is no key: any record with these values is the same one."""
    keys: set[str] = field(default_factory=set)
    """Under which history may know it."""
    values: set[str] = field(default_factory=set)
    numbers: dict[str, set[int]] = field(default_factory=dict)
    """By message, where it stands."""

    @property
    def matches(self) -> pl.Expr:
        same_values = pl.col(DIGEST).is_in(pl.Series(list(self.digests), dtype=pl.Int64).implode())
        return (pl.lit(self.key) == SHARED_KEY) | same_values

    def learn_values(self, stored: Stored) -> None:
        for text in texts_of(stored.shape).values():
            self.values.update(stored.records.select(cleaned(text)).to_series().drop_nulls())

    def without_quotes(self, findings: pl.DataFrame) -> pl.DataFrame:
        """Another record's reason may quote one of this one's values."""
        values = caseless(pl.lit(pl.Series(list(self.values), dtype=pl.String))).implode()
        message = pl.col("message")
        quotes = caseless(message.str.extract(_QUOTING_HINT)).is_in(values).fill_null(False)
        bare = message.str.replace(_QUOTING_HINT, "")
        return findings.with_columns(message=pl.when(quotes).then(bare).otherwise(message))

    def masked(self, text: str) -> str:
        """For free text. A short value would be found in any word."""
        for value in sorted({self.key, *self.values}, key=len, reverse=True):
            text = text.replace(value, MASK) if len(value) > 3 or value == self.key else text
        return text

    def masked_literals(self, sql: str) -> str:
        for value in {self.key, *self.values}:
            if len(value) > 3 or value == self.key:
                quoted = value.replace("'", "''")
                sql = sql.replace(f"'{quoted}'", f"'{MASK}'")
        return sql


def search(context: Context, session: Session, feed: Feed, traces: Traces, after: str = "") -> None:
    """Through all that is kept, since history has no note of a record that came unchanged."""
    bench = Bench(context, session, feed, now())
    for envelope in _kept_envelopes(session, feed.name, after):
        own = context.program(envelope.plan, envelope.shape)
        found = _numbers_in(context, envelope, own, traces)
        with suppress(FcdError):  # today's rules may not fit these columns
            todays = bench.prepared(envelope.plan, envelope.shape).program
            if _key_terms(todays) not in (
                [],
                _key_terms(own),
            ):  # it came before the feed had this key
                found += _numbers_in(context, envelope, todays, traces)
        for stored in stock.records_of(context, envelope) if found else ():
            theirs = replace(stored, records=stored.records.filter(pl.col(RECORD).is_in(found)))
            traces.learn_values(theirs)
            for key, message, number in theirs.records.select(KEY, MESSAGE, NUMBER).iter_rows():
                traces.keys.add(key)
                traces.numbers.setdefault(message, set()).add(number)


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
    envelope = replace(envelope, records=records, messages=(replace(carried, rulings=rulings),))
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


def _kept_envelopes(session: Session, feed: str, after: str) -> Iterator[Envelope]:
    kept = select(StoredMessage.id, StoredMessage.envelope).filter_by(feed=feed, is_expired=False)
    in_order = kept.order_by(StoredMessage.id).limit(_MESSAGES_AT_ONCE)
    while rows := session.exec(in_order.where(col(StoredMessage.id) > after)).all():
        yield from bundled(Envelope.from_json(text) for _, text in rows)
        after = rows[-1][0]


def _numbers_in(
    context: Context, envelope: Envelope, program: Program, traces: Traces
) -> list[int]:
    names = stock.names_in(context, envelope, program)
    return names.filter(traces.matches)[RECORD].to_list()


def _key_terms(program: Program) -> list[str]:
    return [term.label for term in program.key] if is_keyed(program.plan) else []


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
    as_findings = rulings.with_columns(message=pl.col("value").cast(pl.String))
    return rulings.with_columns(value=traces.without_quotes(as_findings)["message"])


def _other_examples(
    examples: list[dict[str, Any]], numbers: Collection[int], traces: Traces
) -> list[dict[str, Any]]:
    others = [example for example in examples if example[RECORD] not in numbers]
    return traces.without_quotes(pl.DataFrame(others)).to_dicts() if others else []
