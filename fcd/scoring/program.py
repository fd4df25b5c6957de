"""A program is a plan bound to the columns of one table: the expressions that the stages run.

Its queries are built once and kept, since for one record building them would be most of the work.
The clock is a column, so a kept program serves any message and a run can be replayed.
"""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from fcd.checks.kind import Dimension
from fcd.checks.ranges import refuse_empty_ranges
from fcd.cleaning.columns import FAILURE, beside
from fcd.errors import NOWHERE, suggest
from fcd.expressions.naming import ColumnNaming
from fcd.expressions.scope import TermScope
from fcd.expressions.steps import Steps
from fcd.expressions.terms import Term
from fcd.lexicon import term_in
from fcd.rules.fixes import Fix, FixKind
from fcd.rules.model import Party, Role, Rule, Severity
from fcd.scoring.check import (
    Check,
    bind_check,
    bind_derivation,
    fix_check,
    formula_check,
    shape_check,
)
from fcd.scoring.outputs import Output, checked_values
from fcd.scoring.plan import Plan
from fcd.scoring.presence import Presence, presence_of
from fcd.scoring.rulings import clash_column, waiver_column
from fcd.tables.deletions import is_mark, is_set
from fcd.tables.queries import BatchQuery, add_columns
from fcd.tables.table import ACCURACY, CLOCK, COMPLETENESS, Column, Shape, nulls
from fcd.values.dates import MOMENT
from fcd.values.text import name_key

if TYPE_CHECKING:
    from fcd.cleaning.cleaner import Cleaner

_COLUMNS_IN_AN_OPERATION = 3


@dataclass(frozen=True, eq=False)
class View:
    """A view is a pair of levels with the checks and terms that count toward them."""

    checks: list[Check]
    terms: Sequence[Term]
    weight: float
    completeness: str = COMPLETENESS
    accuracy: str = ACCURACY

    def by_term(self, dimension: Dimension) -> list[list[Check]]:
        """Give the checks that count toward a level, grouped by the terms that they test."""
        groups: dict[Hashable, list[Check]] = {}
        for check in self.checks:
            if check.dimension is dimension and check.severity is not Severity.WARN:
                groups.setdefault(check.identity, []).append(check)
        return list(groups.values())


@dataclass(frozen=True, eq=False)
class Side:
    """A side is one party's rules, bound to the table, and its part in the verdict."""

    party: Party
    scope: TermScope
    view: View
    passed: str
    named: Sequence[Term]
    """The party's key and entries name these terms, or terms that are derived from them."""
    written: Sequence[Check]
    """These are the checks of the party's entries, in their order."""


class Program:
    """A program holds every party's checks and the result's columns. Threads may share it.

    `for_receiver` changes only how reasons are worded: in the receiver's terms.
    """

    def __init__(self, plan: Plan, shape: Shape, *, for_receiver: bool = False) -> None:
        self.plan = plan
        self.for_receiver = for_receiver
        self.warnings = [warning for party in plan.parties for warning in party.rules.warnings]
        self.shape = self._without_rederived(shape)
        self._filled = self._absent_with_fixes(shape) if plan.cleans else []
        self.shape = replace(self.shape, columns=(*self.shape.columns, *self._filled))
        self.cleaner = self.possible_cleaner if plan.cleans else None
        failures = {beside(each, FAILURE): pl.String() for each in self._fixed}
        self.steps = Steps({**self.shape.schema, CLOCK: MOMENT, **failures})
        self._queries: dict[Hashable, BatchQuery] = {}
        self._checks: dict[Hashable, Check] = {}
        self._ids: set[str] = set()
        self.sides: list[Side] = []
        for index, party in enumerate(plan.parties):
            self.sides.append(self._bind(party, index))
        self._add_formula_check()
        self.checks = list(self._checks.values())
        lead = self.sides[0].view
        self.shown = View(self.checks, lead.terms, lead.weight) if self.sides[1:] else lead
        keys = [list(map(side.scope.named, side.party.rules.key)) for side in self.sides]
        self.key = next(filter(None, keys), [])
        self.sensitive = {
            term.identity
            for side in self.sides
            for name in side.party.rules.sensitive
            for term in side.scope.family(name)
        }
        self.sensitive = self.with_terms_fixed_from(self.sensitive)
        self.presence = {view: self._presence(view) for view in self.views}
        self.outputs = self._outputs()
        self.misnamed = [
            place.describe(f"the term '{name}' is no column{suggest(name, scope.names)}")
            for scope in [*(side.scope for side in self.sides), *self._cleaning_scopes]
            for name, place in scope.absent
        ]
        self.misnamed = list(dict.fromkeys(self.misnamed))

    @cached_property
    def possible_cleaner(self) -> "Cleaner":
        """Give what would clean the records, whether or not the plan asks for it."""
        from fcd.cleaning.cleaner import Cleaner

        parties = self.plan.cleaning_parties
        rule_sets = [(party.rules, self._naming(party, self.shape)) for party in parties]
        return Cleaner(rule_sets, self.shape, self.plan.built_in)

    def cleaned(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Repair a batch that has its rulings and its clock, if the plan asks for that."""
        if self.cleaner is None:
            return batch
        absent = (column.key for column in self._filled if column.key not in batch.columns)
        return self.cleaner.apply(batch.hstack([nulls(k, pl.String(), len(batch)) for k in absent]))

    @cached_property
    def deletion_marks(self) -> list[str]:
        """Name the columns that mark deletions, where a table that is cleaned has kept those."""
        columns = self.shape.columns if self.cleaner else ()
        return [each.key for each in columns if is_mark(each.name) and not each.repeated]

    def records_in(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Leave out the rows that delete a record, which are neither compared nor counted."""
        marks = [is_set(pl.col(key)) for key in self.deletion_marks]
        return batch.filter(~pl.any_horizontal(marks)) if marks else batch

    def columns_for(self, keys: Collection[str] | None) -> Collection[str] | None:
        """Name the columns that must be read so that these come out clean. None stands for all."""
        return self.cleaner.inputs_of(keys) if self.cleaner and keys is not None else keys

    @property
    def width(self) -> int:
        """Count the columns. A check, or an operation of SQL, costs as much as several."""
        operations = len(self.checks) + self.steps.operations
        return len(self.shape.columns) + _COLUMNS_IN_AN_OPERATION * operations

    @property
    def views(self) -> list[View]:
        return list(dict.fromkeys([self.shown, *(side.view for side in self.sides)]))

    def with_checks(self, frame: pl.LazyFrame, dimensions: Collection[Dimension]) -> pl.LazyFrame:
        """Add the outcome of every check in these dimensions, unless the frame has it."""
        present = frame.collect_schema()
        checks = [c for c in self.checks if c.dimension in dimensions and c.column not in present]
        hints = {
            check.grouping.column: pl.coalesce(check.grouping.column, clash_column(check.id))
            for check in checks
            if check.grouping and clash_column(check.id) in present
        }
        frame = add_columns(frame, hints) if hints else frame
        frame = self.steps.append(frame, {check.column: check.outcome for check in checks})
        waived = {
            check.column: pl.when(~pl.col(waiver) | pl.col(check.column)).then(check.column)
            for check in checks
            if (waiver := waiver_column(check.id)) in present
        }
        return add_columns(frame, waived) if waived else frame

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(output.column for output in self.outputs)

    def run(
        self, purpose: Hashable, build: Callable[[pl.LazyFrame], pl.LazyFrame], batch: pl.DataFrame
    ) -> pl.DataFrame:
        """Run a query on a batch. It is built once for its `purpose`, which must determine it."""
        return self._queries.setdefault(purpose, BatchQuery(build))(batch)

    def is_sensitive(self, term: Term) -> bool:
        """Tell whether a term is sensitive, or is derived from one that is."""
        return not self.sensitive.isdisjoint([term.identity, *term.sources])

    @property
    def _fixed(self) -> Mapping[Column, Rule]:
        return self.cleaner.fixed if self.cleaner else {}

    @property
    def _cleaning_scopes(self) -> list[TermScope]:
        return self.cleaner.scopes if self.cleaner else []

    def _absent_with_fixes(self, given: Shape) -> list[Column]:
        """Make a column for each optional term that the input lacks, and that a fix may fill."""
        added: dict[str, Column] = {}
        # A batch still has the columns that are derived anew, so their places are not free.
        position = max((column.position + 1 for column in given.columns), default=0)
        for party in self.plan.cleaning_parties:
            naming = self._naming(party, self.shape)
            scope = TermScope(party.rules, naming, Steps({}))
            for name in (rule.names[0] for rule in party.rules.rules if rule.may_fill):
                if scope.may_lack(name) and not scope.has(name) and naming.key(name) not in added:
                    concept = naming.concept_of(name)
                    own = term_in(self.plan.sender, concept, name)
                    column = Column(own, position + len(added), concept=concept, is_added=True)
                    added[naming.key(name)] = column
        return list(added.values())

    def with_terms_fixed_from(self, identities: set[Hashable]) -> set[Hashable]:
        """Add the terms whose values a fix makes of these, and which so may give them away."""
        sources = [
            (scope.named(rule.terms[0]).identity, scope.term(name, NOWHERE))
            for scope in (self._cleaning_scopes if identities else ())
            for rule in scope.rules.rules
            for fix in rule.fixes
            for name in _terms_read(fix)
        ]
        found = set(identities)
        while more := {own for own, t in sources if found & {t.identity, *t.sources}} - found:
            found |= more
        return found

    def _presence(self, view: View) -> Presence | None:
        required = view.by_term(Dimension.COMPLETENESS)
        return presence_of(view.terms, {each[0].terms[0].identity for each in required}, self.steps)

    def _naming(self, party: Party, shape: Shape) -> ColumnNaming:
        plan = self.plan
        lexicons = plan.lexicon_of(party), plan.sender, plan.receiver
        return ColumnNaming(shape.columns, *lexicons, self.for_receiver)

    def _without_rederived(self, shape: Shape) -> Shape:
        """Drop an earlier result's derived terms. Any other column of such a name is refused."""
        taken = []
        for party in self.plan.parties:
            naming = self._naming(party, shape)
            columns = naming.by_key()
            for name, formula in party.rules.derive.items():
                if (column := columns.get(naming.key(name))) is None:
                    continue
                if not shape.was_scored:
                    cause = f"the input already has a column '{column.name}'"
                    raise formula.error(f"{cause}; give the derived term another name")
                self.warnings.append(formula.place.describe(f"'{column.name}' is derived anew"))
                taken.append(column)
        return replace(shape, columns=tuple(c for c in shape.columns if c not in taken))

    def _bind(self, party: Party, index: int) -> Side:
        rules = party.rules
        feeds = (side.scope for side in self.sides if side.party.role is Role.FEED)
        feed = next(feeds, None) if party.role is Role.REQUESTER else None
        is_new = not self.plan.is_literal
        naming, earlier = self._naming(party, self.shape), [side.scope for side in self.sides]
        scope = TermScope(rules, naming, self.steps, feed, compacts=is_new, earlier=earlier)
        columns = [scope.term(name, NOWHERE) for name in scope.names]
        lists = {**self.plan.built_in, **rules.lists}
        checks = [shape_check()] if self.shape.has_surplus else []
        checks += [bind_derivation(name, scope) for name in scope.ambiguous]
        if party is self.plan.cleaning_parties[0]:
            checks += [fix_check(scope, column, rule) for column, rule in self._fixed.items()]
        first = len(checks)
        with scope.watching() as named:
            for rule in rules.rules:
                checks += [bind_check(rule, key, scope, lists) for key in rule.settings]
            of_key = [_bind_key(rule, scope) for rule in rules.key_entries if is_new]
        # The terms of an entry without a check may be absent, as nothing is skipped then.
        nodes = [*rules.key, *(node for rule in rules.rules for node in rule.terms)]
        named += [scope.named(node) for node in nodes if scope.has(node.text())]
        sources = {source for term in named for source in term.sources}
        named += [term for term in columns if term.identity in sources]
        view = View(
            [self._register(check, party) for check in (*checks, *of_key)],
            columns if rules.terms is None else list(dict.fromkeys(map(scope.named, rules.terms))),
            rules.completeness_weight,
        )
        if self.plan.parties[1:]:
            view = replace(view, completeness=f"completeness {index}", accuracy=f"accuracy {index}")
        return Side(party, scope, view, f"passed {index}", named, view.checks[first : len(checks)])

    def _add_formula_check(self) -> None:
        """Check for formulas. Only the first party can allow one, so a feed is not overruled."""
        lead = self.sides[0]
        allowing = (rule for rule in lead.party.rules.rules if rule.allow_formula)
        allowed = {lead.scope.named(node).identity for rule in allowing for node in rule.terms}
        every = (side.scope.term(name, NOWHERE) for side in self.sides for name in side.scope.names)
        terms = {term.identity: term for term in every if term.identity not in allowed}
        if terms and not self.plan.is_literal:
            check = self._register(formula_check(list(terms.values())), lead.party)
            for side in self.sides:
                side.view.checks.append(check)

    def _register(self, check: Check, party: Party) -> Check:
        """Make identical checks one. Another check under a taken id gets the party's name."""
        if check.signature not in self._checks:
            while name_key(check.id) in self._ids:
                check = replace(check, id=f"{party.name}:{check.id}")
            self._ids.add(name_key(check.id))
            self._checks[check.signature] = check
        return self._checks[check.signature]

    def _outputs(self) -> list[Output]:
        """List the input's columns and then the derived terms, under the sender's names."""
        sender = self.plan.sender
        named = [term for side in self.sides for term in side.named if not self.plan.is_literal]
        checked = checked_values(named, self.key, self.steps)
        outputs = [Output(c, pl.col(c.key), sender, checked.get(c.key)) for c in self.shape.columns]
        position = max((column.position + 1 for column in self.shape.columns), default=0)
        identities: dict[str, Hashable] = {name_key(c.name): c.key for c in self.shape.columns}
        # Of two derived terms with one name, the provider's gives way: nobody has checked it.
        for side in sorted(self.sides, key=lambda side: side.party.role is Role.PROVIDER):
            naming = side.scope.naming
            for written in side.party.rules.derive:
                term, concept = side.scope.term(written, NOWHERE), naming.concept_of(written)
                name = term_in(sender, concept, written)
                while identities.get(name_key(name), term.identity) != term.identity:
                    taken, name, concept = name, f"{side.party.name}:{name}", None
                    self.warnings.append(f"'{taken}' is derived twice; one is named '{name}'")
                if name_key(name) not in identities:
                    identities[name_key(name)] = term.identity
                    repeated = self.steps.is_repeated(term.original)
                    column = Column(name, position, repeated, concept=concept)
                    seen = checked.get(term.identity)
                    outputs.append(Output(column, term.original, naming.rules, seen))
                    position += 1
        return outputs


def _terms_read(fix: Fix) -> list[str]:
    if fix.kind is not FixKind.SQL:
        return [fix.by.text()] if fix.by else []
    from fcd.expressions.sql import names_in  # sqlglot is slow to load

    return names_in(fix.setting)


def _bind_key(rule: Rule, scope: TermScope) -> Check:
    """Bind a check that a key implies. That a key is present counts toward no level."""
    (key,) = rule.settings
    check = bind_check(rule, key, scope, {})
    if check.dimension is Dimension.COMPLETENESS:
        return replace(check, dimension=Dimension.STRUCTURE, signature=("key", check.signature))
    return check


def verify(plan: Plan) -> None:
    """Raise the RuleError that any table would meet, before one is read.

    It is for new rules. Stored ones with limits that nothing can meet still open.
    """
    has_fixes = any(rule.fixes for party in plan.parties for rule in party.rules.rules)
    for side in Program(replace(plan, cleans=has_fixes), Shape()).sides:
        refuse_empty_ranges(side.scope)


def terms_of(party: Party) -> list[str]:
    """List every term that a party's rules name, in SQL too."""
    scope = Program(Plan.of([party]), Shape()).sides[0].scope
    return [
        *(name for name, _ in scope.unknown.values()),
        *scope.names,
        *party.rules.dataset.columns,
    ]
