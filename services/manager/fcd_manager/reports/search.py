"""A search finds a feed's current records by a part of their key or of a value, in any case."""

from collections.abc import Iterator
from itertools import islice

import polars as pl
from pydantic import BaseModel

from fcd.errors import FcdError
from fcd.scoring.sensitive import MASK
from fcd.tables.table import RECORD
from fcd.values.text import caseless, clean_text, cleaned, name_key
from fcd_manager.delivery.deliverer import caught_up_feed
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.history.checking.as_passed import as_judged
from fcd_manager.history.showing.masking import Masking, shown_to
from fcd_manager.history.storage import stored_records, stored_rulings
from fcd_manager.history.storage.stored_rulings import IS_FIX
from fcd_manager.results.identity import KEY, is_digest, texts_of
from fcd_runtime.callers import Caller

MOST_FOUND = 50
_DOT = "\u0307"  # a Turkish capital I keeps it in lower case


class FoundRecord(BaseModel):
    key: str
    handle: str
    state: str
    term: str | None = None
    """This term's `value` holds the text. Both are null if only the key does."""
    value: str | None = None


class Found(BaseModel):
    """A search gives the records that it has found, first those whose key holds the text."""

    records: list[FoundRecord]
    has_more: bool


def find_records(logs: FeedLogs, caller: Caller, feed_name: str, text: str) -> Found:
    """Search only what would be shown, or a sensitive value could be spelled out."""
    feed = caught_up_feed(logs, caller, feed_name)
    if not (text := clean_text(text)):
        raise FcdError("give a part of a key or of a value to search for")
    with shown_to(logs.database, logs.store, caller, feed) as masking:
        found = list(islice(_matching(masking, text), MOST_FOUND + 1))
    return Found(records=found[:MOST_FOUND], has_more=len(found) > MOST_FOUND)


def _matching(masking: Masking, text: str) -> Iterator[FoundRecord]:
    met, wanted = set[str](), _folded(text)
    for candidates in _candidates(masking, text):
        for some in candidates.sort(KEY).iter_slices(MOST_FOUND + 1):
            for version in masking.versions(some):
                cells = (*version.values.items(), *version.fixed.items())
                shown = ((t, version.masked(t, v)) for t, v in cells if v)
                hits = [(t, v) for t, v in shown if v != MASK and wanted in _folded(v or "")]
                has_key = version.title != MASK and not is_digest(version.key)
                is_hit = hits or (has_key and wanted in _folded(version.key))
                if is_hit and version.key not in met:
                    met.add(version.key)
                    (handle,) = masking.handles.of([version.key])
                    term, value = next(iter(hits), (None, None))
                    key, state = version.title, version.facts["state"]
                    yield FoundRecord(key=key, handle=handle, state=state, term=term, value=value)


def _candidates(masking: Masking, text: str) -> Iterator[pl.DataFrame]:
    """Give heads that may match, as far as they are asked for."""
    session, feed, sensitivity = masking.session, masking.feed.name, masking.sensitivity

    def holds(value: pl.Expr) -> pl.Expr:
        own, wanted = (
            caseless(each).str.replace_all(_DOT, "") for each in (cleaned(value), pl.lit(text))
        )
        return own.str.contains(wanted, literal=True)

    heads = stored_records.current(session, feed)
    if not sensitivity.covers_key:
        yield heads.filter(holds(pl.col(KEY)))
    fixes = stored_rulings.in_force(session, feed).filter(IS_FIX, holds(pl.col("value")))
    yield heads.join(fixes, on=KEY, how="semi")
    for stored in stored_records.values_of(masking.store, session, feed, heads):
        forms = [(stored.shape, stored.records)]
        if masking.store.plans.get(stored.plan).cleans:
            judged = as_judged(masking.store, session, stored)
            forms.append((judged.program.shape, judged.ruled))
        for shape, records in forms:
            texts = [v for t, v in texts_of(shape).items() if name_key(t) not in sensitivity.terms]
            hits = records.filter(pl.any_horizontal(False, *map(holds, texts)))
            yield stored.records.join(hits.select(RECORD), on=RECORD)[heads.columns]


def _folded(text: str) -> str:
    return clean_text(text).casefold().replace(_DOT, "")
