"""The entries with a `unit` make a term one of quantities."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from fcd.expressions.steps import Steps
from fcd.expressions.terms import Measure, Term
from fcd.rules.model import Rule
from fcd.values.quantities import QUANTITY, read_quantities
from fcd.values.types import INTEGER, NUMBER
from fcd.values.unit_spellings import Unit
from fcd.values.units import unit_named

UNIT_ATTRIBUTE = "/@unit"


def unit_of(rule: Rule) -> Unit:
    setting = rule.settings["unit"]
    try:
        return replace(unit_named(name := setting.text().strip()), name=name)
    except ValueError as error:
        raise setting.error(str(error)) from error


def measured(
    term: Term, entries: Sequence[Rule], stated: Sequence[Term], steps: Steps, lead: Measure | None
) -> Term:
    """Give the term the unit of these entries. The terms in `stated` hold its values' units.

    A value has one meaning, so the `lead` of an earlier party says what a bare number is in.
    """
    bare = lead.unit if lead else None
    inherited = lead.stated if lead else ()
    stated = list({each.identity: each for each in (*stated, *inherited)}.values())
    first, *others = entries
    unit, setting = unit_of(first), first.settings["unit"]
    for other in (each for each in others if unit_of(each) != unit):
        cause = f"'{first.names[0]}' also has the unit '{unit_of(other).name}'"
        raise setting.error(f"{cause}, and a bare number cannot be in both")
    if term.declared not in (None, NUMBER, INTEGER):
        raise setting.error("'unit' goes with the type number or integer")
    if any(each.identity == term.identity for each in stated):
        raise setting.error("'unit_term' names another term, which holds the unit")
    inputs = [term.value, *(each.value for each in stated)]
    key = (unit, bare, *(each.meta.output_name() for each in inputs))
    read = pl.map_batches(inputs, partial(_read, unit, bare), QUANTITY, is_elementwise=True)
    quantity = steps.add(read, key=key)
    number = steps.add(quantity.struct.field("number"), key=(key, "number"))
    is_typed = term.measure.is_typed if term.measure else term.declared is not None
    measure = Measure(unit, tuple(stated), quantity, number, is_typed)
    return replace(term, declared=term.declared or NUMBER, measure=measure)


def _read(unit: Unit, bare: Unit | None, columns: Sequence[pl.Series]) -> pl.Series:
    return read_quantities(unit, *columns, bare=bare)
