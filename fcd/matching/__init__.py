"""Matching finds the records that are one real thing. It reads and stores nothing.

`match_records` runs the steps on a whole table. A server and Spark run the same steps on parts.
"""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import polars as pl

from fcd.matching.candidates import Rows, new_pairs, united, unpacked
from fcd.matching.entities import Decisions, Entities, entities_of
from fcd.matching.pairs import Comparer, Scored
from fcd.matching.rarity import Counts
from fcd.matching.records import FORM, Records, forms_of
from fcd.rules.match import MatchSettings

VERSION = 4
"""This rises when spellings or keys change, so that stored ones are made again."""
_LARGE = 50_000


@dataclass(frozen=True)
class Matching:
    form: Rows
    """For each record, this is its row among the comparer's forms."""
    comparer: Comparer
    entities: Entities

    @property
    def entity(self) -> Rows:
        """Give each record a number that it shares with the other records of its entity."""
        return self.entities.entity[self.form]


def match_records(
    records: Records,
    settings: MatchSettings,
    same: Collection[tuple[int, int]] = (),
    different: Collection[tuple[int, int]] = (),
) -> Matching:
    """Match by complete settings. Decisions name records by their rows, which must be `ALONE`."""
    forms = forms_of(records, settings)
    is_first = forms[FORM].is_first_distinct()
    form = np.cumsum(is_first.to_numpy()) - 1
    later = forms[FORM].filter(~is_first)
    firsts = (is_first & forms[FORM].is_in(later.implode())).arg_true()
    if len(later):
        rows = later.replace_strict(forms[FORM].gather(firsts), form[firsts.to_numpy()])
        form[~is_first.to_numpy()] = rows.to_numpy()
    forms = forms.filter(is_first)
    comparer, likely = _compared(forms, settings)
    decided = ([(int(form[a]), int(form[b])) for a, b in each] for each in (same, different))
    return Matching(form, comparer, entities_of(comparer, likely, Decisions(*decided)))


def _compared(forms: pl.DataFrame, settings: MatchSettings) -> tuple[Comparer, Scored]:
    """Count and compare on one core, while the other one finds the next rules' pairs."""
    by_rule, none = new_pairs(forms, settings), np.empty(0, np.int64)
    with ThreadPoolExecutor(1) as pool:
        coming = [pool.submit(next, by_rule, none) for _ in settings.candidates]
        comparer = Comparer(forms, settings, Counts.of(forms, settings))
        # A small table's pairs are compared at once, since each round has its cost.
        half = len(coming) // 2
        rounds = [coming[:half], coming[half:]] if forms.height > _LARGE else [coming]
        pairs = (united([none, *(each.result() for each in some)]) for some in rounds)
        return comparer, Scored.joined([comparer.likely(*unpacked(each)) for each in pairs])
