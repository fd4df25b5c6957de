"""A `CheckKind` is given a `WrittenCheck`, and binds it to a table as a `ValueTest`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import polars as pl

from fcd.expressions.scope import TermScope
from fcd.expressions.terms import Readings, Term, spelling_in
from fcd.rules.document import Node
from fcd.rules.lists import ReferenceList
from fcd.rules.model import Rule, UniqueScope
from fcd.rules.schemas import TEXT, Schema
from fcd.tables.table import OFFSET
from fcd.values.text import caseless
from fcd.values.types import TYPES, ValueType

HINT = "hint"
"""A record that fails against others has its finding's `Parameters` in this column."""
OWN_KEY, IS_SECRET = "own key", "is secret"


class Dimension(StrEnum):
    """A dimension is the side of quality that a check measures, and decides who runs it."""

    COMPLETENESS = "completeness"
    ACCURACY = "accuracy"
    CONSISTENCY = "consistency"
    CURRENTNESS = "currentness"
    STRUCTURE = "structure"


MEASURED_BY_130 = (Dimension.ACCURACY, Dimension.CONSISTENCY, Dimension.CURRENTNESS)


@dataclass(frozen=True, eq=False)
class WrittenCheck:
    """A written check is one key of one rule, with the terms and lists that binding needs."""

    rule: Rule
    setting: Node
    terms: Sequence[Term]
    scope: TermScope
    lists: Mapping[str, ReferenceList]

    @property
    def term(self) -> Term:
        return self.terms[0]

    @property
    def value(self) -> pl.Expr:
        """Give the term's value as clean text. It is null where it is missing."""
        return self.term.value

    @property
    def label(self) -> str:
        return " + ".join(term.label for term in self.terms)

    def comparable(self, term: Term, text: pl.Expr | None = None) -> pl.Expr:
        """Give the term's value as this rule compares it, or a text that it is compared with."""
        text = term.value if text is None else text
        if term.format:
            text = term.format.comparable(text)
        return caseless(text) if self.rule.ignore_case else text

    def value_type(self) -> ValueType | None:
        """Give the entry's own type, else the one that another entry gives the term."""
        own = self.rule.settings.get("type")
        return TYPES[own.choice(TYPES, "type")] if own else self.term.declared

    def spelling(self, value_type: ValueType) -> str | None:
        return self._own_spelling(value_type) or spelling_in(self.term.origins, value_type.option)

    def read(self, value_type: ValueType) -> Readings:
        return self.term.read(self.scope.steps, value_type, self._own_spelling(value_type))

    def _own_spelling(self, value_type: ValueType) -> str | None:
        own = {"decimal": self.rule.decimal, "date_format": self.rule.date_format}
        return own.get(value_type.option or "")


class Keeps(StrEnum):
    """Of several records with one value, this one passes."""

    FIRST = "keep_first"
    LAST = "keep_last"


@dataclass(frozen=True, eq=False)
class Grouping:
    """A grouping is the first pass of a check that compares records with each other.

    `decide` gets `record`, any `offset`, and the `keys`, without nulls, for a set of whole groups.
    It returns `record` and `hint` for those that fail. The second pass sees the hint as `column`.
    """

    keys: Mapping[str, pl.Expr]
    decide: Callable[[pl.DataFrame], pl.DataFrame]
    column: str
    by: Sequence[str]
    """The records of one group agree in these keys."""
    reach: UniqueScope | None = None
    """The groups reach so far beyond the message, which only a server can see to."""
    keeps: Keeps | None = None
    names_others: bool = False
    """`decide` also gets each record's `row`, and its `OWN_KEY` unless that is compared.

    Otherwise it may get `IS_SECRET`, where a value must not be quoted.
    """


@dataclass(frozen=True, eq=False)
class ValueTest:
    """A value test is a check as an expression over single values, with its reason."""

    outcomes: Readings
    """Each value gets true if it passes, false if it fails, and null where nothing applies."""
    reason: str | pl.Expr
    """A finding gives this reason, which must quote no value of a record."""
    grouping: Grouping | None = None
    for_items: pl.Expr | None = None
    """This takes the outcome's place where a `when` picks some of a record's items."""
    parameters: pl.Expr | None = None
    """These `Parameters` follow from the value, so a sensitive term's findings leave them out."""

    @classmethod
    def of(cls, outcome: pl.Expr, reason: str) -> "ValueTest":
        return cls(Readings((outcome,)), reason)

    @classmethod
    def of_groups(cls, grouping: Grouping, reason: str) -> "ValueTest":
        """Build a test that fails the records which `decide` names, unless a key is missing."""
        complete = pl.all_horizontal(key.is_not_null() for key in grouping.keys.values())
        outcome = pl.when(complete).then(pl.col(grouping.column).is_null())
        return cls(Readings((outcome,)), reason, grouping)


@dataclass(frozen=True)
class CheckKind:
    """A kind of check is one key of a rule, with all that FCD needs to know of it."""

    key: str
    dimension: Dimension
    """An accuracy check counts toward the accuracy level. Any other blocks unless it warns."""
    bind: Callable[[WrittenCheck], ValueTest]
    """This builds the test, and raises `setting.error(...)` for a setting that it cannot use."""
    description: str
    """Editors and the console show this sentence."""
    schema: Schema | Callable[[], Schema] = field(default_factory=lambda: TEXT)
    """Editors hold the setting against this JSON Schema. FCD itself leaves that to `bind`."""
    takes_several_terms: bool = False
    is_switch: bool = False
    """The setting `false` means that there is no such check."""


def within_message(keys: list[str], records: pl.DataFrame) -> list[str]:
    """Add the key that keeps records from being compared with those of another message."""
    return [*keys, OFFSET] if OFFSET in records.columns else keys
