"""A full match groups all the records of a set, and makes its index anew."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fcd.errors import InputError, RuleError
from fcd.matching import match_records
from fcd.matching.learning import learn_settings
from fcd.matching.records import ALONE, Records
from fcd.rules.match import MatchSettings
from fcd_manager.entities.storage import pairs, records
from fcd_manager.entities.storage.index import FormIndex
from fcd_manager.entities.storage.stored_decisions import DecidedPair, DecidedPairs
from fcd_manager.entities.storage.stored_sets import StoredSet, settings_of

GROUP = "group"


@dataclass(frozen=True)
class Grouping:
    """A grouping tells which records are one thing, among all or in a part of the set."""

    rows: pl.DataFrame
    """The records have their new forms and their `GROUP`, but still their earlier entities."""
    pairs: pl.DataFrame
    forms: int
    """The whole set has so many distinct forms."""
    index: FormIndex | None
    settings: MatchSettings | None
    problem: str | None = None


def group_all(stored: StoredSet, rows: pl.DataFrame, decided: DecidedPairs) -> Grouping:
    """Match all these records, which are in the order of their numbers.

    If the settings do not serve, the last ones that did are used, or the entities stay as they are.
    """
    if rows.is_empty():
        return _unmatched(rows, None)
    given = settings_of(stored.given.match)
    try:
        return _matched(stored, rows, decided, given)
    except (InputError, RuleError) as error:
        problem = str(error)
    try:
        if stored.state.settings:
            return replace(_matched(stored, rows, decided, stored.settings), problem=problem)
    except (InputError, RuleError):
        pass
    return _unmatched(rows, problem)


def for_matching(
    stored: StoredSet, rows: pl.DataFrame, decided: DecidedPairs, settings: MatchSettings
) -> Records:
    found = records.as_records(rows, stored.terms_for(settings))
    is_alone = rows["number"].is_in(decided.alone).alias(ALONE)
    return replace(found, frame=found.frame.with_columns(is_alone))


def as_positions(decided: list[DecidedPair], numbers: pl.Series) -> list[tuple[int, int]]:
    """Give the pairs whose records are both among these numbers, by their positions there."""
    named = [each for pair in decided for each in (pair.record, pair.other)]
    places = numbers.is_in(named).arg_true()
    place = dict(zip(numbers.gather(places), places, strict=True))
    return [(place[a], place[b]) for _, a, b in decided if a in place and b in place]


def _matched(
    stored: StoredSet, rows: pl.DataFrame, decided: DecidedPairs, given: MatchSettings
) -> Grouping:
    found, numbers = for_matching(stored, rows, decided, given), rows["number"]
    settings = learn_settings(found, given)
    same, different = (as_positions(each, numbers) for each in (decided.same, decided.different))
    matching = match_records(found, settings, same, different)
    del found
    forms = matching.comparer.forms
    oldest = numbers.gather(np.unique(matching.form, return_index=True)[1])
    index = FormIndex(stored.session, stored.name, settings, 0)
    index.make_anew(forms, oldest)
    group = pl.Series(GROUP, matching.entity, pl.Int64)
    rows = rows.with_columns(*records.as_stored_forms(forms)[matching.form], group)
    linked = pairs.of_entities(matching.comparer, matching.entities, oldest)
    return Grouping(rows, linked, forms.height, index, settings)


def _unmatched(rows: pl.DataFrame, problem: str | None) -> Grouping:
    group = pl.coalesce("entity", -pl.col("number")).alias(GROUP)
    rows = rows.with_columns(group, *records.blank("form", "spellings"))
    return Grouping(rows, pairs.NONE, 0, None, None, problem)
