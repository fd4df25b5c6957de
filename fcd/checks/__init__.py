"""Each kind of check is a `CheckKind` in a module here, and an entry point in pyproject.toml."""

import json
from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from fcd.checks.kind import MEASURED_BY_130, CheckKind, ValueTest, WrittenCheck
from fcd.errors import RuleError
from fcd.registry import Interface, PlugIn, Registry
from fcd.rules.model import RULE_OPTIONS

_ONLY_IN_XML = ("position", "order", "dqproperty", "settings")


def _fault_of(name: str, kind: CheckKind) -> str | None:
    if kind.key != name:
        return f"its key is '{kind.key}', and must be the name of its entry point"
    if name in (*RULE_OPTIONS, *_ONLY_IN_XML):
        return f"'{name}' already has a meaning in a rule"
    if kind.dimension not in MEASURED_BY_130:  # the others count only FCD's own checks rightly
        return f"its dimension must be one of {', '.join(MEASURED_BY_130)}"
    schema = kind.schema() if callable(kind.schema) else kind.schema
    return None if json.dumps(schema).startswith("{") else "its schema must be a dict"


def _bind(
    plug_in: PlugIn, bind: Callable[[WrittenCheck], ValueTest], check: WrittenCheck
) -> ValueTest:
    test = bind(check)
    plug_in.require("its result", test, ValueTest, "ValueTest.of(expression, reason)")
    names = sorted({term.value.meta.output_name() for term in check.terms})

    def guarded(outcome: pl.Expr) -> pl.Expr:
        plug_in.require("its test", outcome, pl.Expr, "a Polars expression")
        if not set(outcome.meta.root_names()) <= set(names):
            raise plug_in.failure("its expression must read check.value, and no column by name")
        judge = partial(_judge, plug_in, outcome)
        # Two missing values show a wrong type or length before any record is read.
        judge([pl.Series(name, [None, None], pl.String) for name in names])
        return pl.map_batches(names, judge, pl.Boolean, is_elementwise=True)

    outcomes = test.outcomes.map(guarded)
    plug_in.require("its reason", test.reason, str, "a text")
    return ValueTest(outcomes, test.reason)


def _judge(plug_in: PlugIn, outcome: pl.Expr, values: Sequence[pl.Series]) -> pl.Series:
    """Run a plug-in's expression apart from the others, so that a failure is known to be its."""
    batch = pl.DataFrame(values)
    with plug_in.blamed():
        outcomes = batch.select(outcome).to_series()
    if not outcome.meta.root_names():  # a constant holds for each value
        outcomes = outcomes.new_from_index(0, batch.height)
    plug_in.require_outcomes(outcomes, batch.height)
    is_present = pl.all_horizontal(pl.all().is_not_null())
    return batch.select(pl.when(is_present).then(outcomes)).to_series()


KINDS = Registry(Interface("fcd.checks", "key", CheckKind, "bind", _bind, RuleError, _fault_of))
