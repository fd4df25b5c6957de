"""A scope binds the terms of one rule set to the columns of one table."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import polars as pl

from fcd.errors import Place, RuleError
from fcd.expressions.measures import UNIT_ATTRIBUTE, measured
from fcd.expressions.naming import ColumnNaming
from fcd.expressions.sizes import ONE_VALUE, Size, largest
from fcd.expressions.steps import Steps
from fcd.expressions.terms import Readings, Term, TextOrigin, exact_in
from fcd.lexicon import value_map
from fcd.rules.document import Node
from fcd.rules.model import Rule, RuleSet
from fcd.tables.table import TIDY
from fcd.values.identifiers import FORMATS, ValueFormat
from fcd.values.text import SPACES, clean_text, cleaned, is_filled, name_key
from fcd.values.types import TYPES, ValueType

_TEXT, _TRUTH = pl.String(), pl.Boolean()


class TermScope:
    def __init__(
        self,
        rules: RuleSet,
        naming: ColumnNaming,
        steps: Steps,
        feed: "TermScope | None" = None,
        *,
        compacts: bool = True,
        earlier: Sequence["TermScope"] = (),
    ) -> None:
        """The terms that the `feed` derives are delivered, so a requester's rules see them."""
        self._feed, self._compacts, self._earlier = feed, compacts, earlier
        self.rules = rules
        self.naming = naming
        self.steps = steps
        self.unknown: dict[str, tuple[str, Place]] = {}
        """These terms were asked for and are no column. Each has its first place."""
        self.ambiguous: dict[str, tuple[pl.Expr, frozenset[str]]] = {}
        """These derived terms have several readings. Each has where they agree, and the options."""
        self._columns = naming.by_key()
        self._formulas = {naming.key(name): (name, sql) for name, sql in rules.derive.items()}
        self._terms: dict[str, Term] = {}
        self._deriving: list[str] = []
        self._watchers: list[list[Term]] = []
        self._rule: Rule | None = None
        self._entries: dict[str, list[Rule]] = {}
        for rule in rules.rules:
            for name in rule.names:
                self._entries.setdefault(naming.key(name), []).append(rule)

    @property
    def names(self) -> list[str]:
        """Name the input's columns, then the derived terms."""
        return [*map(self.naming.name_of, self._columns.values()), *self.rules.derive]

    def term(self, name: str, place: Place) -> Term:
        """Give the term of this name. One that is no column is missing in every record."""
        key = self.naming.key(name)
        if key not in self._terms:
            with self.under(None):  # a formula is the same for every entry
                self._terms[key] = self._bind(name.strip(SPACES), place)
                always = [each for each in self._entries.get(key, []) if each.when is None]
                self._terms[key] = self._measured(self._terms[key], always)
        term = self._as_the_rule_sees(key)
        for watcher in self._watchers:
            watcher += [term, *(term.measure.stated if term.measure else ())]
        return term

    def missing_of(self, name: str) -> tuple[str, ...]:
        """Give the spellings of "no value" for this term."""
        entries = self._entries.get(self.naming.key(name), [])
        own = [spelling for rule in entries for spelling in rule.missing]
        return tuple(sorted(set(map(clean_text, [*self.rules.missing, *own]))))

    @property
    def absent(self) -> list[tuple[str, Place]]:
        """Give the terms that were asked for, are no column, and are not `optional`."""
        return [(name, place) for name, place in self.unknown.values() if not self.may_lack(name)]

    def may_lack(self, name: str) -> bool:
        """Tell whether the rules call the term `optional`, or a path that it lies under."""
        key, path = self.naming.key(name), name_key(name)
        return any(
            self.naming.key(own := node.text()) == key or path.startswith(f"{name_key(own)}/")
            for node in self.rules.optional
        )

    def has(self, name: str) -> bool:
        return (key := self.naming.key(name)) in self._columns or key in self._formulas

    def derives(self, key: str) -> bool:
        return key in self._formulas

    def named(self, node: Node) -> Term:
        return self.term(node.text(), node.place)

    def family(self, node: Node) -> list[Term]:
        """Give the term and those under its path, as `bank/iban`. The parent need be no column."""
        key, prefix = self.naming.key(node.text()), f"{name_key(node.text())}/"
        names = [name for name in self.names if name_key(name).startswith(prefix)]
        for column in self._columns.values():  # a vocabulary may have renamed a child
            if name_key(column.name).startswith(prefix):
                names.append(self.naming.name_of(column))
        if not names or key in self._columns or key in self._formulas:
            names.append(node.text())
        return [self.term(name, node.place) for name in names]

    def condition(self, sql: Node) -> Readings:
        from fcd.expressions.sql import compile_condition  # sqlglot is slow to load

        return compile_condition(sql, self.term, self.steps)

    @contextmanager
    def watching(self) -> Iterator[list[Term]]:
        """Collect the terms that are asked for inside the block."""
        self._watchers.append([])
        try:
            yield self._watchers[-1]
        finally:
            self._watchers.pop()

    @contextmanager
    def under(self, rule: Rule | None) -> Iterator[None]:
        """Inside the block, terms have the types and spellings given under the rule's `when`."""
        outer, self._rule = self._rule, rule
        try:
            yield
        finally:
            self._rule = outer

    def _as_the_rule_sees(self, key: str) -> Term:
        term, rule = self._terms[key], self._rule
        if rule is None or rule.when is None:
            return term
        entries = [each for each in self._entries.get(key, []) if _share_a_condition(each, rule)]
        entries.sort(key=lambda entry: entry is not rule)
        declared, spellings = _declared_type(entries), _spellings(entries)
        has_unit = any("unit" in each.settings for each in entries)
        if not any((declared, spellings, identifier := self._format(entries), has_unit)):
            return term
        term = replace(
            term,
            declared=declared or term.declared,
            spellings=term.spellings | spellings,
            format=identifier or term.format,
        )
        always = [each for each in self._entries[key] if each.when is None]
        return self._measured(term, [*entries, *always]) if has_unit else term

    def _measured(self, term: Term, entries: Sequence[Rule]) -> Term:
        """Give the term the unit that these entries name, if they do."""
        if not (entries := [each for each in entries if "unit" in each.settings]):
            return term
        names = [each.unit_term for each in entries if each.unit_term]
        attribute = Node(entries[0].names[0] + UNIT_ATTRIBUTE)
        names += [attribute] if self.has(attribute.text()) else []
        with self.under(None):
            stated = list(map(self.named, names))
        earlier = (each for scope in self._earlier for each in scope._terms.values())
        lead = next((e.measure for e in earlier if e.measure and e.identity == term.identity), None)
        return measured(term, entries, stated, self.steps, lead)

    def _format(self, entries: Sequence[Rule]) -> ValueFormat | None:
        named = (rule.settings["format"] for rule in entries if "format" in rule.settings)
        formats = map(format_named, named)
        return next((each for each in formats if each.separators and self._compacts), None)

    def _bind(self, name: str, place: Place) -> Term:
        key = self.naming.key(name)
        if key in self._formulas:
            return self._derive(*self._formulas[key])
        if key not in self._columns and self._feed and self._feed.derives(key):
            return self._from_feed(self._feed, name, key)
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
            paired=pl.col(column.paired_key) if column.has_paired else None,
        )

    def _from_feed(self, feed: "TermScope", name: str, key: str) -> Term:
        theirs = feed._terms[key]
        values = value_map(feed.naming.rules, self.naming.rules, self.naming.concept_of(name))
        return self._finish(
            name,
            theirs.label,
            theirs.identity,
            theirs.original,
            exact=theirs.exact,
            value_map=values,
            sources=theirs.sources,
            size=theirs.size,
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
            exact=pl.lit(True) if result_type else exact_in(texts.origins),
            inherited=texts.origins,
            result_type=result_type,
            sources=frozenset(each for term in used for each in (term.identity, *term.sources)),
            size=texts.size,
        )

    def _finish(
        self,
        name: str,
        label: str,
        identity: Hashable,
        original: pl.Expr,
        *,
        exact: pl.Expr | None = None,
        inherited: tuple[TextOrigin, ...] = (),
        value_map: Mapping[str, str] | None = None,
        result_type: ValueType | None = None,
        sources: frozenset[Hashable] = frozenset(),
        paired: pl.Expr | None = None,
        size: Size = ONE_VALUE,
    ) -> Term:
        entries = self._entries.get(self.naming.key(name), [])
        text = original if paired is None else self.steps.add_whole(pl.coalesce(paired, original))
        missing = self.missing_of(name)
        clean, value, present = self._values(text, missing, value_map or {})
        if value_map:
            size = largest([size, Size(constant=max(len(t.encode()) for t in value_map.values()))])
        unconditional = [rule for rule in entries if rule.when is None]
        spellings = _spellings([*unconditional, self.rules])
        if inherited:  # the source term's spelling goes before the rule file's
            spellings = _spellings(unconditional)
            inherited += (TextOrigin(pl.lit(True), _spellings([self.rules])),)
        return Term(
            label,
            identity,
            original,
            value,
            present,
            exact,
            sources,
            declared=_declared_type(unconditional) or result_type,
            spellings=spellings,
            inherited=inherited,
            unmapped=pl.when(value.is_not_null()).then(pl.col(clean)) if value_map else None,
            format=self._format(unconditional),
            missing=missing,
            size=size,
        )

    def _values(
        self, original: pl.Expr, missing: tuple[str, ...], value_map: Mapping[str, str]
    ) -> tuple[str, pl.Expr, pl.Expr]:
        """Name the clean text. Give the value that checks see, and whether the record has one."""
        steps, source = self.steps, original.meta.output_name()
        key = (source, missing, tuple(value_map.items()))
        needs = [source] if steps.defines(source) else [source, TIDY]
        mapped = clean = steps.defer(cleaned, needs, _TEXT, source)
        if value_map:
            mapped = steps.defer(lambda text: text.replace(value_map), [clean], _TEXT, (key, "map"))
        filled = steps.defer(partial(is_filled, missing=missing), [mapped], _TRUTH, (key, "filled"))
        value = steps.defer(_only_if, [filled, mapped], _TEXT, (key, "value"))
        return clean, pl.col(value), steps.for_any_in(filled)


def format_named(setting: Node) -> ValueFormat:
    return FORMATS.find(setting.text().strip().lower(), setting.place)


def _only_if(condition: pl.Expr, value: pl.Expr) -> pl.Expr:
    return pl.when(condition).then(value)


def _spellings(givers: Sequence[Rule | RuleSet]) -> dict[str, str]:
    spellings = {
        "decimal": next((each.decimal for each in givers if each.decimal), None),
        "date_format": next((each.date_format for each in givers if each.date_format), None),
    }
    return {option: spelling for option, spelling in spellings.items() if spelling}


def _declared_type(entries: list[Rule]) -> ValueType | None:
    for rule in entries:
        if "type" in rule.settings:
            return TYPES[rule.settings["type"].choice(TYPES, "type")]
    return None


def _share_a_condition(one: Rule, other: Rule) -> bool:
    from fcd.expressions.sql import normal_form

    if one.when is None or other.when is None:
        return False
    return one is other or normal_form(one.when) == normal_form(other.when)
