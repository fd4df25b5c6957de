"""A term as one party's rules see it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import polars as pl

from fcd.expressions.steps import Steps
from fcd.values.types import ValueType


@dataclass(frozen=True)
class Readings:
    """What an expression gives under each way to read its numbers and dates."""

    each: tuple[pl.Expr, ...]
    options: frozenset[str] = frozenset()
    """The rule keys that would leave one reading."""

    def map(self, apply: Callable[[pl.Expr], pl.Expr]) -> "Readings":
        return Readings(tuple(map(apply, self.each)), self.options)


@dataclass(frozen=True, eq=False)
class Term:
    label: str
    """Its name for whoever reads the reasons."""
    identity: Hashable
    """Equal for all parties that mean the same column."""
    original: pl.Expr
    value: pl.Expr
    """Trimmed, in NFC, and null if missing."""
    present: pl.Expr
    exact: pl.Expr | None = None
    """True where the cell was typed at its source."""
    sources: frozenset[Hashable] = frozenset()
    """The identities of the terms that it is derived from."""
    declared: ValueType | None = None
    spellings: dict[str, str] = field(default_factory=dict)
    """The `decimal` and `date_format` that its rules give."""

    @classmethod
    def unnamed(cls, column: pl.Expr) -> "Term":
        """A computed text, so that it can be read in a type as a term is."""
        return cls("", None, column, column, column.is_not_null())

    @property
    def signature(self) -> Hashable:
        """Equal for two parties if every check would see the same values."""
        declared = self.declared and self.declared.name
        return self.value.meta.output_name(), declared, tuple(self.spellings.items())

    def read(self, steps: Steps, as_type: ValueType, spelling: str | None = None) -> Readings:
        """Its values in a type, null where they do not fit."""
        spelling = spelling or self.spellings.get(as_type.option or "")
        both = as_type.readings(self.value, spelling)
        if self.exact is not None:
            exactly = as_type.readings(self.value, as_type.exact_spelling)
            both = pl.when(self.exact).then(exactly).otherwise(both)
        column = steps.add(both, key=(self.value.meta.output_name(), as_type.name, spelling))
        first, second = column.struct.field("first"), column.struct.field("second")
        if spelling or as_type.option is None:
            return Readings((first,))
        return Readings((first, second), frozenset([as_type.option]))
