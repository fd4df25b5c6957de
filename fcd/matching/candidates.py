"""Only forms that share a candidate key are compared, so the pairs grow as the records do."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fcd.errors import RuleError, suggest
from fcd.matching.kinds import TREATMENTS
from fcd.matching.rarity import KEY, ROW
from fcd.matching.records import value_key
from fcd.rules.match import CandidateRule, MatchSettings, Part
from fcd.values.text import name_key

Rows = NDArray[np.int64]
"""These are positions in a frame of forms."""

_Hashed = tuple[Rows | None, NDArray[np.uint64]]
"""These are a part's hashes, with their rows unless each row has one."""
Parts = dict[tuple[int, Part], _Hashed]

_EDGE, _EDGE_OF_CODE = 6, 8
"""A value's start or end has so many characters."""
_FIRST_WORDS, _FIRST_PAIRED_WORDS = 20, 5
_MIXER = np.uint64(0x9E3779B97F4A7C15)
"""This spreads small keys over the high bits."""
_PAIRS_FOR_EACH, _PAIRS_FOR_ANY = 30, 3_000_000


def candidate_keys(
    forms: pl.DataFrame, rule: CandidateRule, settings: MatchSettings, known: Parts | None = None
) -> pl.DataFrame:
    """Give each `KEY` that a form has under one rule, with the form's `ROW` in this frame.

    Calls for the same forms may share `known`, and so hash each part only once.
    """
    known = {} if known is None else known
    keys, is_filled = np.zeros(forms.height, np.uint64), np.ones(forms.height, np.bool_)
    rows, further = np.arange(forms.height), np.zeros(forms.height, np.uint64)
    for part, name in rule.parts:
        position = _position(name, rule, settings)
        values = forms[value_key(position)]
        if (position, part) not in known:
            has_words = TREATMENTS[settings.terms[position].kind].has_words
            seed = position * len(Part) + list(Part).index(part)
            known[position, part] = _hashed(values, part, seed, has_words=has_words)
        is_filled &= values.is_not_null().to_numpy()
        own_rows, hashes = known[position, part]
        if own_rows is None:
            keys += hashes
        else:
            rows, further = own_rows, hashes
    kept = is_filled[rows]
    return pl.DataFrame({ROW: rows[kept], KEY: (keys[rows] + further)[kept]})


def _hashed(values: pl.Series, part: Part, seed: int, *, has_words: bool) -> _Hashed:
    if part in (Part.WORD, Part.TWO_WORDS):
        words = values.fill_null("").str.split(" ")
        words = words.list.head(_FIRST_WORDS if part is Part.WORD else _FIRST_PAIRED_WORDS)
        rows = np.repeat(np.arange(len(values)), words.list.len().to_numpy())
        hashes = words.explode().hash(seed).to_numpy()[: len(rows)]
        if part is Part.WORD:
            return rows, hashes
        one, other = _neighbours(rows)
        return rows[one], hashes[one] + hashes[other]
    if part is not Part.EQUAL:
        edge = _EDGE if has_words else _EDGE_OF_CODE
        values = values.str.replace_all(" ", "", literal=True) if has_words else values
        values = values.str.head(edge) if part is Part.START else values.str.tail(edge)
    return None, values.hash(seed).to_numpy()


def candidate_pairs(forms: pl.DataFrame, settings: MatchSettings) -> tuple[Rows, Rows]:
    """Pair the forms of a whole table. The lower row of each pair comes first."""
    return unpacked(united([np.empty(0, np.int64), *new_pairs(forms, settings)]))


def new_pairs(forms: pl.DataFrame, settings: MatchSettings) -> Iterator[Rows]:
    """Yield for each rule the packed pairs that no rule before it has made."""
    found, known = np.empty(0, np.int64), Parts()
    for rule in settings.candidates:
        keys = in_groups(candidate_keys(forms, rule, settings, known), rule.at_most)
        refuse_too_many(len(found) + count_pairs(keys), forms.height, rule)
        pairs = united([pairs_in(keys)])
        yield pairs[~np.isin(pairs, found, assume_unique=True)]
        found = united([found, pairs])


def most_pairs(forms: int) -> int:
    return _PAIRS_FOR_ANY + _PAIRS_FOR_EACH * forms


def refuse_too_many(count: int, forms: int, rule: CandidateRule) -> None:
    """Take the count of this rule's pairs, and of the distinct ones of the rules before it."""
    if count > (most := most_pairs(forms)):
        cause = f"the candidate rules up to this one make {count:,} pairs, and {most:,} are"
        raise RuleError(f"{cause} the limit; add a term to it, or lower 'at_most'", rule.place)


def count_pairs(groups: pl.DataFrame) -> int:
    """Count what `pairs_in` would give."""
    sizes = groups[KEY].rle().struct.field("len").cast(pl.Int64)
    return int((sizes * (sizes - 1) // 2).sum())


def in_groups(keys: pl.DataFrame, at_most: int) -> pl.DataFrame:
    """Keep the keys that at least two forms have and at most so many, in the order of the keys."""
    # A first sifting sorts each key's high bits together with its place, which is far quicker.
    low = np.uint64(2 ** keys.height.bit_length() - 1)
    mixed = keys[KEY].to_numpy().astype(np.uint64) * _MIXER
    ordered = np.sort(mixed & ~low | np.arange(keys.height, dtype=np.uint64))
    ends = np.flatnonzero((ordered[1:] ^ ordered[:-1]) > low) + 1
    sizes = np.diff(ends, prepend=0, append=keys.height)
    is_kept = np.repeat((sizes > 1) & (sizes <= at_most * _FIRST_WORDS), sizes)
    keys = keys[np.sort(ordered[is_kept] & low)].unique()
    return keys.filter(pl.len().over(KEY).is_between(2, at_most)).sort(KEY, ROW)


def pairs_in(groups: pl.DataFrame) -> Rows:
    """Pair the rows under each key, and give each pair packed into one number."""
    rows = groups[ROW].to_numpy().astype(np.int64)
    one, other = _neighbours(groups[KEY].to_numpy())
    return rows[one] << 32 | rows[other]


def united(packed: Iterable[Rows]) -> Rows:
    ordered = np.sort(np.concatenate(list(packed)))
    return np.asarray(ordered[np.diff(ordered, prepend=-1) != 0])


def unpacked(packed: Rows) -> tuple[Rows, Rows]:
    return packed >> 32, packed & 0xFFFFFFFF


def _neighbours(groups: NDArray[np.integer]) -> tuple[Rows, Rows]:
    """Give every two places within each run of equal numbers."""

    def steps() -> Iterator[tuple[Rows, Rows]]:
        places, step = np.arange(len(groups)), 0
        yield places[:0], places[:0]
        while len(places):
            step += 1
            places = places[places + step < len(groups)]
            places = places[groups[places] == groups[places + step]]
            yield places, places + step

    one, other = zip(*steps(), strict=True)
    return np.concatenate(one), np.concatenate(other)


def _position(name: str, rule: CandidateRule, settings: MatchSettings) -> int:
    for position, term in enumerate(settings.terms):
        if name_key(name) in map(name_key, term.names):
            return position
    known = [each for term in settings.terms for each in term.names]
    cause = f"a candidate rule names '{name}', which is not among the compared 'terms'"
    raise RuleError(cause + suggest(name, known), rule.place)


def pairs_within(groups: Rows, at_least: int, at_most: int) -> Rows:
    """Pair the rows that have one number, where so many have it."""
    sizes = np.bincount(groups)[groups]
    rows = np.flatnonzero((sizes >= at_least) & (sizes <= at_most))
    return pairs_in(pl.DataFrame({KEY: groups[rows], ROW: rows}).sort(KEY, ROW))
