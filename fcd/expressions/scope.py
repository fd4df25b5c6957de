"""The terms of one rule set, bound to the columns of one table."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager

import polars as pl

from fcd.errors import Place, RuleError
from fcd.expressions.naming import Naming
from fcd.expressions.steps import Steps
from fcd.expressions.terms import Readings, Term
from fcd.rules.document import Node
from fcd.rules.model import Rule, RuleSet
from fcd.tables.table import TIDY
from fcd.values.text import clean_text, cleaned, is_filled
from fcd.values.types import TYPES, ValueType


class Scope:
    def __init__(self, rules: RuleSet, naming: Naming, steps: Steps) -> None:
        self.rules = rules
        self.naming = naming
        self.steps = steps
        self.unknown: dict[str, tuple[str, Place]] = {}
        """The terms that were asked for and are no column, each with its first place."""
        self.ambiguous: dict[str, tuple[pl.Expr, frozenset[str]]] = {}
        """For each derived term that has several readings: where they agree, and the options."""
        self._columns = naming.by_key()
        self._formulas = {naming.key(name): (name, sql) for name, sql in rules.derive.items()}
        self._terms: dict[str, Term] = {}
        self._deriving: list[str] = []
        self._watchers: list[list[Term]] = []
        self._entries: dict[str, list[Rule]] = {}
        for rule in rules.rules:
            for name in rule.names:
                self._entries.setdefault(naming.key(name), []).append(rule)

    @property
    def names(self) -> list[str]:
        """The input's columns, then the derived terms."""
        return [*map(self.naming.name_of, self._columns.values()), *self.rules.derive]

    def term(self, name: str, place: Place) -> Term:
        """The term of this name. One that is no column is missing in every record."""
        key = self.naming.key(name)
        if key not in self._terms:
            self._terms[key] = self._bind(name.strip(), place)
        for watcher in self._watchers:
            watcher.append(self._terms[key])
        return self._terms[key]

    def named(self, node: Node) -> Term:
        return self.term(node.text(), node.place)

    def condition(self, sql: Node) -> Readings:
        from fcd.expressions.sql import compile_condition  # sqlglot is slow to load

        return compile_condition(sql, self.term, self.steps)

    @contextmanager
    def watching(self) -> Iterator[list[Term]]:
        """Collects the terms that are asked for inside the block."""
        self._watchers.append([])
        try:
            yield self._watchers[-1]
        finally:
            self._watchers.pop()

    def _bind(self, name: str, place: Place) -> Term:
        key = self.naming.key(name)
        if key in self._formulas:
            return self._derive(*self._formulas[key])
        if key not in self._columns:
            self.unknown[key] = (name, place)
            identity = ("absent", self.naming.concept_of(name) or key)
            nothing = self.steps.add(pl.lit(None, pl.String), key="nothing")
            return self._finish(name, self.naming.label(name), identity, nothing)
        column = self._columns[key]
        return self._finish(
            name,
            self.naming.label_of(column),
            column.key,
            pl.col(column.key),
            exact=pl.col(column.exact_key) if column.has_exact else None,
            value_map=self.naming.values_of(column),
        )

    def _derive(self, name: str, sql: Node) -> Term:
        from fcd.expressions.sql import compile_text

        if name in self._deriving:
            circle = " > ".join([*self._deriving, name])
            raise RuleError(f"'{name}' is derived from itself: {circle}", sql.place)
        self._deriving.append(name)
        with self.watching() as used:
            texts, result_type = compile_text(sql, self.term, self.steps)
        self._deriving.pop()
        identity = (sql.text(), *(term.signature for term in used))
        first, *others = (
            self.steps.add(text, key=(identity, index)) for index, text in enumerate(texts.each)
        )
        if others:
            agreed = pl.all_horizontal(first.eq_missing(other) for other in others)
            self.ambiguous[name] = (agreed, texts.options)
            first = self.steps.add(pl.when(agreed).then(first), key=identity)
        return self._finish(
            name,
            self.naming.label(name),
            identity,
            first,
            exact=pl.lit(True) if result_type else None,
            result_type=result_type,
            sources=frozenset(each for term in used for each in (term.identity, *term.sources)),
        )

    def _finish(
        self,
        name: str,
        label: str,
        identity: Hashable,
        original: pl.Expr,
        *,
        exact: pl.Expr | None = None,
        value_map: Mapping[str, str] | None = None,
        result_type: ValueType | None = None,
        sources: frozenset[Hashable] = frozenset(),
    ) -> Term:
        entries = self._entries.get(self.naming.key(name), [])
        own_missing = [spelling for rule in entries for spelling in rule.missing]
        missing = tuple(sorted(set(map(clean_text, [*self.rules.missing, *own_missing]))))
        value, present = self._values(original, missing, value_map or {})
        return Term(
            label,
            identity,
            original,
            value,
            present,
            exact,
            sources,
            declared=_declared_type(entries) or result_type,
            spellings=self._spellings(entries),
        )

    def _values(
        self, original: pl.Expr, missing: tuple[str, ...], value_map: Mapping[str, str]
    ) -> tuple[pl.Expr, pl.Expr]:
        """The value that checks see, and whether the record has one."""
        steps, source = self.steps, original.meta.output_name()
        key = (source, missing, tuple(value_map.items()))
        is_input = not steps.defines(source)
        clean = steps.add(cleaned(original, pl.col(TIDY) if is_input else None), key=source)
        if value_map:
            clean = steps.add(clean.replace(value_map), key=(key, "mapped"))
        filled = steps.add(is_filled(clean, missing), key=(key, "filled"))
        value = steps.add(pl.when(filled).then(clean), key=(key, "value"))
        return value, steps.for_any(filled)

    def _spellings(self, entries: list[Rule]) -> dict[str, str]:
        givers: list[Rule | RuleSet] = [*(e for e in entries if e.when is None), self.rules]
        spellings = {
            "decimal": next((each.decimal for each in givers if each.decimal), None),
            "date_format": next((each.date_format for each in givers if each.date_format), None),
        }
        return {option: spelling for option, spelling in spellings.items() if spelling}


def _declared_type(entries: list[Rule]) -> ValueType | None:
    """The term's type. An entry without a condition speaks before one that has one."""
    for rule in sorted(entries, key=lambda rule: rule.when is not None):
        if "type" in rule.settings:
            return TYPES[rule.settings["type"].choice(TYPES, "type")]
    return None
