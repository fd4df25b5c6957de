"""Comparisons, AND, OR, NOT, and the choices: CASE, COALESCE, NULLIF."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce

import polars as pl
from sqlglot import exp

from fcd.expressions.sql.translator import Handlers, Operand, Translator
from fcd.values.types import BOOLEAN

Operator = Callable[[pl.Expr, pl.Expr], pl.Expr]


def _sides(sql: Translator, node: exp.Expr) -> list[Operand]:
    return [sql.part(node, "this"), sql.part(node, "expression")]


def _equality(compare: Operator, sql: Translator, node: exp.Expr) -> Operand:
    return Operand(compare(*sql.unify(_sides(sql, node))[0]), BOOLEAN)


def _ordering(compare: Operator, sql: Translator, node: exp.Expr) -> Operand:
    return Operand(compare(*sql.ordered(_sides(sql, node))[0]), BOOLEAN)


def _connective(connect: Operator, sql: Translator, node: exp.Expr) -> Operand:
    conditions = [sql.convert(sql.operand(part), BOOLEAN) for part in node.flatten()]
    return Operand(reduce(connect, conditions), BOOLEAN)


def _not(sql: Translator, node: exp.Expr) -> Operand:
    return Operand(~sql.convert(sql.part(node, "this"), BOOLEAN), BOOLEAN)


def _is(sql: Translator, node: exp.Expr) -> Operand:
    subject = sql.part(node, "this")
    if isinstance(node.expression, exp.Boolean):
        result = sql.convert(subject, BOOLEAN).eq_missing(node.expression.this)
    elif isinstance(node.expression, exp.Null):
        result = ~subject.term.present if subject.term else subject.value.is_null()
    else:
        raise sql.error("IS takes NULL, TRUE or FALSE")
    return Operand(~result if node.args.get("negate") else result, BOOLEAN)


def _in(sql: Translator, node: exp.Expr) -> Operand:
    if not node.expressions:
        raise sql.error("IN takes a list in parentheses")
    operands = [sql.part(node, "this"), *map(sql.operand, node.expressions)]
    (subject, *candidates), _ = sql.unify(operands)
    return Operand(pl.any_horizontal(subject == each for each in candidates), BOOLEAN)


def _between(sql: Translator, node: exp.Expr) -> Operand:
    operands = [sql.part(node, name) for name in ("this", "low", "high")]
    (subject, low, high), _ = sql.ordered(operands)
    return Operand((subject >= low) & (subject <= high), BOOLEAN)


def _one_of(
    sql: Translator, operands: Sequence[Operand], pick: Callable[[list[pl.Expr]], pl.Expr]
) -> Operand:
    values, common = sql.unify(operands)
    return Operand(pick(values), common, untyped=all(operand.untyped for operand in operands))


def _coalesce(sql: Translator, node: exp.Expr) -> Operand:
    return _one_of(sql, [sql.part(node, "this"), *map(sql.operand, node.expressions)], pl.coalesce)


def _nullif(sql: Translator, node: exp.Expr) -> Operand:
    def first_unless_equal(values: list[pl.Expr]) -> pl.Expr:
        return pl.when(values[0].ne_missing(values[1])).then(values[0])

    return _one_of(sql, _sides(sql, node), first_unless_equal)


def _case(sql: Translator, node: exp.Expr) -> Operand:
    is_case = isinstance(node, exp.Case)
    branches = node.args["ifs"] if is_case else [node]
    tests = [branch.this for branch in branches]
    if is_case and node.this:
        tests = [exp.EQ(this=node.this.copy(), expression=test.copy()) for test in tests]
    conditions = [sql.convert(sql.operand(test), BOOLEAN) for test in tests]
    results = [sql.part(branch, "true") for branch in branches]
    fallback = sql.operand(node.args.get("default" if is_case else "false") or exp.Null())

    def first_that_holds(values: list[pl.Expr]) -> pl.Expr:
        chosen = values.pop()
        for condition in reversed(conditions):
            chosen = pl.when(condition).then(values.pop()).otherwise(chosen)
        return chosen

    return _one_of(sql, [*results, fallback], first_that_holds)


def _extreme(pick: Callable[[list[pl.Expr]], pl.Expr], sql: Translator, node: exp.Expr) -> Operand:
    values, common = sql.ordered([sql.part(node, "this"), *map(sql.operand, node.expressions)])
    return Operand(pick(values), common)


HANDLERS: Handlers = {
    exp.EQ: partial(_equality, operator.eq),
    exp.NEQ: partial(_equality, operator.ne),
    exp.NullSafeEQ: partial(_equality, pl.Expr.eq_missing),
    exp.NullSafeNEQ: partial(_equality, pl.Expr.ne_missing),
    exp.LT: partial(_ordering, operator.lt),
    exp.LTE: partial(_ordering, operator.le),
    exp.GT: partial(_ordering, operator.gt),
    exp.GTE: partial(_ordering, operator.ge),
    exp.And: partial(_connective, operator.and_),
    exp.Or: partial(_connective, operator.or_),
    exp.Not: _not,
    exp.Is: _is,
    exp.In: _in,
    exp.Between: _between,
    exp.Coalesce: _coalesce,
    exp.Nullif: _nullif,
    exp.Case: _case,
    exp.If: _case,
    exp.Greatest: partial(_extreme, pl.max_horizontal),
    exp.Least: partial(_extreme, pl.min_horizontal),
}
