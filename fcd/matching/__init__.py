"""Matching finds the records that are one real thing. It reads and stores nothing.

`match_records` runs the steps on a whole table. A server and Spark run the same steps on parts.
"""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from fcd.matching.candidates import Rows, candidate_pairs
from fcd.matching.entities import Decisions, Entities, entities_of
from fcd.matching.pairs import Comparer
from fcd.matching.rarity import Counts
from fcd.matching.records import FORM, Records, forms_of
from fcd.rules.match import MatchSettings

VERSION = 3
"""This rises when spellings or keys change, so that stored ones are made again."""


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
    _, first, form = np.unique(forms[FORM].to_numpy(), return_index=True, return_inverse=True)
    # In the records' order, the forms' texts are read from memory in turn.
    is_first = np.zeros(forms.height, np.bool_)
    is_first[first] = True
    form = (np.cumsum(is_first) - 1)[first][form]
    forms = forms.filter(is_first)
    with ThreadPoolExecutor(1) as pool:
        counting = pool.submit(Counts.of, forms, settings)
        pairs = candidate_pairs(forms, settings)
    comparer = Comparer(forms, settings, counting.result())
    likely = comparer.likely(*pairs)
    decided = ([(int(form[a]), int(form[b])) for a, b in each] for each in (same, different))
    return Matching(form, comparer, entities_of(comparer, likely, Decisions(*decided)))
