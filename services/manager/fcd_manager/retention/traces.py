"""An erasure begins with a search for all the places where a feed holds the record."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain

import polars as pl
from sqlmodel import Session, col, select

from fcd.checks.parameters import PARAMETERS, Parameters
from fcd.errors import FcdError
from fcd.scoring.findings import with_parameters
from fcd.scoring.program import Program
from fcd.scoring.rulings import NO_RULINGS
from fcd.tables.table import RECORD, Shape
from fcd.values.identifiers import ValueFormat
from fcd.values.text import clean_text, cleaned, name_key
from fcd_manager.feeds import log
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed, StoredMessage
from fcd_manager.history.checking.rescoring import BoundRecords
from fcd_manager.history.storage import former_keys, revisions, stored_records, writer
from fcd_manager.history.storage.former_keys import KeyTerms
from fcd_manager.history.storage.stored_records import StoredRecords
from fcd_manager.history.storage.stored_rulings import filled_up
from fcd_manager.history.tables import Ruling
from fcd_manager.results.identity import (
    BY_DIGEST,
    DIGEST,
    KEY,
    MESSAGE,
    NUMBER,
    SHARED_KEY,
    digests_of,
    is_keyed,
    keys_in,
    shared_key,
    spellings_of,
    texts_of,
    with_clean_key,
)
from fcd_manager.results.stored_results import StoredResult
from fcd_manager.retention.damage import Damaged
from fcd_manager.retention.headers import Headers, headers_of
from fcd_manager.retention.labels import in_sequence
from fcd_manager.retention.mentions import SHORTEST_IN_FREE_TEXT, Mentions, words_of
from fcd_runtime.bus.bundles import bundled
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.earlier_findings import findings_as_data

_BETWEEN = "\x1f"
_PLACE = pl.format("{}:{}", MESSAGE, NUMBER)
_HAS_NO_KEY = pl.col(KEY).str.contains("^~[0-9]{8}")


@dataclass
class Traces:
    """Traces are all that the search of one feed has learnt of the record."""

    store: RecordStore
    """This store reads around the `damaged` files."""
    damaged: Damaged
    feed: Feed
    key: str
    key_terms: set[KeyTerms]
    """The feed has had these keys. A record that had the key under any of them is meant."""
    formats: dict[str, ValueFormat | None]
    """Where one of these terms is an identifier, each of its print forms is meant."""
    headers: Headers
    searched_until: int
    """The feed's log ended here when the search began."""
    keyed_by: str | None = None
    """History has its keys as this plan spells them, which cleaning may have changed."""
    digests: set[int] = field(default_factory=set)
    """Where there is no key, any record with one of these digests is the same one."""
    keys: set[str] = field(default_factory=set)
    """History may know the record under these keys."""
    values: set[str] = field(default_factory=set)
    numbers: dict[str, set[int]] = field(default_factory=dict)
    """The record has these numbers in each message."""
    places: set[str] = field(default_factory=set)
    """Names are part of a digest. Where some were erased, only its place tells a record."""
    rows: set[str] = field(default_factory=set)
    """Where columns lack their names, a record without a key is known by its values alone."""
    compares_rows: bool = False
    shared: set[str] = field(default_factory=set)
    """Other records have these of its values too, so they do not name it."""
    words: set[str] = field(default_factory=set)
    """No other record has these words of its values."""

    @property
    def is_found(self) -> bool:
        return bool(self.keys or self.headers.renamed)

    @property
    def may_mean_a_column(self) -> bool:
        return not (self.keys or " + " in self.key) and self.headers.may_be_true(self.key)

    @property
    def mentions(self) -> Mentions:
        return Mentions(self.key, self.values - self.shared, self.words)

    def found_in(self, stored: StoredRecords) -> pl.DataFrame:
        ways = (pl.lit(keys == self.key) for keys in self._cleaned_keys(stored))
        found = stored.records.filter(pl.any_horizontal(self._matches(stored.shape), *ways))
        if found.height:
            self.rows.update(filter(None, found.select(_values_in(stored.shape)).to_series()))
            self.learn_values(replace(stored, records=found))
            self.keys.update(found[KEY])
            self.places.update(found.filter(_HAS_NO_KEY).select(_PLACE).to_series().drop_nulls())
        return found

    def learn_values(self, stored: StoredRecords) -> None:
        for shape, records in _sent_and_cleaned(self.store, stored):
            for text in texts_of(shape).values():
                self.values.update(records.select(cleaned(text)).to_series().drop_nulls())

    def learn_headers(self) -> None:
        for names in self.headers.find(self.key, self.values):
            self.values.update(names)
            self.rows.add(_BETWEEN.join(["", *names]))

    def without_quotes(self, findings: pl.DataFrame, column: str = PARAMETERS) -> pl.DataFrame:
        """Take out of other records' findings what they quote of this one's key or values."""
        quoted = {value.casefold() for value in (self.key, *self.keys, *self.values)}

        def is_quoted(text: str | None) -> bool:
            return text is not None and clean_text(text).casefold() in quoted

        def without(told: Parameters) -> Parameters:
            parts = map(clean_text, (told.key or "").split(" + "))
            told = replace(told, key=None) if is_quoted(" + ".join(parts)) else told
            return replace(told, most=None) if is_quoted(told.most) else told

        return with_parameters(findings_as_data(findings), without, column)

    def _cleaned_keys(self, stored: StoredRecords) -> Iterator[pl.Series]:
        """Yield the records' keys as they were cleaned then, and as they would be today."""
        for plan in {stored.plan, self.keyed_by or stored.plan}:
            if self.store.plans.get(plan).cleans and is_keyed(self.store.plans.get(plan)):
                with suppress(FcdError):  # later rules may not fit these columns
                    program = self.store.program_as_sent(plan, stored.shape)
                    sent = _unruled(program, stored).uncleaned
                    yield keys_in(program, with_clean_key(program, sent))

    def _matches(self, shape: Shape) -> pl.Expr:
        keys = [self.key, *map(shared_key, self.keys)]
        ways = [SHARED_KEY.is_in(keys), pl.col(DIGEST).is_in(self.digests)]
        if self.headers.is_doubtful(shape):
            ways.append(_PLACE.is_in(self.places))
        if self.compares_rows:
            ways.append(_HAS_NO_KEY & _values_in(shape).is_in(self.rows))
        ways += (key == pl.lit(own) for key, own in self.keys_in(shape))
        return pl.any_horizontal(ways)

    def keys_in(self, shape: Shape) -> Iterator[tuple[pl.Expr, str]]:
        """Give each way in which these columns may hold a key, with this one as spelt there."""
        texts = {name_key(term): cleaned(text) for term, text in texts_of(shape).items()}
        if self.key_terms and self.headers.is_absent(shape):  # any cell may be the key
            for text in texts.values():
                is_telling = text.str.len_chars() >= SHORTEST_IN_FREE_TEXT
                yield pl.when(_HAS_NO_KEY & is_telling).then(text), self.key
        for terms in self.key_terms:
            if texts.keys() >= set(terms):
                formats = [self.formats.get(term) for term in terms]
                parts = (
                    each.compact(texts[term]) if each else texts[term]
                    for term, each in zip(terms, formats, strict=True)
                )
                key = former_keys.in_compact_form(self.key, formats) if any(formats) else self.key
                yield pl.concat_str(parts, separator=" + "), key


def _unruled(program: Program, stored: StoredRecords) -> BoundRecords:
    return BoundRecords.of(program, stored.shape, stored.records, NO_RULINGS, now())


def _sent_and_cleaned(
    store: RecordStore, stored: StoredRecords
) -> Iterator[tuple[Shape, pl.DataFrame]]:
    """Yield the records as they were sent, and as their plan has repaired them."""
    yield stored.shape, stored.records
    if stored.records.height and store.plans.get(stored.plan).cleans:
        program = store.program_as_sent(stored.plan, stored.shape)
        yield program.shape, _unruled(program, stored).ruled


def search(session: Session, traces: Traces) -> None:
    """Search the feed's history and its messages for the record, and add what is found."""
    feed = traces.feed
    traces.keys.update(former_keys.keys_fixed_to(session, feed.name, traces.key, traces.key_terms))
    _look_in_history(session, traces)
    _look_in_messages(session, traces)
    traces.learn_headers()
    if traces.is_found and traces.headers.may_lack_names:
        traces.compares_rows = True
        _look_in_messages(session, traces)
        keyless = revisions.of_all(session, feed.name).filter(_HAS_NO_KEY)
        _look_in_revisions(session, traces, keyless)


def finish_search(session: Session, traces: Traces) -> pl.DataFrame:
    """Take in what has come since the search began, and return all the record's revisions."""
    _look_in_messages(session, traces, traces.searched_until)
    past = revisions.of_keys(session, feed := traces.feed.name, traces.keys)
    for stored in stored_records.values_of(traces.store, session, feed, past):
        traces.learn_values(stored)
    fixed = select(Ruling.value).filter_by(feed=feed).where(among(session, Ruling.key, traces.keys))
    traces.values.update(filter(None, session.exec(fixed)))
    traces.learn_headers()
    return past


def keys_held(store: RecordStore, session: Session, feed: Feed, keyed: Feed) -> Iterator[str]:
    """Give every text by which an erasure in the `keyed` feed may find something in this one."""
    traces = no_traces(
        store, session, feed, "", former_keys.all_key_terms(store, session, keyed), set()
    )
    known = revisions.of_all(session, feed.name)
    yield from known[KEY]
    yield from filter(None, session.exec(select(Ruling.value).filter_by(feed=feed.name).distinct()))
    sent = kept_records(store, session, feed.name)
    for stored in chain(stored_records.values_of(store, session, feed.name, known), sent):
        for key in (pl.col(KEY), *(key for key, _ in traces.keys_in(stored.shape))):
            yield from stored.records.select(key).to_series().drop_nulls().unique()
    yield from traces.headers.names


def _look_in_messages(session: Session, traces: Traces, after: int = 0) -> None:
    """Search all the kept messages, since history has no note of a record that came unchanged."""
    for envelope in _kept_envelopes(session, traces.feed.name, after):
        traces.headers.shapes.add(envelope.shape)
        for stored in stored_records.records_of(traces.store, envelope):
            for message, number in traces.found_in(stored).select(MESSAGE, NUMBER).iter_rows():
                traces.numbers.setdefault(message, set()).add(number)
        if any(part.blob in traces.damaged for part in envelope.records):
            _look_in_result(session, envelope, traces)


def find_shared_values(session: Session, feed: Feed, traces: Traces) -> None:
    """Note which of the record's values and words the feed's other records have too."""
    store, is_other = traces.store, ~pl.col(KEY).is_in(traces.keys)
    others = stored_records.current(session, feed.name).filter(is_other)
    traces.words = words_of(traces.values)
    # Without a key, history has only the records that were quarantined.
    sent = () if traces.key_terms else kept_records(store, session, feed.name)
    for stored in chain(stored_records.values_of(store, session, feed.name, others), sent):
        forms = _sent_and_cleaned(store, replace(stored, records=stored.records.filter(is_other)))
        texts = ((own, cleaned(each)) for shape, own in forms for each in texts_of(shape).values())
        for records, text in texts:
            same = records.select(text.filter(text.is_in(traces.values)).unique())
            traces.shared.update(same.to_series())
            if words := list(traces.words):
                met = text.str.to_lowercase().str.extract_many(words, overlapping=True)
                traces.words -= set(records.select(met.explode().unique()).to_series())


def _values_in(shape: Shape) -> pl.Expr:
    """Give a record's values as one text, whatever its columns are called."""
    cells = (cleaned(text).fill_null("") for text in texts_of(shape).values())
    return pl.concat_str(pl.lit(""), *cells, separator=_BETWEEN).str.strip_chars_end(_BETWEEN)


def no_traces(
    store: RecordStore,
    session: Session,
    feed: Feed,
    key: str,
    terms: set[KeyTerms],
    damaged: Damaged,
) -> Traces:
    """Read what the search needs to know of the feed."""
    head = log.tip_of(session, feed.name).head
    headers = headers_of(store, session, feed, terms)
    formats = former_keys.todays_formats(store, session, feed.name)
    keyed_by = writer.last_plan(session, feed.name)
    return Traces(store, damaged, feed, key, terms, formats, headers, head, keyed_by)


def _look_in_history(session: Session, traces: Traces) -> None:
    store, feed = traces.store, traces.feed
    known = revisions.with_copies(session, feed.name, [spellings_of(traces.key)[-1], *traces.keys])
    traces.keys.update(known[KEY])
    by_block = former_keys.key_terms_by_block(store, session, feed.name)
    keyless = [number for number, terms in by_block.items() if not terms]
    traces.digests.update(known.filter(pl.col("block").is_in(keyless))[DIGEST])
    has_cleaned = stored_records.has_cleaned(store, session, feed.name)
    has_cleaned |= bool(traces.keyed_by and store.plans.get(traces.keyed_by).cleans)
    by_values = traces.digests or any(traces.formats.values()) or has_cleaned
    others = [n for n, terms in by_block.items() if by_values or {terms} != traces.key_terms]
    blocks = stored_records.block_shapes(session, feed.name)
    if others := others + [n for n, _, shape in blocks if traces.headers.is_doubtful(shape)]:
        every = revisions.of_all(session, feed.name)
        _look_in_revisions(session, traces, every.filter(pl.col("block").is_in(others)))


def _look_in_revisions(session: Session, traces: Traces, chosen: pl.DataFrame) -> None:
    for stored in stored_records.values_of(traces.store, session, traces.feed.name, chosen):
        traces.found_in(stored)


def _look_in_result(session: Session, envelope: Envelope, traces: Traces) -> None:
    """Search the result, which has the records too. Where both are damaged, any may be this one."""
    text = session.exec(select(StoredMessage.result).filter_by(id=envelope.id)).one()
    numbers = traces.numbers.setdefault(envelope.id, set())
    store, damaged, shape, first = traces.store, traces.damaged, envelope.shape, 1
    program = store.program_as_sent(envelope.plan, shape)
    results = StoredResult.from_json(text).records if text else ()
    for sent, part in zip(envelope.records, results, strict=False):
        judged = store.payloads.get(part, {RECORD: pl.Int64(), **shape.schema})
        judged = filled_up(filled_up(judged, shape), program.shape)
        if damaged.issuperset([sent.blob, part.blob]):
            numbers.update(range(first, first + part.rows))
        elif part.rows and part.blob not in damaged:
            named = judged.with_columns(digests_of(program, judged)).with_columns(
                pl.coalesce(keys_in(program, judged), BY_DIGEST).alias(KEY),
                pl.lit(envelope.id).alias(MESSAGE),
                pl.col(RECORD).alias(NUMBER),
            )
            numbers.update(traces.found_in(StoredRecords(envelope.plan, shape, named))[NUMBER])
        first += part.rows


def kept_records(store: RecordStore, session: Session, feed: str) -> Iterator[StoredRecords]:
    for envelope in _kept_envelopes(session, feed, 0):
        yield from stored_records.records_of(store, envelope)


def _kept_envelopes(session: Session, feed: str, after: int) -> Iterator[Envelope]:
    kept = select(StoredMessage.sequence, StoredMessage.envelope).filter_by(feed=feed)
    for rows in in_sequence(session, kept.where(~col(StoredMessage.is_expired)), after):
        yield from bundled(Envelope.from_json(text) for _, text in rows)
