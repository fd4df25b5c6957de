"""What a part of an expression gives, and what is known about it."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from fcd.expressions.sizes import Size
from fcd.expressions.terms import Term, TextOrigin
from fcd.values.types import DATE, DATETIME, INTEGER, NUMBER, ValueType

Operator = Callable[[pl.Expr, pl.Expr], pl.Expr]

WIDER = {frozenset([INTEGER, NUMBER]): NUMBER, frozenset([DATE, DATETIME]): DATETIME}
NUMERIC = (INTEGER, NUMBER)
TEMPORAL = (DATE, DATETIME)


@dataclass(frozen=True, eq=False)
class Operand:
    value: pl.Expr
    """It has the operand's `type`, except that a bare term's is still text."""
    type: ValueType | None = None
    """None is text."""
    untyped: bool = False
    """Text that nobody has called text: it takes the other operand's type."""
    term: Term | None = None
    literal: str | None = None
    whole: pl.Expr | None = None
    """A computed number again as an integer, null unless it is one. A float keeps 15 digits."""
    is_short: bool = False
    """A constant that is small enough for floats to compare it rightly with any number."""
    is_cast_to_text: bool = False
    origins: tuple[TextOrigin, ...] = ()
    """How to read its text as a number or a date."""
    meanings: tuple["Operand", ...] = ()
    """Its value in each type that it may have, where only the data tells which."""
    size: Size | None = None
    """A function gives it only if its text can be longer than its longest argument."""

    @property
    def is_blank(self) -> bool:
        return self.literal is not None and not self.literal.strip()

    def meant_as(self, wanted: ValueType) -> "Operand":
        return next((each for each in self.meanings if converts(each.type, wanted)), self)


def converts(own: ValueType | None, to: ValueType) -> bool:
    return own is None or own is to or frozenset([own, to]) in WIDER


def if_equal(whole: pl.Expr, number: pl.Expr) -> pl.Expr:
    """The integer where it is that same number; else null."""
    return pl.when(whole.cast(NUMBER.dtype) == number).then(whole)
