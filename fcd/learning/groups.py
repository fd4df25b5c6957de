"""Where other columns determine one, the examples tell whether a group's majority is right."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from math import sqrt

import polars as pl

from fcd.cleaning.suggestions import WINNER, majority
from fcd.learning.likeness import Likeness, is_placeholder, likeness
from fcd.learning.study import Study, sql_among
from fcd.tables.table import Column

By = tuple[Column, ...]
GAP, SLIP, OTHER = "gap", "slip", "other"
"""A cell that differs from its group's is empty, resembles that value, or has another."""

_MOST_COLUMNS, _MOST_COMPARED, _TRIED, _MOST_SOURCES, _MOST_LEFT_OUT = 60, 5000, 3, 100, 25
_FEWEST_PAIRS, _MANY = 5, 6
_MORE_TRUSTED, _OFTEN_WRONG = 0.25, 0.45
_TELLING, _LOOSE, _TIGHT, _SURE, _TRUSTED = 0.02, 0.25, 0.9, 0.8, 0.75


@dataclass(eq=False)
class Vote:
    """A vote is what one `determined_by` would do to a column."""

    column: Column
    by: By
    purity: float
    """From 0 to 1, this says how much more often two records of a group agree than any two."""
    changes: pl.DataFrame
    """Each changed cell has its `place`, `group`, `kind` and `winner`."""
    trust: str | None = None
    left_out: set[str] = field(default_factory=set)
    """The examples show that these groups' majority is wrong."""


class Groups:
    """The groups are those into which a column, or two, sort the records."""

    def __init__(self, values: pl.DataFrame, columns: Sequence[Column]) -> None:
        self._values = values.select(pl.all().replace("", None))
        varied = [c for c in columns if self._values[c.key].drop_nulls().n_unique() > 1]
        self.columns = [c for c in varied if self._values[c.key].drop_nulls().is_duplicated().any()]
        del self.columns[_MOST_COLUMNS:]
        self._codes = self._values.select(pl.col(c.key).rank("dense") for c in self.columns)
        self._chance = self._codes.select((pl.all() == pl.all().shift()).mean())
        self._sizes = {cells.name: cells.n_unique() for cells in self._codes.get_columns()}
        self._agreement = cache(self._measured)

    def _measured(self, by: By, only: str | None = None) -> dict[str, tuple[float, int]]:
        """Give for each column, or `only` for one, the purity and how many pairs show it."""
        keys = [column.key for column in by]
        ordered = (self._codes.select(*keys, only) if only else self._codes).sort(
            keys, maintain_order=True
        )
        agree = ordered.select(pl.all() == pl.all().shift()).filter(pl.all_horizontal(keys))
        found = {}
        for cells in agree.drop(keys).get_columns():
            pairs, chance = cells.count(), self._chance[cells.name][0] or 0
            if pairs and pairs >= min(_FEWEST_PAIRS, self._codes.height / 4) and chance < 1:
                found[cells.name] = ((int(cells.sum()) / pairs - chance) / (1 - chance), pairs)
        return found

    def determinants(self, column: Column) -> list[tuple[By, float]]:
        """List what may determine the column, with the purity. The likeliest comes first."""

        def ranked(tried: Sequence[By], only: str | None = None) -> list[tuple[By, float]]:
            found = {by: fit for by in tried if (fit := self._agreement(by, only).get(column.key))}
            order = sorted(found, key=lambda by: -(found[by][0] ** 5) * sqrt(found[by][1]))
            return [(by, found[by][0]) for by in order]

        singles = ranked([(each,) for each in self.columns] if column in self.columns else [])
        telling = [by[0] for by, purity in singles if purity > _TELLING]
        best = max((purity for _, purity in singles[:_TRIED]), default=0)
        # A country or a flag decides little by itself, but may complete another column.
        by_size = sorted((by[0] for by, _ in singles), key=lambda each: self._sizes[each.key])
        coarse = dict.fromkeys([*by_size[:2], *[c for c in by_size if c in telling][:_TRIED]])
        tried = [(a, b) for a in telling[:2] for b in coarse if a != b and _TELLING < best < 0.98]
        pairs = ranked(tried, column.key)[:1]
        better = [each for each in pairs if each[1] > _SURE and 1 - each[1] < 0.8 * (1 - best)]
        return better + [each for each in singles if each[1] >= _LOOSE][:_TRIED]

    def vote(self, column: Column, by: By, purity: float, trusted: pl.Series | None = None) -> Vote:
        cells, keys = self._values[column.key], [self._values[each.key] for each in by]
        winners = majority(cells, keys, trusted=trusted)[WINNER]
        columns = {"was": cells.fill_null(""), WINNER: winners, "group": keys[0]}
        changes = pl.DataFrame(columns).with_row_index("place").drop_nulls(WINNER)
        pairs = changes.select("was", WINNER).unique(maintain_order=True)
        compared = pairs.head(_MOST_COMPARED).iter_rows()
        kinds = pl.Series("kind", [_kind(*pair) for pair in compared], pl.String)
        kinds = kinds.extend_constant(OTHER, pairs.height - len(kinds))
        changes = changes.join(pairs.hstack([kinds]), on=["was", WINNER], maintain_order="left")
        return Vote(column, by, purity, changes)

    def trusting(self, study: Study, vote: Vote) -> Iterator[Vote]:
        """Yield the vote among those sources alone that agree with the examples of their group."""
        (by,), column = vote.by, vote.column
        truth = dict(zip(study.now(by), study.right[column], strict=True))
        right = pl.col(by.key).replace_strict(truth, default=None, return_dtype=pl.String)
        is_right = pl.col(column.key) == right
        for source in (c for c in self.columns if self._sizes[c.key] <= _MOST_SOURCES):
            # A source has one record in a group, or few.
            if source in (by, column) or self._codes.select(by.key, source.key).n_unique() < (
                self._codes.height / 2
            ):
                continue
            rate = is_right.sum() / (is_right.count() + 1)
            rates = self._values.drop_nulls(source.key).group_by(source.key).agg(rate=rate)
            good = rates.filter(pl.col("rate") >= _TRUSTED)[source.key].to_list()
            is_good = self._values[source.key].is_in(good).fill_null(False)
            own, others = (self._values.filter(e).select(rate).item() for e in (is_good, ~is_good))
            is_short = len(good) <= _MOST_LEFT_OUT
            if own > others + _MORE_TRUSTED and is_short and study.may_quote(source, good):
                found = self.vote(column, vote.by, vote.purity, is_good)
                # A group without a trusted value would fall back on its majority.
                backed = self._values.filter(is_good).drop_nulls(column.key)[by.key].implode()
                is_backed = pl.col("group").is_in(backed)
                unbacked = set(found.changes.filter(~is_backed)["group"])
                if len(unbacked) <= 0.8 * _MOST_LEFT_OUT:
                    found = replace(
                        found, changes=found.changes.filter(is_backed), left_out=unbacked
                    )
                yield replace(found, trust=sql_among(source, good))


@lru_cache(2**14)
def _kind(was: str, winner: str) -> str:
    if not was or is_placeholder(was):
        return GAP
    return SLIP if likeness(was, winner) in (Likeness.SPELLING, Likeness.TYPO) else OTHER


def learn_votes(study: Study, groups: Groups, column: Column, *, has_slips: bool) -> list[Vote]:
    """Choose up to two votes. `has_slips` says that the examples show typos in some column."""
    if not study.wrong(column) and not has_slips:
        return []
    weighed = []
    for by, purity in groups.determinants(column):
        if not _may_determine(study, by, column):
            continue
        vote = groups.vote(column, by, purity)
        harmed = _outcomes(study, vote)[1].total()
        is_disputed = harmed and len(by) == 1 and purity < _SURE
        for other in groups.trusting(study, vote) if is_disputed else ():
            mended, still_harmed = _outcomes(study, other)
            vote = other if mended[OTHER] > 2 and still_harmed.total() <= harmed else vote
        weighed += [(merit, vote)] if (merit := _merit(study, vote, has_slips)) else []
    chosen = [each for _, each in sorted(weighed, key=lambda pair: -pair[0])]
    # A second opinion keeps a mistake in the first's own column from being passed on.
    second = [e for e in chosen[1:] if e.purity >= _TIGHT and not {*e.by} & {*chosen[0].by}]
    return chosen[:1] + second[:1]


def _may_determine(study: Study, by: By, column: Column) -> bool:
    """Tell whether the examples mostly have these columns right, and one value in each group."""
    cells = set(zip(*(study.right[each] for each in (*by, column)), strict=True))
    groups = Counter(each[:-1] for each in cells if all(each))
    is_sound = all(len(study.wrong(each)) <= _OFTEN_WRONG * len(study.places) for each in by)
    return is_sound and max(groups.values(), default=1) == 1


def _outcomes(study: Study, vote: Vote) -> tuple[Counter[str], Counter[str]]:
    """Count by kind the examples that the vote mends and harms, and note the latter's groups."""
    own = vote.changes.filter(pl.col("place").is_in(study.places))
    changed = {place: rest for place, *rest in own.select("place", WINNER, "kind").iter_rows()}
    groups = study.now(vote.by[0])
    spread = vote.changes.filter(pl.col("group").is_in(groups)).select("group", WINNER).rows()
    mended, harmed = Counter[str](), Counter[str]()
    for place, (now, right), group in zip(
        study.places, study.pairs(vote.column), groups, strict=True
    ):
        winner, kind = changed.get(place, (now, None))
        if kind and winner == right:
            mended[kind] += 1
        # A wrong value that the example shares with its group's majority would spread.
        elif winner != right and (kind or (len(vote.by) == 1 and (group, now) in spread)):
            harmed[kind or OTHER] += 1
            vote.left_out.add(group)
    return mended, harmed


def _merit(study: Study, vote: Vote, has_slips: bool) -> float:
    """Estimate how many cells the vote gains, and leave out its doubtful groups if they are few."""
    mended, harmed = _outcomes(study, vote)
    good, bad = mended.total(), harmed.total()
    if vote.changes.is_empty() or bad > good:
        return 0
    # Without an example, only a typo within a pure group is believed.
    priors = {SLIP: 0.9 if has_slips else 0.5, GAP: 0.7, OTHER: 0.6}
    sure, enough = {}, _SURE if good < _MANY else _SURE - 0.1
    for kind, prior in priors.items():
        expected, weight = prior * vote.purity * (good + 1) / (good + 2 * bad + 1), 1
        if good >= _MANY and vote.purity < _TIGHT and mended[OTHER] > 2:
            expected, weight = good / (good + bad + 1), _MANY  # the group has one right value
        sure[kind] = (mended[kind] + weight * expected) / (mended[kind] + harmed[kind] + weight)
    changes = vote.changes.with_columns(sure=vote.changes["kind"].replace_strict(sure))
    if changes["sure"].sum() < enough * changes.height:
        if not good:
            return 0
        vote.left_out |= set(changes.filter(pl.col("sure") < enough)["group"])
    vote.changes = changes.filter(~pl.col("group").is_in(list(vote.left_out)))
    is_shown = len(vote.left_out) <= _MOST_LEFT_OUT and study.may_quote(vote.by[0], vote.left_out)
    return max(3 * float(vote.changes["sure"].sum()) - 2 * vote.changes.height, 0) * is_shown
