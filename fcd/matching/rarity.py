"""A value or a word is evidence as far as it is rare among the distinct forms."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fcd.matching.kinds import TREATMENTS
from fcd.matching.records import value_key
from fcd.rules.match import MatchSettings

KEY, ROW = "key", "row"

_FEWEST = 1000
"""A small table is taken as a sample of so many things."""


@dataclass(frozen=True)
class Counts:
    """So many of all `total` forms have each key. A key that is not listed has one."""

    total: int
    keys: NDArray[np.uint64]
    """These are in ascending order."""
    counts: NDArray[np.int64]

    @classmethod
    def of(cls, forms: pl.DataFrame, settings: MatchSettings) -> "Counts":
        """Count in a whole table of distinct forms."""
        keys = np.concatenate([each[KEY].to_numpy() for each in counted_keys(forms, settings)])
        keys.sort()
        repeated, further = np.unique(keys[1:][keys[1:] == keys[:-1]], return_counts=True)
        return cls(forms.height, repeated, further + 1)

    @property
    def enough(self) -> float:
        """Give the bits that single out one form of all."""
        return math.log2(max(self.total, _FEWEST))

    def of_keys(self, keys: pl.Series) -> NDArray[np.int64]:
        wanted = keys.to_numpy()
        if not len(self.keys):
            return np.ones(len(wanted), np.int64)
        order = wanted.argsort()  # a search in order stays in the processor's cache
        places = np.empty(len(wanted), np.int64)
        places[order] = np.minimum(self.keys.searchsorted(wanted[order]), len(self.keys) - 1)
        return np.where(self.keys[places] == wanted, self.counts[places], 1)


def counted_keys(forms: pl.DataFrame, settings: MatchSettings) -> Iterator[pl.DataFrame]:
    """Yield each `KEY` that a form counts toward, with the form's `ROW` in this frame."""
    for position, term in enumerate(settings.terms):
        values = forms[value_key(position)].to_frame(KEY).with_row_index(ROW).drop_nulls()
        yield values.with_columns(keys_of_values(values[KEY], position))
        if TREATMENTS[term.kind].has_words:
            words = values.with_columns(pl.col(KEY).str.split(" ")).explode(KEY)
            yield words.with_columns(keys_of_words(words[KEY], position))


def keys_of_values(values: pl.Series, position: int) -> pl.Series:
    return values.hash(2 * position)


def keys_of_words(words: pl.Series, position: int) -> pl.Series:
    return words.hash(2 * position + 1)
