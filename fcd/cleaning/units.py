"""A quantity is converted to its term's unit, and the terms that name the unit change with it.

Several terms may share a unit term. Then all of a record's values are converted, or none is.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from fcd.cleaning.columns import KEPT, Safety, beside
from fcd.cleaning.repair import Repair, holds
from fcd.cleaning.term_rules import BOUNDS, TermRules
from fcd.expressions.terms import Measure
from fcd.tables.table import Column
from fcd.values.numbers import MIGHT_BE_GROUPED, respell_numbers
from fcd.values.quantities import in_digits, is_unchanged
from fcd.values.text import map_distinct
from fcd.values.unit_codes import CODES
from fcd.values.unit_spellings import code_of
from fcd.values.units import Conversion, conversion

_Variants = Mapping[Column, Sequence[TermRules]]


@dataclass(frozen=True, eq=False)
class _Part:
    """A part is a column under those of its rules that give it a unit."""

    rules: TermRules
    measure: Measure
    where: pl.Expr
    """These rules hold for the value, and no others do."""
    value: pl.Expr
    """This is the value as a bare number in the unit, or null if it cannot be written so."""

    @property
    def stated(self) -> set[object]:
        return {term.identity for term in self.measure.stated}


def unit_repairs(found: _Variants, columns: Mapping[str, Column]) -> Iterator[list[Repair]]:
    """Yield the repairs that must be made at once. `columns` are the table's own, by their keys."""
    groups: list[list[_Part]] = []
    for parts in filter(None, (list(_parts(variants)) for variants in found.values())):
        stated = {each for part in parts for each in part.stated}
        sharing = [each for each in groups if any(stated & part.stated for part in each)]
        groups = [each for each in groups if each not in sharing]
        groups.append([*(part for each in sharing for part in each), *parts])
    for group in groups:
        if all(_are_side_by_side(part, columns) for part in group):
            yield list(_repairs(group, found))


def _parts(variants: Sequence[TermRules]) -> Iterator[_Part]:
    if not any(each.term.measure for each in variants):
        return
    conditions = [holds(each.scope, [each.when], each.term) for each in variants[1:]]
    for place, rules in enumerate(variants):
        if measure := rules.term.measure:
            own = (each if at == place else ~each for at, each in enumerate(conditions, start=1))
            where = pl.all_horizontal(True, *own)
            yield _Part(rules, measure, where, _bare_number(rules, measure))


def _bare_number(rules: TermRules, measure: Measure) -> pl.Expr:
    term, steps, field = rules.term, rules.scope.steps, measure.quantity.struct.field
    assert term.declared is not None
    readings = term.read(steps, term.declared).each
    sure = pl.when(readings[0] == readings[-1]).then(readings[0])
    stays = is_unchanged(measure.quantity) & ~field("is_fraction")
    inputs = [sure, pl.when(stays & field("has_unit")).then(field("number"))]
    written = pl.map_batches(inputs, partial(_written, rules), pl.String, is_elementwise=True)
    return steps.add(pl.when(stays & ~field("has_unit")).then(term.value).otherwise(written))


def _written(rules: TermRules, inputs: Sequence[pl.Series]) -> pl.Series:
    """Write each number in the term's spelling. One that only loses its unit keeps its digits."""
    numbers, unchanged = inputs
    texts = in_digits(numbers).str.replace(".", rules.spelling or ".", literal=True)
    if numbers.dtype.is_float():
        own = respell_numbers(unchanged, rules.spelling)
        texts = own.zip_with(own.is_not_null() & numbers.is_not_null(), texts)
    if rules.spelling is None:  # or 1.234 could be read as 1234
        texts = (texts + "0").zip_with(texts.str.contains(MIGHT_BE_GROUPED).fill_null(False), texts)
    if all(key in (*BOUNDS, "type", "unit") for _, key in rules.checks):
        return texts
    return texts.zip_with(rules.pass_for(texts), texts.clear(1))


def _are_side_by_side(part: _Part, columns: Mapping[str, Column]) -> bool:
    """Tell whether each value has its unit at its own place, or one for the whole record."""
    own, steps = columns[part.rules.column.key], part.rules.scope.steps
    if steps.is_repeated(part.value) and not own.repeated:
        return False
    paths = (own.name, own.name.rpartition("/")[0])
    stated = (columns[key] for key in columns.keys() & part.stated)
    paired = (each for each in stated if each.has_paired)
    return all(own.has_paired and each.name.rpartition("/")[0] in paths for each in paired)


def _repairs(group: Sequence[_Part], found: _Variants) -> Iterator[Repair]:
    scope, steps = group[0].rules.scope, group[0].rules.scope.steps
    stated = {term.identity: term for part in group for term in part.measure.stated}
    columns = {each.key: each for each in scope.naming.columns if each.key in stated}
    applies = {
        part: steps.for_any(part.where & part.rules.term.value.is_not_null()) for part in group
    }
    # A derived unit cannot be changed.
    obstacles = [term.present for key, term in stated.items() if key not in columns]
    obstacles += [pl.col(beside(each, KEPT)) for each in columns.values()]
    obstacles += _obstacles(group, applies)
    names = {}
    for key, column in columns.items():
        naming = [part for part in group if key in part.stated]
        own = found[column][0] if column in found else TermRules(scope, column, [], {})
        spelt = {part: _unit_for(own, part.measure) for part in naming}
        obstacles += [applies[part] for part, name in spelt.items() if name is None]
        each = [
            pl.when(applies[part]).then(name) for part, name in spelt.items() if name is not None
        ]
        names[own] = pl.coalesce(each) if each else pl.lit(None, pl.String)
    is_free = steps.add(~pl.any_horizontal(False, *obstacles))
    is_stated = pl.any_horizontal(False, *(term.present for term in stated.values()))
    rule = pl.lit(group[0].rules.id_of("unit"))
    for column in dict.fromkeys(part.rules.column for part in group):
        parts = [part for part in group if part.rules.column == column]
        rules = parts[0].rules
        value = pl.coalesce(pl.when(part.where).then(part.value) for part in parts)
        changed = pl.when(is_free | ~is_stated, value != rules.term.value).then(
            rules.as_sent(value)
        )
        is_plain = all(part.rules.spelling is None for part in parts)
        yield Repair(column, Safety.SAFE, changed, pl.lit(rules.id_of("unit")), None, is_plain)
    with_unit = (steps.for_any(part.measure.quantity.struct.field("has_unit")) for part in group)
    has_unit = pl.any_horizontal(with_unit)
    for own, name in names.items():
        is_due = own.term.value.is_not_null() | (False if own.column.repeated else has_unit)
        yield Repair(
            own.column, Safety.SAFE, pl.when(is_free, is_due).then(own.as_sent(name)), rule
        )


def _obstacles(group: Sequence[_Part], applies: Mapping[_Part, pl.Expr]) -> Iterator[pl.Expr]:
    """Yield what keeps a record's values from all being brought to one unit."""
    steps = group[0].rules.scope.steps
    for column in dict.fromkeys(part.rules.column for part in group):
        parts = [part for part in group if part.rules.column == column]
        value = parts[0].rules.term.value
        done = pl.any_horizontal(part.where & part.value.is_not_null() for part in parts)
        yield steps.for_any(value.is_not_null() & ~done)
        yield pl.col(beside(column, KEPT))
        for unit in (term.value for part in parts for term in part.measure.stated):
            if steps.is_repeated(unit):  # more units than values
                yield steps.add_whole((unit.list.len() > value.list.len()).fill_null(False))
    units = dict.fromkeys(part.measure.unit for part in group)
    if len(units) > 1:
        wanted = ([applies[part] for part in group if part.measure.unit == unit] for unit in units)
        yield pl.sum_horizontal(map(pl.any_horizontal, wanted)) > 1


def _unit_for(rules: TermRules, measure: Measure) -> pl.Expr | None:
    """Spell the unit so that the unit term's checks pass, if they can. A code stays a code."""
    listed = () if rules.listed is None else rules.listed
    alike = (each for each in listed if conversion((each,), measure.unit) == Conversion())
    code = measure.unit.name if measure.unit.name in CODES else code_of(measure.unit)
    tried = pl.Series([*alike, measure.unit.name, *filter(None, [code])])
    passing = tried.filter(rules.pass_for(tried)).to_list()
    if not passing:
        return None

    def spelt(old: str) -> str:
        if old not in CODES:
            return str(passing[0])
        is_right = conversion((old,), measure.unit) == Conversion()
        is_right &= not rules.checks or old in passing
        return old if is_right else str(code if code in passing else passing[0])

    def of_column(units: pl.Series) -> pl.Series:
        return map_distinct(units.fill_null(""), spelt, pl.String())

    return rules.term.value.map_batches(of_column, pl.String, is_elementwise=True)
