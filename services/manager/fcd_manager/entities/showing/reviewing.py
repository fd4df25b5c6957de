"""A steward goes through the unsure pairs one by one, and decides only on what was shown.

A seal stands for the records of some entities as they are. It is made of numbers and times, so it
tells nothing of a value.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import polars as pl
from sqlmodel import col, select

from fcd.errors import ConflictError
from fcd_manager.entities.showing.entities import list_unsure
from fcd_manager.entities.showing.masking import SetMasking
from fcd_manager.entities.showing.views import EntityDecisionView, PairView, RecordView
from fcd_manager.entities.storage.stored_decisions import records_decided_after
from fcd_manager.entities.storage.stored_sets import StoredSet
from fcd_manager.entities.tables import DecisionKind, EntityDecision, StoredPair
from fcd_runtime.callers import Caller
from fcd_runtime.storage.pages import LARGEST_PAGE, Paging, cursor_after

_MATES_SHOWN, _FIRST_PAIRS = 4, 10


@dataclass(frozen=True)
class PairSide:
    record: RecordView
    mates: list[RecordView]
    """These are the oldest of the other records in its entity."""
    size: int
    """Its entity has so many records."""


@dataclass(frozen=True)
class OpenPair:
    view: PairView
    sides: list[PairSide]
    seal: str
    end: str
    """With this as `after`, the review goes on past this pair."""


@dataclass(frozen=True)
class Review:
    pairs: list[OpenPair]
    """These are the pair to decide and the one that follows, as far as there are any."""
    back: str | None
    """With this as `after`, the review shows the pair before."""


def review(masking: SetMasking, after: str | None) -> Review:
    """Give the likeliest pairs after a place in the list."""
    found = list(islice(_open_pairs(masking.stored, after, descending=True), 2))
    earlier = _open_pairs(masking.stored, _end(found[0]) if found else None, descending=False)
    before = next(earlier, None) if after else None
    return Review([_shown(masking, pair) for pair in found], _start(before) if before else None)


def place_of(stored: StoredSet, record: int, other: int) -> str | None:
    """Give the `after` with which the review shows these two records, if they are unsure."""
    pair = stored.session.get(StoredPair, (stored.name, *sorted([record, other])))
    return _start(pair) if pair and not pair.is_link else None


def last_decision(masking: SetMasking, caller: Caller) -> EntityDecisionView | None:
    """Give the caller's latest decision on records being the same or not that is in force."""
    stored, row = masking.stored, EntityDecision
    own = select(row).filter_by(entity_set=stored.name, author=caller.title, undone_by=None)
    latest = own.where(row.kind != DecisionKind.VALUE.value).order_by(col(row.number).desc())
    found = stored.session.exec(latest.limit(1)).first()
    return masking.decision(found) if found else None


def sides_of(masking: SetMasking, numbers: Sequence[int]) -> list[PairSide]:
    """Show each of these held records with what else its entity holds."""
    sides = []
    for number, rows in zip(numbers, _entities_of(masking.stored, numbers), strict=True):
        is_own = pl.col("number") == number
        record = masking.record(rows.row(by_predicate=is_own, named=True))
        mates = rows.filter(~is_own).head(_MATES_SHOWN).to_dicts()
        sides.append(PairSide(record, list(map(masking.record, mates)), rows.height))
    return sides


def seal_of(stored: StoredSet, numbers: Sequence[int]) -> str:
    """Seal the entities of these records."""
    held = [rows.select("number", "at").rows() for rows in _entities_of(stored, numbers)]
    return hashlib.sha256(repr(held).encode()).hexdigest()[:20]


def refuse_unseen(stored: StoredSet, numbers: Sequence[int], seal: str) -> None:
    """Raise if a record has joined or left these records' entities since the seal, or changed.

    So it does if a decision that has yet to take effect may make one join or leave. The caller
    holds the set's lock, which keeps other decisions and rounds out until its own is stored.
    """
    if seal_of(stored, numbers) != seal:
        raise ConflictError(
            "nothing is decided, because meanwhile a decision or a message has changed "
            "the records that you saw"
        )
    own = {number for rows in _entities_of(stored, numbers) for number in rows["number"]}
    turn = stored.state.matched_turn
    if own & records_decided_after(stored.session, stored.name, turn, with_choices=False):
        raise ConflictError(
            "nothing is decided, because an earlier decision on these records has yet to take "
            "effect; look at them again when it has"
        )


def _entities_of(stored: StoredSet, numbers: Sequence[int]) -> list[pl.DataFrame]:
    ids = dict(stored.held("number", numbers).select("number", "entity").rows())
    rows = stored.held("entity", list(ids.values()))
    return [rows.filter(pl.col("entity") == ids.get(number, 0)) for number in numbers]


def _open_pairs(stored: StoredSet, after: str | None, *, descending: bool) -> Iterator[StoredPair]:
    """Pass over the pairs that a full match has yet to clear: decided ones, and a former feed's."""
    own = select(StoredPair).filter_by(entity_set=stored.name, is_link=False)
    keys = [col(StoredPair.tenths), col(StoredPair.record), col(StoredPair.other)]
    decided = set[int]()
    if stored.state.turn != stored.state.matched_turn:
        decided = records_decided_after(stored.session, stored.name, stored.state.matched_turn)
    paging = Paging(after, _FIRST_PAIRS)
    while True:
        page = paging.of(stored.session, own, keys, lambda pair: pair, descending=descending)
        ends = {number for pair in page.items for number in (pair.record, pair.other)}
        free = set(stored.held("number", ends)["number"]) - decided
        yield from (pair for pair in page.items if {pair.record, pair.other} <= free)
        if page.next is None:
            return
        paging = Paging(page.next, LARGEST_PAGE)


def _shown(masking: SetMasking, pair: StoredPair) -> OpenPair:
    (view,) = list_unsure(masking, Paging(_start(pair), 1)).items
    numbers = pair.record, pair.other
    return OpenPair(view, sides_of(masking, numbers), seal_of(masking.stored, numbers), _end(pair))


def _start(pair: StoredPair) -> str:
    return cursor_after([pair.tenths, pair.record, pair.other + 1])


def _end(pair: StoredPair) -> str:
    return cursor_after([pair.tenths, pair.record, pair.other])
