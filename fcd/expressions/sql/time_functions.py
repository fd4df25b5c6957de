"""SQL's clock, parts of dates, and date arithmetic are translated into Polars expressions."""

import re
from functools import partial

import polars as pl
from sqlglot import exp

from fcd.expressions.sql.operand import NUMERIC, TEMPORAL, Operand
from fcd.expressions.sql.translator import Handlers, SqlTranslator
from fcd.expressions.terms import TextOrigin
from fcd.tables.table import CLOCK
from fcd.values.types import DATE, DATETIME, INTEGER, NUMBER

_DATE_UNITS = {"year": "y", "month": "mo", "week": "w", "day": "d"}
_TIME_UNITS = {"hour": "h", "minute": "m", "second": "s"}
_PARTS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
_MICROSECONDS_A_DAY = 86_400e6
_MOST_DAYS = 3_650_000


def shift_or_distance(
    sql: SqlTranslator, left: Operand, right: Operand, subtracts: bool
) -> Operand:
    """Give a date plus or minus days, or the days between two dates."""
    if not subtracts:
        start, days = (left, right) if left.type in TEMPORAL else (right, left)
        return shift_by_days(sql, start, days, subtracts)
    if right.type in NUMERIC or _is_quoted_count(right):
        return shift_by_days(sql, left, right, subtracts)
    if right.type in TEMPORAL or right.literal is not None:
        return _distance(sql, left, right)
    return days_or_date(
        sql, _distance(sql, left, right), shift_by_days(sql, left, right, subtracts)
    )


def _is_quoted_count(operand: Operand) -> bool:
    text = operand.literal
    return text is not None and NUMBER.fits(text) and not DATE.fits(text)


def days_or_date(sql: SqlTranslator, days: Operand, date: Operand) -> Operand:
    """Give the one that has a value. Only the data says which, so the result is untyped."""
    meanings = days, date
    text = pl.coalesce(sql.text(meaning) for meaning in meanings)
    computed = TextOrigin(pl.lit(True), exact=pl.lit(True))
    return Operand(text, untyped=True, origins=(computed,), meanings=meanings)


def _distance(sql: SqlTranslator, left: Operand, right: Operand) -> Operand:
    (later, earlier), common = sql.unify([left, right])
    if common not in TEMPORAL:
        raise sql.error("a blank text is neither a date nor a number of days")
    return Operand((later - earlier).dt.total_microseconds() / _MICROSECONDS_A_DAY, NUMBER)


def shift_by_days(sql: SqlTranslator, start: Operand, days: Operand, subtracts: bool) -> Operand:
    time_type = start.type or DATE
    count = sql.convert(days, NUMBER) * (-1 if subtracts else 1)
    microseconds = pl.when(count.abs() <= _MOST_DAYS).then(count * _MICROSECONDS_A_DAY)
    moved = sql.convert(start, DATETIME) + microseconds.cast(pl.Int64).cast(pl.Duration("us"))
    return Operand(_within_calendar(sql, moved).cast(time_type.dtype), time_type)


def shift_by_interval(
    sql: SqlTranslator, start: Operand, interval: exp.Expr, subtracts: bool
) -> Operand:
    unit = interval.text("unit").lower().removesuffix("s")
    units = _DATE_UNITS | _TIME_UNITS
    if unit not in units or not re.fullmatch(r"-?[0-9]{1,5}", interval.name):
        raise sql.error("write an interval like INTERVAL '30' DAY, with at most five digits")
    start = start.meant_as(DATE)
    amount = int(interval.name) * (-1 if subtracts else 1)
    time_type = DATE if start.type is not DATETIME and unit in _DATE_UNITS else DATETIME
    moved = sql.convert(start, time_type).dt.offset_by(f"{amount}{units[unit]}")
    return Operand(_within_calendar(sql, moved), time_type)


def _within_calendar(sql: SqlTranslator, moved: pl.Expr) -> pl.Expr:
    """Give null outside the years 1 to 9999, which no spelling of a date can hold."""
    moved = sql.steps.add(moved)
    return pl.when(moved.dt.year().is_between(1, 9999)).then(moved)


def _today(_sql: SqlTranslator, _node: exp.Expr) -> Operand:
    return Operand(pl.col(CLOCK).dt.date(), DATE)


def _now(_sql: SqlTranslator, _node: exp.Expr) -> Operand:
    return Operand(pl.col(CLOCK), DATETIME)


def _part(part: str, sql: SqlTranslator, node: exp.Expr, argument: str = "this") -> Operand:
    if part not in _PARTS:
        raise sql.error(f"EXTRACT takes {', '.join(_PARTS)}")
    moment = sql.convert(sql.part(node, argument), DATETIME)
    return Operand(getattr(moment.dt, part)().cast(INTEGER.dtype), INTEGER)


def _extract(sql: SqlTranslator, node: exp.Expr) -> Operand:
    return _part(node.name.lower(), sql, node, argument="expression")


HANDLERS: Handlers = {
    exp.CurrentDate: _today,
    exp.CurrentTimestamp: _now,
    "now": _now,
    exp.Year: partial(_part, "year"),
    exp.Month: partial(_part, "month"),
    exp.Day: partial(_part, "day"),
    exp.Extract: _extract,
}
