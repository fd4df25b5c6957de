"""SQL's arithmetic and CAST are translated into Polars expressions.

Whole numbers stay exact. Other results keep 15 digits, as in a spreadsheet, so 0.1 + 0.2 = 0.3.
"""

import operator
import re
from collections.abc import Callable, Sequence
from functools import partial

import polars as pl
from sqlglot import exp

from fcd.expressions.sql.operand import TEMPORAL, Operand, Operator
from fcd.expressions.sql.time_functions import (
    days_or_date,
    shift_by_days,
    shift_by_interval,
    shift_or_distance,
)
from fcd.expressions.sql.translator import Handlers, SqlTranslator
from fcd.values.types import BOOLEAN, DATE, DATETIME, INTEGER, NUMBER

_DIGITS = 15
_MOST_DECIMALS = 22  # the last power of ten that a float holds exactly
_LARGEST_WHOLE = 1e38  # a little further, 128 bits wrap around


def _sum(combine: Operator, sql: SqlTranslator, node: exp.Expr) -> Operand:
    subtracts = combine is operator.sub
    if isinstance(node.expression, exp.Interval):
        return shift_by_interval(sql, sql.part(node, "this"), node.expression, subtracts)
    left, right = sql.sides(node)
    if left.type in TEMPORAL or right.type in TEMPORAL:
        return shift_or_distance(sql, left, right, subtracts)
    if left.meanings:
        moved = shift_by_days(sql, left.meant_as(DATE), right, subtracts)
        return days_or_date(sql, _calculate(combine, sql, left, right), moved)
    return _calculate(combine, sql, left, right)


def _product(combine: Operator, sql: SqlTranslator, node: exp.Expr) -> Operand:
    return _calculate(combine, sql, *sql.sides(node))


def _calculate(combine: Operator, sql: SqlTranslator, left: Operand, right: Operand) -> Operand:
    if left.type is right.type is INTEGER and combine in (operator.add, operator.sub, _remainder):
        return Operand(combine(sql.convert(left, INTEGER), sql.convert(right, INTEGER)), INTEGER)
    # Steps make full columns of constants, and keep long formulas small.
    sides = [sql.steps.add(sql.convert(side, NUMBER)) for side in (left, right)]
    result = pl.map_batches(sides, partial(_rounded, combine), pl.Float64, is_elementwise=True)
    if combine is operator.pow:
        return Operand(result, NUMBER)
    result = sql.steps.add(result)
    exact = _exactly(combine, sql.whole(left, sides[0]), sql.whole(right, sides[1]))
    whole = sql.steps.add(pl.when(result.abs() < _LARGEST_WHOLE).then(exact))
    return Operand(pl.coalesce(whole.cast(NUMBER.dtype), result), NUMBER, whole=whole)


def _exactly(combine: Operator, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    if combine is operator.truediv:
        return pl.when(left % right == 0).then(left // right)
    return combine(left, right)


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
    """Give SQL's remainder, which takes the sign of the dividend. Polars' takes the divisor's."""
    return left.abs() % right.abs() * left.sign()


def _unary(apply: Callable[[pl.Expr], pl.Expr], sql: SqlTranslator, node: exp.Expr) -> Operand:
    subject = sql.part(node, "this")
    if subject.type is INTEGER:
        return Operand(apply(sql.convert(subject, INTEGER)), INTEGER, is_short=subject.is_short)
    number = sql.convert(subject, NUMBER)
    return Operand(apply(number), NUMBER, whole=apply(sql.whole(subject, number)))


def _round(sql: SqlTranslator, node: exp.Expr) -> Operand:
    decimals = sql.whole_constant(node, "decimals", default="0")
    if abs(decimals) > _DIGITS:
        raise sql.error(f"ROUND takes at most {_DIGITS} decimals")
    return _to_decimals(sql, sql.part(node, "this"), decimals)


def _to_decimals(sql: SqlTranslator, subject: Operand, decimals: int) -> Operand:
    """Round halves away from zero. 2.675 is a half, although its float is slightly less."""
    scale = Operand(pl.lit(10.0**decimals), NUMBER)
    scaled = _calculate(operator.mul, sql, subject, scale)
    nearest = Operand(scaled.value.round(mode="half_away_from_zero"), NUMBER)
    rounded = _calculate(operator.truediv, sql, nearest, scale)
    whole = sql.steps.add(sql.whole(subject, sql.convert(subject, NUMBER)))
    unit = 10 ** max(-decimals, 0)
    whole = sql.steps.add((whole.abs() + unit // 2) // unit * unit * whole.sign())
    return Operand(pl.coalesce(whole.cast(NUMBER.dtype), rounded.value), NUMBER, whole=whole)


def _to_integer(sql: SqlTranslator, subject: Operand) -> Operand:
    """Round, as PostgreSQL does with a number, and treat that number's text alike."""
    number = sql.convert(subject, NUMBER)
    nearest = number.round(mode="half_away_from_zero").cast(INTEGER.dtype, strict=False)
    return Operand(pl.coalesce(sql.whole(subject, number), nearest), INTEGER)


def _to_number(sql: SqlTranslator, subject: Operand, target: exp.DataType) -> Operand:
    """Cast to a number. `DECIMAL(10, 2)` rounds to two decimals, and `DECIMAL(10)` to none."""
    if target.is_type("decimal") and (sizes := _sizes_of(target)):
        decimals = sizes[1] if len(sizes) > 1 else 0
        if decimals <= _DIGITS:
            return _to_decimals(sql, subject, decimals)
    number = sql.convert(subject, NUMBER)
    return Operand(number, NUMBER, whole=sql.whole(subject, number))


def _to_text(sql: SqlTranslator, subject: Operand, target: exp.DataType) -> Operand:
    """Cast to text. `VARCHAR(3)` cuts after three characters."""
    text = sql.text(subject)
    if sizes := _sizes_of(target):
        text = text.str.head(sizes[0])
    return Operand(text, is_cast_to_text=True, origins=subject.origins)


def _sizes_of(target: exp.DataType) -> list[int]:
    """Give a type's sizes. `VARCHAR(MAX)` has none, and one of ten digits or more cuts nothing."""
    written = [each.name for each in target.expressions]
    return [int(size) for size in written if re.fullmatch("[0-9]{1,9}", size)]


def _cast(sql: SqlTranslator, node: exp.Expr) -> Operand:
    subject, target = sql.part(node, "this"), node.args["to"]
    if target.is_type(*exp.DataType.TEXT_TYPES):
        return _to_text(sql, subject, target)
    if target.is_type(*exp.DataType.INTEGER_TYPES):
        return _to_integer(sql, subject)
    if target.is_type(*exp.DataType.REAL_TYPES):
        return _to_number(sql, subject, target)
    for names, value_type in (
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
