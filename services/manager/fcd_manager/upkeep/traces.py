"""Finds where a feed holds a record that is to be erased."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import polars as pl
from sqlmodel import Session, col, select

from fcd.bus.bundles import bundled
from fcd.bus.envelope import Envelope
from fcd.checks.parameters import PARAMETERS, Parameters
from fcd.scoring.findings import with_parameters
from fcd.scoring.sensitive import MASK
from fcd.storage.earlier_findings import findings_as_data
from fcd.tables.table import Shape
from fcd.values.identifiers import Format
from fcd.values.text import clean_text, cleaned, name_key
from fcd_manager.context import Context
from fcd_manager.history import revisions, stock
from fcd_manager.history.former_keys import (
    KeyTerms,
    in_compact_form,
    key_terms_by_sheet,
    keys_fixed_to,
    todays_formats,
)
from fcd_manager.history.identity import (
    DIGEST,
    KEY,
    MESSAGE,
    NUMBER,
    SHARED_KEY,
    shared_key,
    spellings_of,
    texts_of,
)
from fcd_manager.history.stock import Stored
from fcd_manager.tables import Feed, StoredMessage

_MESSAGES_AT_ONCE = 200
_SHORTEST_IN_FREE_TEXT = 4
"""A shorter value would be found in any word."""


@dataclass
class Traces:
    """What is known of the record."""

    key: str
    key_terms: set[KeyTerms]
    """Every key that the feed has had. A record that had the key under any of them is meant."""
    formats: dict[str, Format | None]
    """Where one of these terms is an identifier, each of its print forms is meant."""
    digests: set[int] = field(default_factory=set)
    """Only where there is no key: any record with these values is the same one."""
    keys: set[str] = field(default_factory=set)
    """Under which history may know it."""
    values: set[str] = field(default_factory=set)
    numbers: dict[str, set[int]] = field(default_factory=dict)
    """By message, where it stands."""

    def found_in(self, stored: Stored) -> pl.DataFrame:
        found = stored.records.filter(self._matches(stored.shape))
        if found.height:
            self.learn_values(replace(stored, records=found))
            self.keys.update(found[KEY])
        return found

    def learn_values(self, stored: Stored) -> None:
        for text in texts_of(stored.shape).values():
            self.values.update(stored.records.select(cleaned(text)).to_series().drop_nulls())

    def without_quotes(self, findings: pl.DataFrame, column: str = PARAMETERS) -> pl.DataFrame:
        """Another record's finding may quote this one's key, or one of its values."""
        quoted = {value.casefold() for value in (self.key, *self.keys, *self.values)}

        def is_quoted(text: str | None) -> bool:
            return text is not None and clean_text(text).casefold() in quoted

        def without(told: Parameters) -> Parameters:
            parts = map(clean_text, (told.key or "").split(" + "))
            told = replace(told, key=None) if is_quoted(" + ".join(parts)) else told
            return replace(told, most=None) if is_quoted(told.most) else told

        return with_parameters(findings_as_data(findings), without, column)

    @property
    def telling_key(self) -> str | None:
        return self.key if len(self.key) >= _SHORTEST_IN_FREE_TEXT else None

    def masked(self, text: str) -> str:
        for value in sorted({self.key, *self.values}, key=len, reverse=True):
            if len(value) >= _SHORTEST_IN_FREE_TEXT:
                text = text.replace(value, MASK)
        return text

    def masked_literals(self, sql: str) -> str:
        for value in {self.key, *self.values}:
            if len(value) >= _SHORTEST_IN_FREE_TEXT or value == self.key:
                quoted = value.replace("'", "''")
                sql = sql.replace(f"'{quoted}'", f"'{MASK}'")
        return sql

    def _matches(self, shape: Shape) -> pl.Expr:
        keys = pl.Series([self.key, *map(shared_key, self.keys)]).implode()
        digests = pl.Series(list(self.digests), dtype=pl.Int64).implode()
        ways = [SHARED_KEY.is_in(keys), pl.col(DIGEST).is_in(digests)]
        texts = {name_key(term): cleaned(text) for term, text in texts_of(shape).items()}
        for terms in self.key_terms:
            if texts.keys() >= set(terms):
                formats = [self.formats.get(term) for term in terms]
                parts = (
                    each.compact(texts[term]) if each else texts[term]
                    for term, each in zip(terms, formats, strict=True)
                )
                key = in_compact_form(self.key, formats) if any(formats) else self.key
                ways.append(pl.concat_str(parts, separator=" + ") == pl.lit(key))
        return pl.any_horizontal(ways)


def traces_in(
    context: Context, session: Session, feed: Feed, key: str, terms: set[KeyTerms]
) -> Traces:
    fixed = set(keys_fixed_to(session, feed.name, key, terms))
    traces = Traces(key, terms, todays_formats(context, session, feed.name), keys=fixed)
    _look_in_history(context, session, feed, traces)
    look_in_messages(context, session, feed, traces)
    return traces


def look_in_messages(
    context: Context, session: Session, feed: Feed, traces: Traces, after: int = 0
) -> None:
    """Through all that is kept, since history has no note of a record that came unchanged."""
    for envelope in _kept_envelopes(session, feed.name, after):
        for stored in stock.records_of(context, envelope):
            for message, number in traces.found_in(stored).select(MESSAGE, NUMBER).iter_rows():
                traces.numbers.setdefault(message, set()).add(number)


def _look_in_history(context: Context, session: Session, feed: Feed, traces: Traces) -> None:
    known = revisions.with_copies(session, feed.name, [spellings_of(traces.key)[-1], *traces.keys])
    traces.keys.update(known[KEY])
    by_sheet = key_terms_by_sheet(context, session, feed.name)
    keyless = [number for number, terms in by_sheet.items() if not terms]
    traces.digests.update(known.filter(pl.col("sheet").is_in(keyless))[DIGEST])
    by_values = traces.digests or any(traces.formats.values())
    others = [n for n, terms in by_sheet.items() if by_values or {terms} != traces.key_terms]
    if others:
        theirs = revisions.of_all(session, feed.name).filter(pl.col("sheet").is_in(others))
        for stored in stock.values_of(context, session, feed.name, theirs):
            traces.found_in(stored)


def _kept_envelopes(session: Session, feed: str, after: int) -> Iterator[Envelope]:
    kept = select(StoredMessage.sequence, StoredMessage.envelope).filter_by(feed=feed)
    in_order = kept.where(~col(StoredMessage.is_expired)).order_by(col(StoredMessage.sequence))
    while rows := session.exec(
        in_order.where(StoredMessage.sequence > after).limit(_MESSAGES_AT_ONCE)
    ).all():
        yield from bundled(Envelope.from_json(text) for _, text in rows)
        after = rows[-1][0]
