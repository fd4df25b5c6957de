"""An entity's golden record takes each term from the best of its own records.

The records must be blank where a value has failed its checks. The order of rows has no effect.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fcd.matching.golden_values import Fill, Hashes, Numbers, classes, measure, moments
from fcd.matching.records import IDENTITY, SOURCE, Records
from fcd.parallel import in_parallel
from fcd.rules.match import GoldenChoice, MatchSettings, Preference
from fcd.values.text import name_key

_CELLS_AT_ONCE = 250_000


class Reason(StrEnum):
    """A golden value has won for one of these reasons."""

    ONLY = "only"
    AGREED = "agreed"
    STEWARD = "steward"
    VALID = "valid"
    SOURCE = "source"
    RECENCY = "recency"
    FREQUENCY = "frequency"
    COMPLETENESS = "completeness"
    SPELLING = "spelling"
    TIE = "tie"

    @property
    def sentence(self) -> str:
        return _SENTENCES[self]


_SENTENCES = {
    Reason.ONLY: "no other record has a value",
    Reason.AGREED: "the records agree",
    Reason.STEWARD: "a steward chose it",
    Reason.VALID: "it is valid, and the others are not",
    Reason.SOURCE: "its source has priority",
    Reason.RECENCY: "it is the most recent",
    Reason.FREQUENCY: "it is the most frequent",
    Reason.COMPLETENESS: "it is the most complete",
    Reason.SPELLING: "it is the best spelt",
    Reason.TIE: "nothing tells the values apart, and its record sorts first",
}
_REASONS = list(Reason)
REASON = pl.Enum([reason.value for reason in Reason])

_Test = tuple[Reason, NDArray[Any]]
"""Among the records that are left, those with the highest number stay."""


@dataclass(frozen=True)
class Chosen:
    """A steward has chosen this value. Terms that belong with it follow a record that has it."""

    entity: int
    term: str
    value: str | None


@dataclass(frozen=True)
class Golden:
    """The frames have a row for each entity, and the columns `c0`, `c1` of the records."""

    entities: NDArray[Any]
    """These are the entities' numbers, in ascending order."""
    values: pl.DataFrame
    origins: pl.DataFrame
    """An origin is a row of the records. It is null for a blank, and for a steward's own value."""
    reasons: pl.DataFrame
    """A reason is a `Reason`. It is null for a blank that no steward chose."""


def golden_records(
    records: Records,
    entity: NDArray[Any],
    settings: MatchSettings,
    arrived: pl.Series | None = None,
    chosen: Collection[Chosen] = (),
    *,
    month_first: bool = False,
) -> Golden:
    """Make the golden record of each entity, given each record's entity as a whole number.

    `arrived` has a time or a number for each record, which decides where `recency_term` does
    not. `month_first` says how that term's dates are read where their order is open.
    """
    choices = _all_choices(records, settings)
    entities, number, sizes = np.unique(entity, return_inverse=True, return_counts=True)
    only = np.zeros(len(entities), np.uint32)
    only[number] = np.arange(len(number))
    origins = np.tile(only, (len(records.terms), 1))
    reasons = np.zeros(origins.shape, np.uint8)
    picks = [(int(entities.searchsorted(each.entity)), each) for each in chosen]
    picks = [(at, each) for at, each in picks if each.entity in entities[at : at + 1].tolist()]

    def decide(rows: Numbers) -> None:
        places, within = np.unique(number[rows], return_inverse=True)
        part = replace(records, frame=records.frame[rows])
        times = None if arrived is None else arrived.gather(rows)
        rivals = _Rivals(part, within, settings, times, month_first=month_first)
        own = [replace(c, entity=int(places.searchsorted(at))) for at, c in picks if at in places]
        for terms, choice in choices:
            winners, why = rivals.decide(terms, choice, own)
            cells = np.ix_(np.array(terms), places)
            origins[cells], reasons[cells] = rows[winners], why

    list(in_parallel(decide, _batches(number, sizes, len(records.terms))))

    def of_term(at: int) -> list[pl.Series]:
        own = {place: c.value for place, c in picks if _position(records, c.term) == at}
        made = _term(records.frame[f"c{at}"], origins[at], reasons[at], own)
        return [column.alias(f"c{at}") for column in made]

    each = in_parallel if origins.size > _CELLS_AT_ONCE else map
    columns = list(each(of_term, range(len(records.terms))))
    return Golden(entities, *(pl.DataFrame([three[at] for three in columns]) for at in range(3)))


def _position(records: Records, term: str, *place: Any) -> int:
    return int(records.column(term, *place).name[1:])


def _all_choices(records: Records, settings: MatchSettings) -> list[tuple[list[int], GoldenChoice]]:
    """Put each term into one choice, with nothing left open."""
    golden = settings.golden
    if golden.recency_term:
        records.column(golden.recency_term)
    given = [([_position(records, n, c.place) for n in c.names], c) for c in golden.choices]
    taken = {at for terms, _ in given for at in terms}
    rest = [([at], GoldenChoice((n,))) for at, n in enumerate(records.terms) if at not in taken]
    return [
        (terms, replace(each, by=each.by or golden.by, sources=each.sources or golden.sources))
        for terms, each in given + rest
    ]


def _batches(number: Numbers, sizes: Numbers, terms: int) -> Iterator[Numbers]:
    """Yield the rows of the entities that have several records, sorted by entity."""
    rows = np.flatnonzero(sizes[number] > 1)
    if len(rows) and terms:
        rows = rows[np.argsort(number[rows], kind="stable")]
        cuts = number[rows].searchsorted(number[rows][:: _CELLS_AT_ONCE // terms + 1])
        yield from np.split(rows, np.unique(cuts)[1:])


def _term(
    texts: pl.Series, rows: NDArray[Any], why: NDArray[Any], chosen: dict[int, str | None]
) -> tuple[pl.Series, pl.Series, pl.Series]:
    is_filled = texts.str.contains(r"\S").fill_null(False).to_numpy()[rows]
    origins, numbers = pl.Series(rows), pl.Series(why)
    if len(blanks := np.flatnonzero(~is_filled)):
        origins, numbers = origins.scatter(blanks, None), numbers.scatter(blanks, None)
    values, reasons = texts.gather(origins), pl.Series(_REASONS, dtype=REASON).gather(numbers)
    if places := sorted(chosen):
        origins.scatter([at for at in places if values[at] != chosen[at]], None)
        values.scatter(places, pl.Series([chosen[at] for at in places], dtype=pl.String))
        reasons.scatter(places, pl.Series([Reason.STEWARD] * len(places), dtype=REASON))
    return values, origins, reasons


class _Rivals:
    """These records are sorted by their entities, which are numbered from 0."""

    def __init__(
        self,
        records: Records,
        entity: Numbers,
        settings: MatchSettings,
        arrived: pl.Series | None,
        *,
        month_first: bool,
    ) -> None:
        self._records, self._entity, self._settings = records, entity, settings
        self._starts = np.flatnonzero(np.diff(entity, prepend=-1))
        self._measures = measure(records, entity, settings)
        self._times: list[NDArray[Any]] = []
        if term := settings.golden.recency_term:
            self._times.append(moments(records.column(term), entity, month_first=month_first))
        if arrived is not None:
            self._times.append(arrived.rank("dense").fill_null(0).to_numpy())

    def decide(
        self, terms: list[int], choice: GoldenChoice, chosen: Sequence[Chosen]
    ) -> tuple[Numbers, Numbers]:
        """Give each entity's winning record, and for each term the place of its `Reason`."""
        entity, measures = self._entity, self._measures
        is_left = np.ones(len(entity), np.bool_)
        lasted, reasons = np.zeros(len(entity), np.int64), []
        for reason, numbers in self._tests(terms, choice, chosen, is_left):
            is_left &= numbers == self._highest(np.where(is_left, numbers, numbers.min()))
            lasted += is_left
            reasons.append(_REASONS.index(reason))
        winners = np.maximum.reduceat(np.arange(len(entity)) * is_left, self._starts)
        # A value has won by the test that put out the last record with another value.
        texts, has_value = measures.text[terms], measures.fill[terms] == Fill.VALUE
        is_rival = has_value & (texts != texts[:, winners[entity]])
        last = np.maximum.reduceat(np.where(is_rival, lasted, -1), self._starts, axis=1)
        is_agreed = np.add.reduceat(has_value.astype(np.int64), self._starts, axis=1) > 1
        unopposed = np.where(is_agreed, _REASONS.index(Reason.AGREED), _REASONS.index(Reason.ONLY))
        return winners, np.where(last < 0, unopposed, np.take(reasons, last, mode="clip"))

    def _tests(
        self,
        terms: list[int],
        choice: GoldenChoice,
        chosen: Sequence[Chosen],
        is_left: NDArray[np.bool_],
    ) -> Iterator[_Test]:
        """Yield the tests in turn. The caller narrows `is_left` after each."""
        measures, frame = self._measures, self._records.frame
        fill, flaws = measures.fill[terms], measures.flaws[terms].sum(0)
        for each in sorted(chosen, key=lambda each: name_key(each.term)):
            if (at := _position(self._records, each.term)) in terms:
                has_it = frame[f"c{at}"].eq_missing(each.value).to_numpy()
                yield Reason.STEWARD, has_it & (self._entity == each.entity)
        yield Reason.COMPLETENESS, fill.max(0)
        if len(terms) > 1:
            yield Reason.COMPLETENESS, self._is_whole(terms)
        yield Reason.VALID, measures.is_valid[terms].sum(0)
        for preference in choice.by:
            if preference is Preference.SOURCE and choice.sources:
                ranks = {name: -choice.sources.index(name) for name in choice.sources}
                last = -len(choice.sources)
                yield Reason.SOURCE, frame[SOURCE].replace_strict(ranks, default=last).to_numpy()
            elif preference is Preference.RECENCY:
                yield from ((Reason.RECENCY, times) for times in self._times)
            elif preference is Preference.FREQUENCY:
                yield Reason.FREQUENCY, measures.votes[terms].sum(0)
                spellings = classes(self._entity, _together(measures.meaning[terms]))
                fewest = np.full(len(flaws), flaws.max())
                np.minimum.at(fewest, spellings[is_left], flaws[is_left])
                yield Reason.SPELLING, flaws == fewest[spellings]
                yield Reason.FREQUENCY, measures.exact_votes[terms].sum(0)
            elif preference is Preference.COMPLETENESS:
                # One character more is as likely a slip as one less.
                length = measures.length[terms].sum(0)
                yield Reason.COMPLETENESS, length + 1 >= self._highest(length * is_left)
        yield Reason.SPELLING, -flaws
        yield Reason.COMPLETENESS, measures.exact_length[terms].sum(0)
        yield Reason.COMPLETENESS, self._filled
        yield Reason.TIE, self._in_order

    @cached_property
    def _filled(self) -> Numbers:
        return np.asarray((self._measures.fill == Fill.VALUE).sum(0))

    def _highest(self, numbers: NDArray[Any]) -> NDArray[Any]:
        return np.maximum.reduceat(numbers, self._starts)[self._entity]

    def _is_whole(self, terms: list[int]) -> NDArray[np.bool_]:
        """Leave out a record that has at most half of the terms, or less of another's values."""
        has_value = self._measures.fill[terms] == Fill.VALUE
        meanings = self._measures.meaning[terms]
        # The lines of one name or of one street count as one.
        first = {name_key(n): term.names[0] for term in self._settings.terms for n in term.names}
        names = [self._records.terms[at] for at in terms]
        units = np.array([first.get(name_key(name), name) for name in names])
        filled = np.sum([has_value[units == unit].any(0) for unit in set(units)], axis=0)
        is_whole = filled * 2 > self._highest(filled)
        count = has_value.sum(0)
        is_short = is_whole & (count < self._highest(count))
        for pattern in np.unique(has_value[:, is_short], axis=1).T:
            rows = np.flatnonzero(has_value[pattern].all(0))
            same = classes(self._entity[rows], _together(meanings[pattern][:, rows]))
            has_more = count[rows] > pattern.sum()
            is_whole[rows[~has_more & (np.bincount(same, has_more) > 0)[same]]] = False
        return np.asarray(is_whole)

    @cached_property
    def _in_order(self) -> Numbers:
        """Rank the records by their values, so that all ties of an entity go to one record."""
        keys = [f"c{at}" for at in range(len(self._records.terms))]
        by = [pl.lit(pl.Series(self._entity)), *keys, SOURCE, IDENTITY]
        order = self._records.frame.select(pl.arg_sort_by(by, nulls_last=True)).to_series()
        return -np.argsort(order.to_numpy())


def _together(hashes: Hashes) -> Hashes:
    weights = np.arange(1, 2 * len(hashes), 2, dtype=np.uint64)
    return np.asarray((hashes * weights[:, None]).sum(0, dtype=np.uint64))
