"""CASE, COALESCE, NULLIF, GREATEST and LEAST each pick an argument, and are translated alike."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import polars as pl
from sqlglot import exp

from fcd.expressions.sql.logic import compared
from fcd.expressions.sql.operand import Operand, if_equal
from fcd.expressions.sql.translator import Handlers, SqlTranslator, Unified
from fcd.expressions.terms import TextOrigin
from fcd.values.types import BOOLEAN, NUMBER

Pick = Callable[[list[pl.Expr]], pl.Expr]


def _picked(
    sql: SqlTranslator, operands: Sequence[Operand], unified: Unified, pick: Pick
) -> Operand:
    values, common = unified
    value = pick(list(values))
    if common is not NUMBER:
        is_text = common is None and any(operand.is_cast_to_text for operand in operands)
        return Operand(value, common, is_cast_to_text=is_text)
    value = sql.steps.add(value)
    whole = pick([sql.whole(*each) for each in zip(operands, values, strict=True)])
    return Operand(value, NUMBER, whole=sql.steps.add(if_equal(whole, value)))


def _one_of(
    sql: SqlTranslator, operands: Sequence[Operand], unified: Unified, pick: Pick
) -> Operand:
    """Pick an operand with its origins. `pick` must go by position and nulls, never by value."""
    result = _picked(sql, operands, unified, pick)
    if result.type:
        return result
    untyped = all(operand.untyped for operand in operands)
    return replace(result, untyped=untyped, origins=_origins(sql, operands, unified[0], pick))


def _origins(
    sql: SqlTranslator, operands: Sequence[Operand], texts: list[pl.Expr], pick: Pick
) -> tuple[TextOrigin, ...]:
    """Give the origins of each operand, in the records where it is the one picked."""
    if not any(operand.origins for operand in operands):
        return ()
    positions = [pl.when(text.is_not_null()).then(index) for index, text in enumerate(texts)]
    picked = sql.steps.add(pick(list(positions)))
    return tuple(
        replace(origin, where=origin.where & (picked == index))
        for index, operand in enumerate(operands)
        for origin in operand.origins
    )


def _arguments(sql: SqlTranslator, node: exp.Expr) -> list[Operand]:
    return [sql.part(node, "this"), *map(sql.operand, node.expressions)]


def _coalesce(sql: SqlTranslator, node: exp.Expr) -> Operand:
    operands = _arguments(sql, node)
    return _one_of(sql, operands, sql.unify(operands), pl.coalesce)


def _nullif(sql: SqlTranslator, node: exp.Expr) -> Operand:
    sides = sql.sides(node)
    unified = sql.unify(sides)
    (equal,) = compared(sql, [operator.eq], sides, unified)
    if sides[1].is_blank:  # it was compared as text, but keeps its type
        sides = sides[:1]
        unified = sql.unify(sides)
    return _one_of(sql, sides, unified, lambda each: pl.when(equal.ne_missing(True)).then(each[0]))


def _case(sql: SqlTranslator, node: exp.Expr) -> Operand:
    is_case = isinstance(node, exp.Case)
    branches = node.args["ifs"] if is_case else [node]
    tests = [branch.this for branch in branches]
    if is_case and node.this:
        subject = sql.operand(node.this)
        pairs = ([subject, sql.operand(test)] for test in tests)
        conditions = [compared(sql, [operator.eq], each, sql.unify(each))[0] for each in pairs]
    else:
        conditions = [sql.convert(sql.operand(test), BOOLEAN) for test in tests]
    results = [sql.part(branch, "true") for branch in branches]
    results.append(sql.operand(node.args.get("default" if is_case else "false") or exp.Null()))

    def first_that_holds(values: list[pl.Expr]) -> pl.Expr:
        chosen = values.pop()
        for condition in reversed(conditions):
            chosen = pl.when(condition).then(values.pop()).otherwise(chosen)
        return chosen

    return _one_of(sql, results, sql.unify(results), first_that_holds)


def _extreme(pick: Pick, sql: SqlTranslator, node: exp.Expr) -> Operand:
    operands = _arguments(sql, node)
    return _picked(sql, operands, sql.ordered(operands), pick)


HANDLERS: Handlers = {
    exp.Coalesce: _coalesce,
    exp.Nullif: _nullif,
    exp.Case: _case,
    exp.If: _case,
    exp.Greatest: partial(_extreme, pl.max_horizontal),
    exp.Least: partial(_extreme, pl.min_horizontal),
}
