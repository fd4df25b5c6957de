"""SQL's comparisons, AND, OR and NOT are translated into Polars expressions."""

import operator
from collections.abc import Sequence
from functools import partial, reduce

import polars as pl
from sqlglot import exp

from fcd.expressions.sql.operand import Operand, Operator
from fcd.expressions.sql.translator import Handlers, SqlTranslator, Unified
from fcd.expressions.terms import is_missing
from fcd.values.types import BOOLEAN, DATETIME, NUMBER


def compared(
    sql: SqlTranslator, tests: Sequence[Operator], operands: Sequence[Operand], unified: Unified
) -> list[pl.Expr]:
    """Compare the first operand with each of the others; two whole numbers exactly."""
    subject, *others = operands
    (left, *rights), common = unified
    results = []
    for test, other, right in zip(tests, others, rights, strict=True):
        result = test(left, right)
        if common is NUMBER and not (subject.is_short or other.is_short):
            wholes = sql.whole(subject, left), sql.whole(other, right)
            both_whole = wholes[0].is_not_null() & wholes[1].is_not_null()
            result = pl.when(both_whole).then(test(*wholes)).otherwise(result)
        results.append(result)
    return results


def _in_order(sql: SqlTranslator, tests: Sequence[Operator], operands: list[Operand]) -> Operand:
    # Against a quoted date, an untyped value may have a time.
    unified = sql.ordered(operands, dates_as=DATETIME)
    return Operand(reduce(operator.and_, compared(sql, tests, operands, unified)), BOOLEAN)


def _equality(compare: Operator, sql: SqlTranslator, node: exp.Expr) -> Operand:
    sides = sql.sides(node)
    return Operand(compared(sql, [compare], sides, sql.unify(sides))[0], BOOLEAN)


def _ordering(compare: Operator, sql: SqlTranslator, node: exp.Expr) -> Operand:
    return _in_order(sql, [compare], sql.sides(node))


def _connective(connect: Operator, sql: SqlTranslator, node: exp.Expr) -> Operand:
    conditions = [sql.convert(sql.operand(part), BOOLEAN) for part in node.flatten()]
    return Operand(reduce(connect, conditions), BOOLEAN)


def _not(sql: SqlTranslator, node: exp.Expr) -> Operand:
    return Operand(~sql.convert(sql.part(node, "this"), BOOLEAN), BOOLEAN)


def _is(sql: SqlTranslator, node: exp.Expr) -> Operand:
    subject = sql.part(node, "this")
    if isinstance(node.expression, exp.Boolean):
        result = sql.convert(subject, BOOLEAN).eq_missing(node.expression.this)
    elif isinstance(node.expression, exp.Null):
        result = is_missing(subject.term, sql.steps) if subject.term else subject.value.is_null()
    else:
        raise sql.error("IS takes NULL, TRUE or FALSE")
    return Operand(~result if node.args.get("negate") else result, BOOLEAN)


def _in(sql: SqlTranslator, node: exp.Expr) -> Operand:
    if not node.expressions:
        raise sql.error("IN takes a list in parentheses")
    subject, listed = sql.part(node, "this"), list(map(sql.operand, node.expressions))
    # A blank is compared as text, and must not make text of the others.
    matches = [sql.text(subject) == each.value for each in listed if each.is_blank]
    operands = [subject, *(each for each in listed if not each.is_blank)]
    matches += compared(sql, [operator.eq] * len(operands[1:]), operands, sql.unify(operands))
    return Operand(pl.any_horizontal(matches), BOOLEAN)


def _between(sql: SqlTranslator, node: exp.Expr) -> Operand:
    if node.args.get("symmetric"):
        raise sql.unsupported("BETWEEN SYMMETRIC")
    operands = [sql.part(node, name) for name in ("this", "low", "high")]
    return _in_order(sql, [operator.ge, operator.le], operands)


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
}
