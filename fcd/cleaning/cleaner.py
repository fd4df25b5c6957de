"""A cleaner lays a table's repairs over each batch, and keeps beside them what was sent.

Cleaning twice changes nothing more. So the repairs that hang on other values run until the record
has settled, and a cell whose fixes would change their own result stays as it was sent.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import chain

import polars as pl

from fcd.cleaning.binding import ALWAYS_THERE, FIXED, BoundRepair
from fcd.cleaning.columns import FAILURE, KEPT, RULE, SAFETY, SENT, Safety, beside
from fcd.cleaning.fixes import fix_repairs
from fcd.cleaning.notes import with_notes, with_paired
from fcd.cleaning.repair import Repair
from fcd.cleaning.safe import safe_repairs
from fcd.cleaning.term_rules import TermRules, rules_by_column
from fcd.cleaning.units import unit_repairs
from fcd.expressions.naming import ColumnNaming
from fcd.expressions.scope import TermScope
from fcd.expressions.steps import Steps
from fcd.rules.lists import ReferenceList
from fcd.rules.model import Rule, RuleSet
from fcd.tables.table import CLOCK, OFFSET, SURPLUS, TIDY, Column, Shape
from fcd.values.dates import MOMENT

_MOST_ROUNDS = 5
_MANY_RECORDS, _DISTINCT = 2000, 0.93
_UNSETTLED = "would change its own result again; give it a 'when' or a narrower pattern"


class Cleaner:
    """A cleaner holds the repairs of some rule sets for one table. Threads may share it."""

    def __init__(
        self,
        rule_sets: Iterable[tuple[RuleSet, ColumnNaming]],
        shape: Shape,
        built_in: Mapping[str, ReferenceList],
    ) -> None:
        self._shape = shape
        notes = {KEPT: pl.Boolean(), RULE: pl.String(), FAILURE: pl.String()}
        besides = {beside(c, note): dtype for c in shape.columns for note, dtype in notes.items()}
        self._steps = Steps({**shape.schema, CLOCK: MOMENT, **besides})
        self._bound = cache(partial(BoundRepair, self._steps, shape))
        self.rules: dict[Column, list[TermRules]] = {}
        """These columns can change. Each has its rules, those without a condition first."""
        self.fixed: dict[Column, Rule] = {}
        """These columns have fixes, of which the first stand in this entry."""
        self.converted: list[list[Column]] = []
        """The columns of each of these lists change their unit together."""
        self.scopes: list[TermScope] = []
        self._changes: list[BoundRepair] = []
        self._own = {column.key: column for column in shape.columns}
        for rules, naming in rule_sets:
            # A repair gives one value for each that was sent, and none for each pair.
            single = [replace(column, has_paired=False) for column in shape.columns]
            scope = TermScope(rules, replace(naming, columns=single), self._steps)
            self.scopes.append(scope)
            self._changes += self._in_order(scope, {**built_in, **rules.lists})
        self._cleanable = cache(self._cleanable_among)
        self._partners = _partners(self._changes)
        self._independent = _independent_columns(self._changes)

    def inputs_of(self, keys: Collection[str]) -> set[str]:
        """Name the columns that are needed to clean these."""
        needed = set(keys)
        while True:
            reads = (each.reads for each in self._changes if each.column.key in needed)
            # Whether a partner changes hangs on the fix that reads it.
            leading = (
                [c.key] for c, own in self._partners.items() if needed & {e.key for e in own}
            )
            if not (more := set(chain(*reads, *leading)) - needed):
                return needed
            needed |= more

    def apply(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Clean those columns of a batch that it has all inputs for. The batch has its clock."""
        first, others = self._cleanable(frozenset(self._shape.schema).intersection(batch.columns))
        repeating = [each for each in first if _has_few_values(batch, each)]
        batch = reduce(self._by_value, repeating, batch)
        batch = self._cleaned(batch, [each for each in first if each not in repeating])
        return self._cleaned(batch, others)

    def _cleanable_among(self, keys: frozenset[str]) -> tuple[list[Column], list[Column]]:
        """Find the columns that these suffice for: the independent ones, and the others."""
        columns = [each for each in self.rules if self.inputs_of([each.key]) <= keys]
        others = [each for each in columns if each not in self._independent]
        return [each for each in columns if each in self._independent], others

    def _by_value(self, batch: pl.DataFrame, column: Column) -> pl.DataFrame:
        """Clean each distinct value of a column once."""
        own = [column.key, *filter({*ALWAYS_THERE, SURPLUS}.__contains__, batch.columns)]
        distinct = batch.select(own).unique(column.key).with_columns(pl.lit(False).alias(TIDY))
        cleaned = self._cleaned(distinct, [column]).drop(own[1:])
        sent = batch.select(pl.col(column.key).alias(key := beside(column, SENT)))
        found = sent.join(cleaned, key, "left", nulls_equal=True, maintain_order="left")
        is_safe = found[beside(column, SAFETY)].ne_missing(Safety.FIX.value)
        return batch.with_columns(*found, pl.col(TIDY) & is_safe)

    def _cleaned(self, batch: pl.DataFrame, columns: Sequence[Column]) -> pl.DataFrame:
        if not columns:
            return batch
        keys = {column.key for column in columns}
        changes = tuple(each for each in self._changes if each.column.key in keys)
        batch = with_notes(batch, columns)
        while True:
            cleaned, unsettled = self._until_settled(changes, batch)
            why = {each: pl.lit(f"{self._name_of(each)}.fix {_UNSETTLED}") for each in unsettled}
            left = dict(unsettled)
            for column in () if unsettled else filter(self._partners.__contains__, columns):
                failure = cleaned[beside(column, FAILURE)]
                if (cells := failure.is_not_null() & ~batch[beside(column, KEPT)]).any():
                    left[column], why[column] = cells, pl.lit(failure)
            if not left:
                return with_paired(cleaned, columns)
            for column, cells in left.items():
                kept = (beside(each, KEPT) for each in (column, *self._partners.get(column, ())))
                batch = batch.with_columns(
                    *((pl.col(name) | cells).alias(name) for name in kept),
                    _where(cells, why[column], beside(column, FAILURE)),
                )

    def read_by(self, repairs: Iterable[Repair]) -> set[str]:
        """Name the columns that further repairs read."""
        return {key for repair in repairs for key in self._bound(repair).reads}

    def make(self, repairs: Iterable[Repair], cleaned: pl.DataFrame) -> pl.DataFrame:
        """Make further repairs in a cleaned frame, one after the other."""
        return _run(tuple(map(self._bound, repairs)), cleaned)

    def _until_settled(
        self, changes: tuple[BoundRepair, ...], batch: pl.DataFrame
    ) -> tuple[pl.DataFrame, dict[Column, pl.Series]]:
        """Give the cleaned batch, or else the cells that do not settle."""
        open_columns = list(dict.fromkeys(each.column for each in changes if not each.is_settled))
        again = tuple(each for each in changes if each.column in open_columns)
        marks = [beside(column, FIXED) for column in open_columns]
        unmarked = [pl.lit(False).alias(mark) for mark in marks]
        batch = batch.with_columns(unmarked) if marks else batch
        cleaned = _run(changes, batch)
        read = {key for each in again for key in each.reads}
        is_stale = any(
            each.column.key in read and cleaned[beside(each.column, RULE)].count()
            for each in changes
        )
        # Conversions come last, and so have seen all other changes.
        is_stale &= any(not each.is_settled and each.group is None for each in changes)
        for rounds in range(2, _MOST_ROUNDS + 1) if is_stale else ():
            after = _run(again, cleaned.with_columns(unmarked))
            moved = {each: after[each.key].ne_missing(cleaned[each.key]) for each in open_columns}
            moved = {column: cells for column, cells in moved.items() if cells.any()}
            if not moved:
                break
            unsettled, updates = dict[Column, pl.Series](), list[pl.Expr]()
            for column, cells in moved.items():
                mark = beside(column, FIXED)
                twice = cells if rounds == _MOST_ROUNDS else cells & cleaned[mark] & after[mark]
                unsettled |= {column: twice} if twice.any() else {}
                own = [name for name in after.columns if name.partition(".")[0] == column.key]
                updates += [
                    _where(cells, pl.lit(after[each]), each) for each in own if each != mark
                ]
                updates.append(pl.lit(cleaned[mark] | (cells & after[mark])).alias(mark))
            if unsettled:
                return cleaned, unsettled
            cleaned = cleaned.with_columns(*updates, after[TIDY])
        return cleaned.drop(marks) if marks else cleaned, {}

    def _in_order(
        self, scope: TermScope, lists: Mapping[str, ReferenceList]
    ) -> Iterator[BoundRepair]:
        """Order the repairs so that each sees other terms as clean as they can be.

        A term's fixes go before its safe repairs, since the rules' author knows better.
        """
        found = rules_by_column(scope, lists)
        by_key = {scope.naming.key(each[0].name): each[0] for each in found.values()}
        safe = {each.key: list(map(self._bound, safe_repairs(found[each]))) for each in found}
        for column, variants in found.items():
            self.rules.setdefault(self._own[column.key], variants)
        fixes: list[BoundRepair] = []
        for rule in filter(lambda each: each.fixes, scope.rules.rules):
            if scope.derives(key := scope.naming.key(rule.names[0])):
                cause = f"'{rule.names[0]}' is derived; fix the terms that it is made of"
                raise rule.fixes[0].setting.error(cause)
            absent = TermRules(scope, Column(rule.names[0], -1), [], lists)
            repairs = list(fix_repairs(rule, by_key.get(key, absent)))
            if key in by_key:
                self.fixed.setdefault(self._own[by_key[key].column.key], rule)
                fixes += map(self._bound, repairs)
        last = {each.column.key: each for each in fixes}
        alone = {key for key, own in safe.items() if all(each.is_settled for each in own)}
        yield from (each for key in safe if key in alone and key not in last for each in safe[key])
        for fix in fixes:
            key = fix.column.key
            yield from [fix, *(safe[key] if last[key] is fix and key in alone else ())]
        yield from (each for key in safe if key not in alone for each in safe[key])
        for group, repairs in enumerate(unit_repairs(found, self._own)):
            self.converted.append([self._own[repair.column.key] for repair in repairs])
            for repair, own in zip(repairs, self.converted[-1], strict=True):
                self.rules.setdefault(own, [TermRules(scope, repair.column, [], lists)])
                yield self._bound(replace(repair, group=group))

    def _name_of(self, column: Column) -> str:
        return self.rules[column][0].name


def _run(changes: Iterable[BoundRepair], batch: pl.DataFrame) -> pl.DataFrame:
    seen, group = batch, None
    for change in changes:
        if change.group is None or change.group != group:
            seen, group = batch, change.group
        batch = change.made_in(batch, seen)
    return batch


def _partners(changes: Sequence[BoundRepair]) -> dict[Column, list[Column]]:
    """Find for each column those that its fixes read, and that later fixes change.

    Where its fix fails, they stay too: a weight that is not converted must keep its unit.
    """
    found: dict[Column, dict[Column, None]] = {}
    fixes = [each for each in changes if each.safety is Safety.FIX]
    for at, fix in enumerate(fixes):
        for later in fixes[at + 1 :]:
            if later.column != fix.column and later.column.key in fix.reads:
                found.setdefault(fix.column, {})[later.column] = None
    return {column: list(others) for column, others in found.items()}


def _independent_columns(changes: Sequence[BoundRepair]) -> set[Column]:
    """Find the columns that may go first: they read no other, and none reads them unfinished."""
    found, read = {each.column for each in changes}, set[str]()
    for change in changes:
        if change.column.key in read or change.reads - {SURPLUS} != {change.column.key}:
            found.discard(change.column)
        read |= change.reads - {change.column.key}
    return found


def _has_few_values(batch: pl.DataFrame, column: Column) -> bool:
    """Tell whether the column repeats itself, and nothing else tells its cells apart."""
    is_misshapen = SURPLUS in batch.columns and batch[SURPLUS].count()
    if len(batch) < _MANY_RECORDS or column.repeated or is_misshapen:
        return False
    if not {OFFSET, beside(column, KEPT)}.isdisjoint(batch.columns):
        return False
    first = batch[column.key].head(_MANY_RECORDS).drop_nulls()
    return first.n_unique() <= _DISTINCT * len(first)


def _where(cells: pl.Series, value: pl.Expr, name: str) -> pl.Expr:
    return pl.when(cells).then(value).otherwise(name).alias(name)
