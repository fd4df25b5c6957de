"""A record can also be named by an earlier key, one that a fix gave it, as sent, or by handle."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import chain

import polars as pl
from sqlmodel import Session, select

from fcd.errors import FcdError
from fcd.scoring.program import Program
from fcd.scoring.rulings import RulingKind
from fcd.scoring.scorer import Batches
from fcd.tables.table import Column, Shape, Table
from fcd.values.identifiers import ValueFormat
from fcd.values.text import name_key
from fcd_dictionary.rule_sets.rule_sets import rules_document
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed, StoredMessage
from fcd_manager.history.storage import revisions, stored_records, writer
from fcd_manager.history.storage.key_hashes import Handles
from fcd_manager.history.tables import Ruling
from fcd_manager.results.identity import KEY, NUMBER, is_keyed, keys_in, spellings_of
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.columns import now

KeyTerms = tuple[str, ...]
"""A key's terms are in the sender's words, as `name_key` gives them. No key has no terms."""


def keys_meant(store: RecordStore, session: Session, feed: str, typed: Sequence[str]) -> list[str]:
    """Find the stored keys of records that are named by key, by handle, or as `MESSAGE:NUMBER`."""
    by_handle = Handles(session, feed).keys_of(set(typed))
    spellings = list(map(spellings_of, typed))
    if any(formats := list(todays_formats(store, session, feed).values())):
        spellings = [[in_compact_form(own[0], formats), *own] for own in spellings]
    repaired = _as_cleaned(store, session, feed, typed)
    spellings = [[*own, *filter(None, [key])] for own, key in zip(spellings, repaired, strict=True)]
    found = revisions.latest(revisions.of_keys(session, feed, set(chain.from_iterable(spellings))))
    known, current = set(found[KEY]), set(found.filter(~revisions.IS_VANISHED)[KEY])
    # A record has left its key as it was sent when cleaning gave it another.
    known -= {
        own[0]
        for own, key in zip(spellings, repaired, strict=True)
        if key in known and key != own[0] and own[0] not in current
    }
    return [
        _keyless_at(store, session, feed, spellings_of(text)[0])
        or next((key for key in own if key in known), None)
        or by_handle.get(text)
        or spellings_of(text)[0]
        for text, own in zip(typed, spellings, strict=True)
    ]


def _as_cleaned(
    store: RecordStore, session: Session, feed: str, typed: Sequence[str]
) -> list[str | None]:
    """Repair keys as the feed would, as far as their own terms tell."""
    plan = writer.last_plan(session, feed)
    if plan and store.plans.get(plan).cleans and is_keyed(store.plans.get(plan)):
        terms = store.program_as_sent(plan, Shape()).key
        shape = Shape(tuple(Column(term.label, place) for place, term in enumerate(terms)))
        parts = [[*text.split(" + ", len(terms) - 1), *[None] * len(terms)] for text in typed]
        cells = {
            c.key: pl.Series([p[c.position] for p in parts], dtype=pl.String) for c in shape.columns
        }
        with suppress(FcdError):  # a derived key cannot be given as a column
            program = store.program_as_sent(plan, shape)
            batches = Batches(program, Table(shape, lambda _: [pl.DataFrame(cells)], 1), now())
            return [key for batch in batches.plain() for key in keys_in(program, batch)]
    return [None] * len(typed)


def todays_formats(
    store: RecordStore, session: Session, feed: str
) -> dict[str, ValueFormat | None]:
    """Tell for each of the key's terms, as `KeyTerms` has them, which identifier it is."""
    plan = writer.last_plan(session, feed)
    key = Program(store.plans.get(plan), Shape()).key if plan else []
    return {name_key(term.label): term.format for term in key}


def in_compact_form(key: str, formats: Sequence[ValueFormat | None]) -> str:
    parts = zip(key.split(" + "), formats, strict=False)
    texts = (each.compact(pl.lit(part)) if each else pl.lit(part) for part, each in parts)
    return str(pl.select(pl.concat_str(texts, separator=" + ")).item())


def _keyless_at(store: RecordStore, session: Session, feed: str, place: str) -> str | None:
    named = re.fullmatch("([0-9a-f]{32}):([0-9]{1,9})", place)
    message = session.get(StoredMessage, named[1]) if named else None
    if named and message and message.feed == feed:
        envelope = Envelope.from_json(message.envelope)
        if not is_keyed(store.plans.get(envelope.plan)):
            names = stored_records.names_in(store, envelope)
            return next(iter(names.filter(pl.col(NUMBER) == int(named[2]))[KEY]), None)
    return None


def key_terms_of(program: Program) -> KeyTerms:
    return tuple(name_key(term.label) for term in program.key) if is_keyed(program.plan) else ()


def key_terms_by_block(store: RecordStore, session: Session, feed: str) -> dict[int, KeyTerms]:
    blocks = stored_records.block_shapes(session, feed)
    return {n: key_terms_of(store.program_as_sent(plan, shape)) for n, plan, shape in blocks}


def all_key_terms(store: RecordStore, session: Session, feed: Feed) -> set[KeyTerms]:
    """Give every key that the feed's history has had, and that of its present rules."""
    terms = set(filter(None, key_terms_by_block(store, session, feed.name).values()))
    document = rules_document(session, feed.organization, feed.rule_set) if feed.rule_set else {}
    is_in_senders_words = "key" in document and "vocabulary" not in document
    return terms | {tuple(map(name_key, document["key"]))} if is_in_senders_words else terms


def keys_fixed_to(session: Session, feed: str, key: str, terms: Collection[KeyTerms]) -> list[str]:
    """Give the provider's keys of the records to which a steward has given this key."""
    own = select(Ruling.key, Ruling.name).filter_by(feed=feed, kind=RulingKind.FIX.value)
    fixes = session.exec(own.filter_by(value=key).order_by(Ruling.id))
    return [sent for sent, term in fixes if (name_key(term),) in terms]
