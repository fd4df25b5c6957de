"""A term's rules are those of its checks that look at nothing but one value."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import polars as pl

from fcd.checks import KINDS
from fcd.checks.kind import Dimension, WrittenCheck
from fcd.checks.parse import check_id
from fcd.cleaning.lists import NAME, VALUE, ListSpellings
from fcd.expressions.naming import ColumnNaming
from fcd.expressions.scope import TermScope, format_named
from fcd.expressions.steps import Steps
from fcd.lexicon import value_map
from fcd.rules.document import Node
from fcd.rules.lists import ReferenceList
from fcd.rules.model import Rule, RuleSet
from fcd.tables.queries import BatchQuery
from fcd.tables.table import CLOCK, TIDY, Column, Shape
from fcd.values.dates import MOMENT
from fcd.values.identifiers import ValueFormat
from fcd.values.types import NUMBER

BOUNDS = ("min", "max")
_VALUE = Column("value", 0)


class TermRules:
    """The rules of one column try any texts, and tell how its values are to be spelt."""

    def __init__(
        self,
        scope: TermScope,
        column: Column,
        entries: Sequence[Rule],
        lists: Mapping[str, ReferenceList],
    ) -> None:
        """If the first of the `entries` has a `when`, these are the rules where it holds."""
        self.scope, self.column, self.entries, self._lists = scope, column, entries, lists
        self.name = scope.naming.name_of(column)
        self.when = entries[0].when if entries else None
        with scope.under(entries[0] if entries else None):
            self.term = scope.named(Node(self.name))
        self.checks = [
            (rule, key)
            for rule in entries
            for key in rule.settings
            if len(rule.terms) == 1 and KINDS[key].dimension is Dimension.ACCURACY
        ]
        self.spelling = self.term.spellings.get(getattr(self.term.declared, "option", None) or "")
        self._queries = {
            bounds: BatchQuery(partial(self._passing, bounds)) for bounds in (False, True)
        }

    def first(self, *keys: str) -> tuple[Rule, str] | None:
        """Find the first check of one of these kinds."""
        return next(((rule, key) for rule, key in self.checks if key in keys), None)

    def id_of(self, *keys: str) -> str:
        found = self.first(*keys)
        return check_id(*found) if found else f"{self.name}.{keys[0]}"

    def pass_for(self, texts: pl.Series, *, with_bounds: bool = False) -> pl.Series:
        """Tell for each text whether it is a value that passes. Bounds are not about spelling."""
        batch = texts.alias(_VALUE.key).to_frame().with_columns(pl.lit(False).alias(TIDY))
        return self._queries[with_bounds](batch).to_series()

    def as_sent(self, texts: pl.Expr) -> pl.Expr:
        """Give values of the rules' vocabulary in the sender's, which the column holds."""
        naming = self.scope.naming
        changes = value_map(naming.rules, naming.sender, self.column.concept)
        return texts.replace(changes) if changes else texts

    def in_standard_form(self, texts: pl.Series, are_exact: pl.Series | None = None) -> pl.Series:
        """Write values of the term's type or identifier in its one spelling. Others give null."""
        if self.format and self.format.separators:
            return texts.to_frame().select(self.format.compact(pl.first())).to_series()
        if self.term.declared is None:
            return texts.clear(len(texts))
        are_exact = pl.Series([False]) if are_exact is None else are_exact
        # Beside another unit, a whole number may be written with decimals.
        is_stated = self.term.measure and self.term.measure.stated
        return (NUMBER if is_stated else self.term.declared).respelt(
            texts, self.spelling, are_exact
        )

    @cached_property
    def format(self) -> ValueFormat | None:
        found = self.first("format")
        return format_named(found[0].settings["format"]) if found else None

    @cached_property
    def listed(self) -> pl.Series | None:
        """Give the values of the term's first list."""
        if (found := self.first("values", "source")) is None:
            return None
        setting = found[0].settings[found[1]]
        if found[1] == "source":
            return self._lists[setting.text().strip()].rows.to_series()
        codes = [item.text() for item in setting.items() if item.value != ""]
        return ReferenceList.of_codes(codes).rows.to_series()

    @property
    def list_name(self) -> str | None:
        rule, key = self.first("values", "source") or (None, "")
        return rule.settings[key].text().strip() if rule and key == "source" else None

    @cached_property
    def spellings(self) -> ListSpellings:
        """Give the ways to spell the `listed` values, the sender's own words among them."""
        listed = pl.Series([], dtype=pl.String) if self.listed is None else self.listed
        of_sender = list(self.scope.naming.values_of(self.column).items())
        standard = pl.DataFrame({NAME: self.in_standard_form(listed), VALUE: listed})
        names = pl.DataFrame(of_sender, standard.schema, orient="row")
        names = pl.concat([names, standard.filter(pl.col(NAME) != pl.col(VALUE))])
        return ListSpellings(listed, self.list_name, names)

    def _passing(self, with_bounds: bool, frame: pl.LazyFrame) -> pl.LazyFrame:
        own = (Node(_VALUE.name),)
        checks = [
            (replace(rule, terms=own, when=None, region_term=None, unit_term=None), key)
            for rule, key in self.checks
            if with_bounds or key not in BOUNDS
        ]
        rules = RuleSet(
            missing=self.term.missing,
            decimal=self.term.spellings.get("decimal"),
            date_format=self.term.spellings.get("date_format"),
            rules=tuple(rule for rule, _ in checks),
        )
        steps = Steps({**Shape((_VALUE,)).schema, CLOCK: MOMENT})
        scope = TermScope(rules, ColumnNaming([_VALUE]), steps)
        term = scope.named(own[0])
        tests = (
            KINDS[key].bind(WrittenCheck(rule, rule.settings[key], [term], scope, self._lists))
            for rule, key in checks
        )
        outcomes = (each.ne_missing(False) for test in tests for each in test.outcomes.each)
        return steps.select(frame, {"passes": pl.all_horizontal(term.present, *outcomes)})


def rules_by_column(
    scope: TermScope, lists: Mapping[str, ReferenceList]
) -> dict[Column, list[TermRules]]:
    """Give the rules of each column that the key or an entry names.

    The first hold where no condition does. Each further one holds under a `when`.
    """
    naming, rules = scope.naming, scope.rules
    entries: dict[str, list[Rule]] = {naming.key(node.text()): [] for node in rules.key}
    for rule in rules.rules:
        for name in rule.names:
            entries.setdefault(naming.key(name), []).append(rule)
    columns, found = naming.by_key(), {}
    for key in filter(columns.__contains__, entries):
        always = [rule for rule in entries[key] if rule.when is None]
        groups = [always, *([*alike, *always] for alike in _by_condition(entries[key]))]
        found[columns[key]] = [TermRules(scope, columns[key], each, lists) for each in groups]
    return found


def _by_condition(entries: Sequence[Rule]) -> list[list[Rule]]:
    """Group the entries that say how a value is spelt under some condition."""
    groups: dict[str, list[Rule]] = {}
    for rule in entries:
        kinds = [KINDS[key] for key in rule.settings if key not in BOUNDS]
        is_spelt = rule.decimal or rule.date_format
        if rule.when and (is_spelt or any(each.dimension is Dimension.ACCURACY for each in kinds)):
            from fcd.expressions.sql import normal_form  # sqlglot is slow to load

            groups.setdefault(normal_form(rule.when), []).append(rule)
    return list(groups.values())
