"""An operand is what a part of an expression gives, with what is known about it."""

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
    """The value has the operand's `type`, except that a bare term's is still text."""
    type: ValueType | None = None
    """None stands for text."""
    untyped: bool = False
    """Nobody has called this text a text, so it takes the other operand's type."""
    term: Term | None = None
    literal: str | None = None
    whole: pl.Expr | None = None
    """This is a computed number as an integer, or null. A float keeps only 15 digits."""
    is_short: bool = False
    """The constant is small enough for floats to compare it rightly with any number."""
    is_cast_to_text: bool = False
    origins: tuple[TextOrigin, ...] = ()
    """These say how to read its text as a number or a date."""
    meanings: tuple["Operand", ...] = ()
    """Where only the data tells its type, these are its values in each that it may have."""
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
    """Give the integer where it is that same number, and null elsewhere."""
    return pl.when(whole.cast(NUMBER.dtype) == number).then(whole)
