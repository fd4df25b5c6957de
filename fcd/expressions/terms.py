"""A `Term` is a column, or a derived value, as one party's rules see it.

The values of one item of a repeated term stand at one position of their lists.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

import polars as pl

from fcd.expressions.sizes import ONE_VALUE, Size
from fcd.expressions.steps import Steps
from fcd.tables.table import Column
from fcd.values.identifiers import ValueFormat
from fcd.values.quantities import converted, is_unchanged
from fcd.values.text import name_key
from fcd.values.types import INTEGER, NUMBER, ValueType
from fcd.values.unit_spellings import Unit

_FEW_ORIGINS = 16


@dataclass(frozen=True)
class Readings:
    """An expression has one reading for each way to read its numbers and dates."""

    each: tuple[pl.Expr, ...]
    options: frozenset[str] = frozenset()
    """These rule keys would leave one reading."""

    def map(self, apply: Callable[[pl.Expr], pl.Expr]) -> "Readings":
        return Readings(tuple(map(apply, self.each)), self.options)


@dataclass(frozen=True, eq=False)
class TextOrigin:
    """An origin says how to read a computed text where it is some term's text, passed on."""

    where: pl.Expr
    spellings: Mapping[str, str] = field(default_factory=dict)
    exact: pl.Expr | None = None


def exact_in(origins: Sequence[TextOrigin]) -> pl.Expr | None:
    """Tell where the text was typed at its source."""
    typed = [origin.where & origin.exact for origin in origins if origin.exact is not None]
    return pl.any_horizontal(typed) if typed else None


def condensed(origins: tuple[TextOrigin, ...], steps: Steps) -> tuple[TextOrigin, ...]:
    """Give one origin for each spelling. Choices among choices would else double each time."""
    if len(origins) <= _FEW_ORIGINS:
        return origins
    exact = exact_in(origins)
    found = [] if exact is None else [TextOrigin(pl.lit(True), exact=steps.add(exact))]
    for option in dict.fromkeys(option for origin in origins for option in origin.spellings):
        own = [(each.where, each.spellings[option]) for each in origins if option in each.spellings]
        first = steps.add(pl.coalesce(pl.when(where).then(pl.lit(text)) for where, text in own))
        spellings = dict.fromkeys(text for _, text in own)
        found += [TextOrigin(first == text, {option: text}) for text in spellings]
    return tuple(found)


def spelling_in(origins: Sequence[TextOrigin], option: str | None) -> str | None:
    """Give the spelling of the first origin which has one."""
    spellings = (origin.spellings.get(option or "") for origin in origins)
    return next(filter(None, spellings), None)


@dataclass(frozen=True, eq=False)
class Measure:
    """A measure says that a term's values are quantities, and in which unit they are seen."""

    unit: Unit
    """Its name is the rules' own spelling."""
    stated: tuple["Term", ...]
    """These terms hold the unit of its values."""
    quantity: pl.Expr
    """This column holds each value as a `QUANTITY`."""
    number: pl.Expr
    """This column holds the text of each value's number."""
    is_typed: bool
    """The rules give the term a `type` too."""


@dataclass(frozen=True, eq=False)
class Term:
    label: str
    """Reasons call the term by this name."""
    identity: Hashable
    """The identity is equal for all parties that mean the same column."""
    original: pl.Expr
    value: pl.Expr
    """The value is as `clean_text` gives it, and null if missing."""
    present: pl.Expr
    exact: pl.Expr | None = None
    """This is true where the cell was typed at its source."""
    sources: frozenset[Hashable] = frozenset()
    """The term is derived from those with these identities."""
    declared: ValueType | None = None
    spellings: dict[str, str] = field(default_factory=dict)
    """Its rules give this `decimal` and `date_format`."""
    inherited: tuple[TextOrigin, ...] = ()
    """Where it has no spelling of its own, that of the first of these with one holds."""
    unmapped: pl.Expr | None = None
    """This is its `value` in the sender's vocabulary, where a value map makes a difference."""
    format: ValueFormat | None = None
    """Its rules say that it is such an identifier."""
    missing: tuple[str, ...] = ()
    """These are its spellings of "no value"."""
    size: Size = ONE_VALUE
    measure: Measure | None = None

    @classmethod
    def unnamed(cls, column: pl.Expr, origins: tuple[TextOrigin, ...] = ()) -> "Term":
        """Wrap a computed text, so that it can be read in a type as a term is."""
        present = column.is_not_null()
        return cls("", None, column, column, present, exact_in(origins), inherited=origins)

    @property
    def is_absent(self) -> bool:
        """Tell whether the term is no column, although the rules name it."""
        return isinstance(self.identity, tuple) and self.identity[0] == "absent"

    @property
    def as_key(self) -> pl.Expr:
        """Give its value as a key has it, which for an identifier is the compact form."""
        return self.format.compact(self.value) if self.format else self.value

    @property
    def origins(self) -> tuple[TextOrigin, ...]:
        """Give what a text takes along when it is this term's."""
        if not self.spellings and self.exact is None:
            return self.inherited
        return (TextOrigin(pl.lit(True), self.spellings, self.exact), *self.inherited)

    @property
    def signature(self) -> Hashable:
        """Give what is equal for two parties if every check would see the same values."""
        declared = self.declared and self.declared.name
        spellings = tuple(self.spellings.items())
        own = self.value.meta.output_name(), declared, spellings, self._inherited_spellings
        if self.measure is None:
            return own
        return *own, self.measure.quantity.meta.output_name(), self.measure.is_typed

    @property
    def _inherited_spellings(self) -> Hashable:
        return tuple(tuple(origin.spellings.items()) for origin in self.inherited)

    def read(self, steps: Steps, as_type: ValueType, spelling: str | None = None) -> Readings:
        """Read its values in a type and in its unit, with null where they do not fit."""
        if self.measure and as_type in (NUMBER, INTEGER):
            return self._in_its_unit(self.measure, steps, as_type, spelling)
        spelling = spelling or self.spellings.get(as_type.option or "")
        key = (self.value.meta.output_name(), as_type.name, spelling, self._inherited_spellings)
        column = steps.add(self._both_readings(as_type, spelling), key=key)
        first, second = column.struct.field("first"), column.struct.field("second")
        if spelling or as_type.option is None:
            return Readings((first,))
        return Readings((first, second), frozenset([as_type.option]))

    def as_written(self) -> "Term":
        """Give the term of the numbers that stand in its values, before they are converted."""
        return replace(self, value=self.measure.number, measure=None) if self.measure else self

    def _in_its_unit(
        self, measure: Measure, steps: Steps, as_type: ValueType, spelling: str | None
    ) -> Readings:
        written, key = self.as_written(), (self.signature, spelling)
        numbers = written.read(steps, NUMBER, spelling)
        each = [
            steps.add(converted(number, measure.quantity), key=(key, NUMBER.name, place))
            for place, number in enumerate(numbers.each)
        ]
        if as_type is INTEGER:
            wholes = [
                pl.when(n == n.floor()).then(n.cast(INTEGER.dtype, strict=False)) for n in each
            ]
            exact = written.read(steps, INTEGER, spelling).each
            each = [
                pl.when(is_unchanged(measure.quantity))
                .then(own)
                .otherwise(pl.coalesce(whole, *wholes))
                for own, whole in zip(exact, wholes, strict=True)
            ]
        return Readings(tuple(each), numbers.options)

    def _both_readings(self, as_type: ValueType, spelling: str | None) -> pl.Expr:
        both = as_type.readings(self.value, spelling)
        for origin in () if spelling else reversed(self.inherited):
            if theirs := origin.spellings.get(as_type.option or ""):
                spelt = as_type.readings(self.value, theirs)
                both = pl.when(origin.where).then(spelt).otherwise(both)
        if self.exact is None:
            return both
        exactly = as_type.readings(self.value, as_type.exact_spelling)
        return pl.when(self.exact).then(exactly).otherwise(both)


def is_missing(term: Term, steps: Steps) -> pl.Expr:
    """Tell whether each item is missing; where a longer list goes on, whether the term is."""
    if not steps.is_repeated(term.value):
        return ~term.present
    gaps = steps.add(term.value.is_null(), key=(term.value.meta.output_name(), "gaps"))
    return pl.coalesce(gaps, ~term.present)


def are_of_one_list(
    terms: Sequence[Term], columns: Sequence[Column], steps: Steps
) -> pl.Expr | None:
    """Tell in which records the repeated ones of these terms have the same items. None is never.

    They do if all the terms under their common path have equally many places. So `bank/iban` and
    `bank/country` have, but not `supplier/roles` and `supplier/emails` beside `supplier/name`.
    """
    repeated = [term for term in terms if steps.is_repeated(term.value)]
    used = {each for term in repeated for each in (term.identity, *term.sources)}
    paths = [name_key(each.name) for each in columns if each.repeated and each.key in used]
    if len(paths) < 2:
        return pl.lit(True) if paths else None
    levels = zip(*(path.split("/") for path in paths), strict=False)
    parent = "/".join(names[0] for names in takewhile(lambda each: len(set(each)) == 1, levels))
    if not parent:
        return None
    members = [each for each in columns if f"{name_key(each.name)}/".startswith(f"{parent}/")]
    places = list(map(_places, members))
    return steps.add_whole(pl.min_horizontal(places).eq_missing(pl.max_horizontal(places)))


def _places(column: Column) -> pl.Expr:
    values = pl.col(column.key)
    places = values.list.len() if column.repeated else values.is_not_null().cast(pl.UInt32)
    return pl.when(places > 0).then(places)
