"""A few changed records are matched with the kernel's own steps, among those that they can reach.

The neighbourhood grows along links, entities and decisions until nothing more hangs on it. It is
then grouped as a full match with today's counts would group it.
"""

from collections.abc import Collection

import numpy as np
import polars as pl

from fcd.matching.candidates import united, unpacked
from fcd.matching.entities import Decisions, entities_of
from fcd.matching.pairs import Comparer, Scored
from fcd.matching.rarity import ROW
from fcd.matching.records import forms_of
from fcd_manager.entities.storage import pairs, records
from fcd_manager.entities.storage.records import IS_HELD
from fcd_manager.entities.storage.stored_decisions import DecidedPairs
from fcd_manager.entities.storage.stored_sets import StoredSet
from fcd_manager.entities.updating.grouping import GROUP, Grouping, as_positions, for_matching

_MOST_FORMS = 50_000
"""A neighbourhood with more costs about as much as a full match."""


class Neighbourhood:
    def __init__(
        self, stored: StoredSet, decided: DecidedPairs, before: pl.DataFrame, after: pl.DataFrame
    ) -> None:
        """Take the changed records that were held before, and those that are held afterwards."""
        self._stored, self._decided, self._index = stored, decided, stored.index()
        self._before, self._total = before, stored.state.forms
        self._changed = pl.concat([before["number"], after["number"]]).unique()
        forms = forms_of(for_matching(stored, after, decided, stored.settings), stored.settings)
        self._after = after.with_columns(records.as_stored_forms(forms))
        self._oldest = records.NONE
        """Each form that is compared has its oldest record here."""

    def grouping(self) -> Grouping | None:
        """Group the neighbourhood, or give None if it is too large."""
        stored, rows, found = self._stored, records.NONE, np.empty(0, np.int64)
        seeds = {*self._after["number"], *self._change_index(), *self._once_near()}
        parts: list[Scored] = []
        while (further := self._with_companions(seeds, rows)).height:
            rows = pl.concat([rows, further])
            packed = self._candidates(further.sort("number").unique("form", keep="first"))
            if self._oldest.height > _MOST_FORMS:
                return None
            forms = self._forms_in(self._oldest)
            comparer = Comparer(forms, stored.settings, self._index.counts(forms, self._total))
            parts.append(likely := comparer.likely(*unpacked(np.setdiff1d(packed, found))))
            found = united([found, packed])
            ends = np.concatenate([likely.left[likely.is_same], likely.right[likely.is_same]])
            seeds = set(self._oldest["number"].gather(ends))
        linked, groups = pairs.NONE, np.empty(0, np.int64)
        if parts:
            rows = rows.sort("number")
            form, numbers = self._positions("form", rows["form"]), rows["number"]
            same, different = (
                [(int(form[a]), int(form[b])) for a, b in as_positions(each, numbers)]
                for each in (self._decided.same, self._decided.different)
            )
            entities = entities_of(comparer, Scored.joined(parts), Decisions(same, different))
            linked = pairs.of_entities(comparer, entities, self._oldest["number"])
            linked, groups = self._best_only(linked, rows, entities.entity), entities.entity[form]
        rows = rows.with_columns(pl.Series(GROUP, groups, pl.Int64))
        return Grouping(
            rows, linked, self._total, self._index, stored.settings, stored.state.problem
        )

    def _change_index(self) -> pl.Series:
        """Enter the forms that come, go or get another oldest record."""
        touched, stored = [*self._before["form"], *self._after["form"]], self._stored
        was = records.with_any(stored.session, stored.name, "form", touched)
        now = pl.concat([was.filter(~pl.col("number").is_in(self._changed.implode())), self._after])
        was, now = (each.sort("number").unique("form", keep="first") for each in (was, now))
        going = was.join(now, on=["form", "number"], how="anti")
        coming = now.join(was, on=["form", "number"], how="anti")
        self._total += coming.height - going.height
        if (both := pl.concat([going, coming])).is_empty():
            return both["number"]
        signs = pl.Series([-1] * going.height + [1] * coming.height)
        return self._index.change(self._forms_in(both), both["number"], signs)

    def _once_near(self) -> set[int]:
        """Name the records that were in an entity with a changed one, or were kept out of it."""
        stored = self._stored
        mates = stored.held("entity", self._before["entity"].to_list())["number"].to_list()
        near = pairs.of_records(stored.session, stored.name, mates) if mates else []
        return {*mates, *(each for pair in near for each in (pair.record, pair.other))}

    def _with_companions(self, numbers: set[int], known: pl.DataFrame) -> pl.DataFrame:
        """Read these records, with all that share a form, an entity or a decision with them."""
        found, seen = [records.NONE], set(known["number"])
        while numbers := numbers - seen:
            seen |= numbers
            rows = self._held("number", numbers)
            mates = (self._held(by, set(rows[by].drop_nulls())) for by in ("entity", "form"))
            numbers = {*pl.concat(mates)["number"], *self._decided.partners(numbers)}
            found.append(rows)
        return pl.concat(found)

    def _held(self, column: str, values: Collection[int]) -> pl.DataFrame:
        """Read records as they are after the changes."""
        stored = records.with_any(self._stored.session, self._stored.name, column, values)
        staying = stored.filter(IS_HELD, ~pl.col("number").is_in(self._changed.implode()))
        return pl.concat([staying, self._after.filter(pl.col(column).is_in(list(values)))])

    def _candidates(self, oldest: pl.DataFrame) -> np.ndarray:
        """Pair these forms with their candidates, by their positions among the compared forms."""
        found = self._index.candidates(self._forms_in(oldest))
        unread = {*found["number"]} - {*self._oldest["number"], *oldest["number"]}
        further = oldest.join(self._oldest, on="number", how="anti")
        self._oldest = pl.concat([self._oldest, further, self._held("number", unread)])
        one = self._positions("number", oldest["number"].gather(found[ROW]))
        other = self._positions("number", found["number"])
        return united([(np.minimum(one, other) << 32 | np.maximum(one, other))[one != other]])

    def _positions(self, column: str, values: pl.Series) -> np.ndarray:
        known = self._oldest[column].to_numpy()
        order = np.argsort(known)
        return order[known.searchsorted(values.to_numpy(), sorter=order)]

    def _forms_in(self, rows: pl.DataFrame) -> pl.DataFrame:
        return records.forms_in(rows, self._stored.settings)

    def _best_only(
        self, linked: pl.DataFrame, rows: pl.DataFrame, group: np.ndarray
    ) -> pl.DataFrame:
        """Keep one unsure pair for an entity outside, whose forms the kernel took one by one."""
        is_inside = pl.col("number").is_in(rows["number"].implode())
        own = pl.when(is_inside).then(-1 - pl.lit(pl.Series(group))).otherwise("entity")
        groups = self._oldest.select("number", own.alias(GROUP))
        ends = [
            pl.col(end).replace_strict(*groups, return_dtype=pl.Int64)
            for end in ("record", "other")
        ]
        between = pl.struct(low=pl.min_horizontal(ends), high=pl.max_horizontal(ends))
        return linked.filter(pl.col("is_link") | between.is_first_distinct())
