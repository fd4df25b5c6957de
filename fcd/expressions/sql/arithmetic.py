"""Arithmetic and CAST. Results keep 15 digits, as in a spreadsheet, so 0.1 + 0.2 = 0.3."""

import operator
from collections.abc import Callable, Sequence
from functools import partial

import polars as pl
from sqlglot import exp

from fcd.expressions.sql.time_functions import shift_or_distance
from fcd.expressions.sql.translator import TEMPORAL, Handlers, Operand, Translator
from fcd.values.types import BOOLEAN, DATE, DATETIME, INTEGER, NUMBER

_DIGITS = 15
_MOST_DECIMALS = 22  # the last power of ten that a float holds exactly

Operator = Callable[[pl.Expr, pl.Expr], pl.Expr]


def _sum(combine: Operator, sql: Translator, node: exp.Expr) -> Operand:
    if isinstance(node.expression, exp.Interval):
        return shift_or_distance(sql, node, sql.part(node, "this"), None)
    left, right = sql.part(node, "this"), sql.part(node, "expression")
    if left.type in TEMPORAL or right.type in TEMPORAL:
        return shift_or_distance(sql, node, left, right)
    return _calculate(combine, sql, left, right)


def _product(combine: Operator, sql: Translator, node: exp.Expr) -> Operand:
    return _calculate(combine, sql, sql.part(node, "this"), sql.part(node, "expression"))


def _calculate(combine: Operator, sql: Translator, left: Operand, right: Operand) -> Operand:
    if left.type is right.type is INTEGER and combine in (operator.add, operator.sub, _remainder):
        return Operand(combine(sql.convert(left, INTEGER), sql.convert(right, INTEGER)), INTEGER)
    # Steps make full columns of constants, and keep long formulas small.
    sides = [sql.steps.add(sql.convert(side, NUMBER)) for side in (left, right)]
    result = pl.map_batches(sides, partial(_rounded, combine), pl.Float64, is_elementwise=True)
    return Operand(result, NUMBER)


def _rounded(combine: Operator, sides: Sequence[pl.Series]) -> pl.Series:
    left, right = pl.lit(sides[0]), pl.lit(sides[1])
    result = combine(left, right)
    # A difference is only as fine as its larger operand.
    cancels = combine in (operator.add, operator.sub, _remainder)
    size = pl.max_horizontal(left.abs(), right.abs()) if cancels else result.abs()
    numbers = pl.select(
        result=pl.when(result.is_finite()).then(result),
        decimals=(_DIGITS - 1 - size.log10().floor()).cast(pl.Int64, strict=False),
    )
    rounded = [
        pl.when(pl.col("decimals") == decimals).then(pl.col("result").round(decimals))
        for decimals in numbers["decimals"].unique()
        if decimals in range(_MOST_DECIMALS + 1)
    ]
    return numbers.select(pl.coalesce(*rounded, "result")).to_series()


def _remainder(left: pl.Expr, right: pl.Expr) -> pl.Expr:
    """SQL's remainder takes the sign of the dividend; Polars' takes the divisor's."""
    return left.abs() % right.abs() * left.sign()


def _unary(apply: Callable[[pl.Expr], pl.Expr], sql: Translator, node: exp.Expr) -> Operand:
    subject = sql.part(node, "this")
    number_type = INTEGER if subject.type is INTEGER else NUMBER
    return Operand(apply(sql.convert(subject, number_type)), number_type)


def _round(sql: Translator, node: exp.Expr) -> Operand:
    """Halves go away from zero, and 2.675 is a half although its float is slightly less."""
    decimals = sql.whole_constant(node, "decimals", default="0")
    if abs(decimals) > _DIGITS:
        raise sql.error(f"ROUND takes at most {_DIGITS} decimals")
    scale = Operand(pl.lit(10.0**decimals), NUMBER)
    scaled = _calculate(operator.mul, sql, sql.part(node, "this"), scale)
    whole = Operand(scaled.value.round(mode="half_away_from_zero"), NUMBER)
    return _calculate(operator.truediv, sql, whole, scale)


def _cast(sql: Translator, node: exp.Expr) -> Operand:
    subject, target = sql.part(node, "this"), node.args["to"]
    if target.is_type(*exp.DataType.TEXT_TYPES):
        return Operand(sql.text(subject))
    for names, value_type in (
        (exp.DataType.INTEGER_TYPES, INTEGER),
        (exp.DataType.REAL_TYPES, NUMBER),
        (["date"], DATE),
        (["datetime", "timestamp", "timestamptz"], DATETIME),
        (["boolean"], BOOLEAN),
    ):
        if target.is_type(*names):
            return Operand(sql.convert(subject, value_type), value_type)
    raise sql.error(f"there is no CAST to {target.sql()}")


HANDLERS: Handlers = {
    exp.Add: partial(_sum, operator.add),
    exp.Sub: partial(_sum, operator.sub),
    exp.Mul: partial(_product, operator.mul),
    exp.Div: partial(_product, operator.truediv),
    exp.Mod: partial(_product, _remainder),
    exp.Pow: partial(_product, operator.pow),
    exp.Neg: partial(_unary, lambda number: 0 - number),
    exp.Abs: partial(_unary, pl.Expr.abs),
    exp.Floor: partial(_unary, pl.Expr.floor),
    exp.Ceil: partial(_unary, pl.Expr.ceil),
    exp.Round: _round,
    exp.Cast: _cast,
    exp.TryCast: _cast,
}
