"""A column depends on others if its value follows from theirs, as a city from its postcode."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import polars as pl

from fcd.profiling.counts import MOST
from fcd.profiling.model import ColumnProfile, Dependency
from fcd.tables.table import Column

_MOST_COLUMNS = 60
_TRIED = 6  # for each column, so many of the likeliest others
_FEWEST_PAIRS = 10
_FEWEST_GROUPS = 3
_COVERED = 0.25  # the least share of the filled records that stand in a group
_OUTLIERS = 0.08  # the largest share of those that differ from their group
_MISPLACED = 0.02
_BETTER_THAN_GUESSING = 5  # times fewer outliers than under the most frequent value of all
_MOSTLY_FILLED = 0.6
_REPORTS = 5  # so many sources report on a thing on average, at least
_DENSE = 4  # of so many pairs of a source and a thing, one has a record
_BY_CHANCE = 0.05  # at most this share of any two records agree in a column that they report
_SETTLED = 3
"""So many records that agree are no slip."""


@dataclass(frozen=True)
class _Fit:
    """A fit counts how a column behaves in groups of records that agree in `by`."""

    by: tuple[str, ...]
    records: int
    groups: int
    outliers: int
    misplaced: int
    """So many outliers have a value that leads in another group, and so is no misspelling."""
    systematic: int
    """So many outliers are a settled second value of their group."""
    guessed_wrong: int
    """So many records differ from the most frequent value of all."""

    def holds(self, filled: int) -> bool:
        return (
            self.records - self.groups >= _FEWEST_PAIRS
            and self.groups >= _FEWEST_GROUPS
            and self.records >= _COVERED * filled
            and self.outliers <= _OUTLIERS * self.records
            and self.misplaced <= _MISPLACED * self.records
            and self.systematic <= self.outliers / 4
            and self.outliers * _BETTER_THAN_GUESSING < self.guessed_wrong
        )

    @property
    def merit(self) -> int:
        """Rank the fit. An outlier may be a false alarm, which is worse than no check."""
        return self.records - self.groups // 2 - 20 * self.outliers


class DependencyFinder:
    """The finder compares the records of a sample, column against column."""

    def __init__(self, records: pl.DataFrame) -> None:
        self._records = records

    @cached_property
    def _usable(self) -> list[pl.Series]:
        """Give the columns whose values vary and repeat."""
        return [
            cells
            for cells in self._records.get_columns()
            if cells.dtype == pl.String
            and 1 < cells.drop_nulls().n_unique() <= cells.count() - _FEWEST_PAIRS
        ]

    @cached_property
    def _codes(self) -> pl.DataFrame:
        """Give the usable columns up to the limit, with numbers in place of their texts."""
        return pl.DataFrame([cells.rank("dense") for cells in self._usable[:_MOST_COLUMNS]])

    @cached_property
    def not_compared(self) -> set[str]:
        return {cells.name for cells in self._usable[_MOST_COLUMNS:]}

    def vouched(self, key: str, values: Collection[str]) -> set[str]:
        """Give the values that fill whole groups of another column. Mistakes are scattered."""
        found: set[str] = set()
        if not values or key not in self._codes.columns:
            return found
        cells = self._records[key].alias("value")
        settled = pl.col("value").is_in(list(values)) & (pl.len().over("value") >= _SETTLED)
        wanted = cells.to_frame().filter(settled)["value"].unique()
        if wanted.is_empty():
            return found
        for other in self._codes.drop(key).get_columns():
            pairs = pl.DataFrame({"group": other, "value": cells}).drop_nulls()
            counts = pairs.group_by("group", "value").len()
            fills = pl.col("len") >= (0.75 * pl.col("len").sum().over("group")).clip(_SETTLED)
            own = counts.with_columns(fills=fills).filter(pl.col("value").is_in(wanted.implode()))
            share = (pl.col("len") * pl.col("fills")).sum() / pl.col("len").sum()
            shares = own.group_by("value").agg(share=share)
            found.update(shares.filter(pl.col("share") > 0.5)["value"])
        return found

    def dependencies(self, columns: Mapping[Column, ColumnProfile]) -> list[Dependency]:
        profiles = {column.key: profile for column, profile in columns.items()}
        # Equal amounts are a coincidence, and name no group.
        disagreement = {
            key: self._disagreement(key)
            for key in self._codes.columns
            if profiles[key]["type"] != "number"
        }
        found, reported = [], self._reported(profiles)
        for key in self._codes.columns:
            rates = {by: each[key] for by, each in disagreement.items() if key in each}
            likeliest = sorted(rates, key=rates.__getitem__)[:_TRIED]
            if fit := reported.get(key) or self._best(key, likeliest):
                by = [profile["term"] for other, profile in profiles.items() if other in fit.by]
                rate = 100 * fit.outliers / fit.records
                term = profiles[key]["term"]
                found.append(Dependency(term=term, determined_by=by, outlier_rate=rate))
                if self._has_stray_gaps(key, fit):
                    profiles[key]["suggested"] = {"required": True, **profiles[key]["suggested"]}
        return found

    def _has_stray_gaps(self, key: str, fit: _Fit) -> bool:
        """Tell whether the column's gaps stand beside records of their group that have a value."""
        cells = pl.col(key)
        grouped = self._codes.drop_nulls(fit.by).filter(pl.len().over(fit.by) > 1)
        gaps = grouped.select(cells.count().over(fit.by).filter(cells.is_null())).to_series()
        is_usual = self._codes[key].count() >= _MOSTLY_FILLED * self._codes.height
        return is_usual and len(gaps) >= _FEWEST_PAIRS and (gaps > 0).sum() >= MOST * len(gaps)

    def _reported(self, profiles: Mapping[str, ColumnProfile]) -> dict[str, _Fit]:
        """Find the columns in which several sources report on one thing, and often disagree.

        Each source names each thing once. Amounts may well differ by source, and so by date.
        """
        texts = [key for key in self._codes.columns if profiles[key]["type"] == "text"]
        sizes = {key: self._codes[key].n_unique() for key in texts}
        coarse = [key for key in texts if _SETTLED <= sizes[key] <= self._codes.height / _REPORTS]
        varied = [
            key
            for key in self._codes.columns
            if (self._by_chance[key] or 0) > 1 - _BY_CHANCE
            and profiles[key]["type"] not in ("number", "integer")
        ]
        for pair in combinations(sorted(coarse, key=sizes.__getitem__)[:_TRIED], 2):
            is_dense = sizes[pair[0]] * sizes[pair[1]] <= _DENSE * self._codes.height
            if is_dense and self._codes.select(pair).n_unique() >= 0.99 * self._codes.height:
                fits = {key: self._fit(key, pair[1:]) for key in varied if key not in pair}
                fits = {key: fit for key, fit in fits.items() if 2 * fit.outliers < fit.records}
                if sum(fit.outliers > _OUTLIERS * fit.records for fit in fits.values()) > 1:
                    return fits
        return {}

    @cached_property
    def _coarsest(self) -> list[str]:
        """Give the columns with fewest values. A country decides little, but completes a key."""
        return sorted(self._codes.columns, key=lambda key: self._codes[key].n_unique())[:_TRIED]

    @cached_property
    def _by_chance(self) -> dict[str, float | None]:
        return self._codes.select((pl.all() != pl.all().shift()).mean()).row(0, named=True)

    def _disagreement(self, by: str) -> dict[str, float]:
        """Tell how often two records of a group differ, in the columns where that beats chance."""
        ordered = self._codes.sort(by, maintain_order=True)
        same_group = pl.col(by) == pl.col(by).shift()
        differs = (pl.all() != pl.all().shift()).filter(same_group)
        rates = ordered.select(differs.mean()).row(0, named=True)
        return {
            key: rate
            for key, rate in rates.items()
            if key != by and rate is not None and rate < 0.6 * (self._by_chance[key] or 0)
        }

    def _best(self, key: str, candidates: list[str]) -> _Fit | None:
        filled = self._codes[key].count()
        singles = [self._fit(key, (by,)) for by in candidates]
        if not singles:
            return None
        holding = [fit for fit in singles if fit.holds(filled)]
        best = max(holding or singles, key=lambda fit: fit.merit)
        # A second term completes a key, or keeps a mistake in the first from being blamed here.
        seconds = dict.fromkeys([*candidates, *self._coarsest]) if best.outliers else {}
        pairs = [self._fit(key, (*best.by, by)) for by in seconds if by not in (key, *best.by)]
        better = [fit for fit in pairs if fit.holds(filled) and fit.outliers < 0.8 * best.outliers]
        return max([*holding, *better], key=lambda fit: fit.merit, default=None)

    def _fit(self, key: str, by: tuple[str, ...]) -> _Fit:
        size, most = pl.col("len").sum().over(by), pl.col("len").max().over(by)
        counts = self._codes.select(*by, key).drop_nulls().group_by(*by, key).len()
        counts = counts.with_columns(size=size, is_top=pl.col("len") == most)
        counts = counts.filter(pl.col("size") > 1)
        counts = counts.with_columns(
            leads=pl.col("is_top") & (pl.col("is_top").sum().over(by) == 1)
        )
        outliers = pl.col("len") * ~pl.col("leads")
        is_settled = pl.col("len") >= (0.1 * pl.col("size")).clip(_SETTLED)
        totals = counts.select(
            records=pl.col("len").sum(),
            groups=pl.struct(by).n_unique(),
            outliers=outliers.sum(),
            misplaced=(outliers * pl.col("leads").any().over(key)).sum(),
            systematic=(outliers * is_settled).sum(),
            guessed_wrong=pl.col("len").sum() - pl.col("len").sum().over(key).max(),
        )
        return _Fit(by, **totals.fill_null(0).row(0, named=True))
