"""Each check of a rule is bound to a table's columns, which makes it one Polars expression."""

import json
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from fcd.checks import KINDS
from fcd.checks.kind import Dimension, Grouping, ValueTest, WrittenCheck
from fcd.checks.parse import check_id
from fcd.cleaning.columns import FAILURE, beside
from fcd.errors import NOWHERE, Place
from fcd.expressions.scope import TermScope
from fcd.expressions.steps import Steps
from fcd.expressions.terms import Readings, Term, are_of_one_list
from fcd.rules.lists import ReferenceList
from fcd.rules.model import Rule, Severity
from fcd.tables.faults import shape_reason
from fcd.tables.table import SURPLUS, TIDY, Column
from fcd.values.formulas import FORMULA_CHECK, first_formula

SHAPE_CHECK = "record.shape"


@dataclass(frozen=True, eq=False)
class Check:
    id: str
    dimension: Dimension
    severity: Severity
    terms: tuple[Term, ...]
    outcome: pl.Expr
    """The outcome is true where a record passes, false where it fails, and else null."""
    reason: pl.Expr
    signature: Hashable
    """Two parties' checks have equal signatures if they are the same check."""
    place: Place = NOWHERE
    parameters: pl.Expr | None = None
    grouping: Grouping | None = None
    reads: tuple[Term, ...] = ()
    """These are the check's own terms, and the others that its test looks at."""
    max_failed: str | None = None
    culprit: pl.Expr | None = None
    """A check of the whole record may tell which of the terms that it `reads` fails, by number."""

    @property
    def label(self) -> str:
        return " + ".join(term.label for term in self.terms)

    @property
    def identity(self) -> Hashable:
        """Identify what the check tests. Several terms count as one."""
        return frozenset(term.identity for term in self.terms)

    @property
    def column(self) -> str:
        """Name the column in which a stage puts the outcome."""
        return f"check {self.id}"

    @property
    def failed(self) -> pl.Expr:
        return pl.col(self.column).eq_missing(False)


def bind_check(rule: Rule, key: str, scope: TermScope, lists: Mapping[str, ReferenceList]) -> Check:
    kind, setting, steps = KINDS[key], rule.settings[key], scope.steps
    with scope.watching() as used:
        with scope.under(rule):
            terms = tuple(map(scope.named, rule.terms))
            test = kind.bind(WrittenCheck(rule, setting, terms, scope, lists))
        reads = tuple(used)
        when = scope.condition(rule.when) if rule.when else None
    if when is not None:
        test, when = _item_by_item(test, when, terms, used[len(reads) :], scope)
    outcome, reason = _over_readings(test, when, steps, rule, terms[0].label)
    default = Severity.SCORE if kind.dimension is Dimension.ACCURACY else Severity.BLOCK
    severity = rule.severity or default
    source = lists.get(setting.text().strip()) if key == "source" else None
    alone = replace(rule, settings={key: setting}, severity=severity, missing=(), description=None)
    own_type = rule.settings["type"].text() if "type" in rule.settings else None
    seen = ((term.signature, term.format) for term in used)
    parameters = pl.col(test.grouping.column) if test.grouping else test.parameters
    return Check(
        check_id(rule, key),
        kind.dimension,
        severity,
        terms,
        outcome,
        reason,
        signature=(json.dumps(alone.to_document()), own_type, source, *seen),
        place=setting.place,
        parameters=None if rule.message else parameters,
        grouping=_restricted(test.grouping, when, steps),
        reads=reads,
        max_failed=rule.max_failed,
    )


def bind_derivation(name: str, scope: TermScope) -> Check:
    """Make the check that fails where a derived term has no value, as its readings disagree."""
    agreed, options = scope.ambiguous[name]
    formula = scope.rules.derive[name]
    term = scope.term(name, formula.place)
    return Check(
        f"{name}.derive",
        Dimension.CONSISTENCY,
        Severity.BLOCK,
        (term,),
        scope.steps.for_all(agreed),
        pl.lit(_ambiguity(term.label, options)),
        signature=term.signature,
        place=formula.place,
        reads=(term,),
    )


def fix_check(scope: TermScope, column: Column, rule: Rule) -> Check:
    """Make the check that fails where a fix could not be made."""
    term = scope.term(scope.naming.name_of(column), NOWHERE)
    failure = pl.col(beside(column, FAILURE))
    return Check(
        check_id(rule, "fix"),
        Dimension.STRUCTURE,
        Severity.WARN if rule.severity is Severity.WARN else Severity.BLOCK,
        (term,),
        outcome=failure.is_null(),
        reason=f"{term.label} stays as it is: " + failure,
        signature=("fix", column.key),
        place=rule.fixes[0].setting.place,
        reads=(term,),
    )


def shape_check() -> Check:
    return Check(
        SHAPE_CHECK,
        Dimension.STRUCTURE,
        Severity.BLOCK,
        terms=(),
        outcome=pl.col(SURPLUS).is_null(),
        reason=shape_reason(),
        signature=SHAPE_CHECK,
    )


def formula_check(terms: Sequence[Term]) -> Check:
    are_sent = all(isinstance(term.identity, str) for term in terms)  # a derived text may be any
    culprit = first_formula([term.original for term in terms], pl.col(TIDY) & are_sent)
    label = culprit.replace_strict(dict(enumerate(term.label for term in terms)), default="")
    return Check(
        FORMULA_CHECK,
        Dimension.STRUCTURE,
        Severity.BLOCK,
        terms=(),
        outcome=culprit.is_null(),
        reason=label + " would call a function or a program in a spreadsheet",
        signature=FORMULA_CHECK,
        reads=tuple(terms),
        culprit=culprit,
    )


def _item_by_item(
    test: ValueTest, when: Readings, own: Sequence[Term], others: Sequence[Term], scope: TermScope
) -> tuple[ValueTest, Readings]:
    """Let a condition on the tested items pick some. Any other holds if one item meets it."""
    steps, for_record = scope.steps, when.map(scope.steps.for_any)
    is_repeated = all(any(steps.is_repeated(t.value) for t in each) for each in (own, others))
    paired = are_of_one_list([*own, *others], scope.naming.columns, steps) if is_repeated else None
    if paired is None:
        return test, for_record
    if (for_items := test.for_items) is not None:
        outcomes = test.outcomes.map(lambda whole: pl.when(paired).then(for_items).otherwise(whole))
        test = replace(test, outcomes=outcomes)
    pairs = zip(when.each, for_record.each, strict=True)
    picked = (pl.when(paired).then(item).otherwise(record) for item, record in pairs)
    return test, replace(when, each=tuple(picked))


def _over_readings(
    test: ValueTest, when: Readings | None, steps: Steps, rule: Rule, label: str
) -> tuple[pl.Expr, pl.Expr]:
    """Give the outcome and the reason. A check fails if it fails under any reading."""
    outcomes, options = list(test.outcomes.each), test.outcomes.options
    if when is not None:
        outcomes = [pl.when(holds).then(outcome) for holds in when.each for outcome in outcomes]
        options |= when.options
    outcomes = list(map(steps.for_all, outcomes))
    words = rule.message or test.reason
    reason = pl.lit(words) if isinstance(words, str) else words
    if len(outcomes) == 1:
        return outcomes[0], reason
    outcomes = [steps.add(outcome) for outcome in outcomes]
    unanimous = pl.all_horizontal(outcome.eq_missing(False) for outcome in outcomes)
    ambiguous = pl.lit(_ambiguity(label, options))
    return pl.min_horizontal(outcomes), pl.when(unanimous).then(reason).otherwise(ambiguous)


def _ambiguity(label: str, options: frozenset[str]) -> str:
    keys = " and ".join(f"'{option}:'" for option in sorted(options))
    return (
        f"{label} is ambiguous: the outcome depends on the reading; {keys} in the rules says which"
    )


def _restricted(grouping: Grouping | None, when: Readings | None, steps: Steps) -> Grouping | None:
    """Give the grouping with its keys as columns, which are null outside the rule's condition."""
    if grouping is None:
        return None
    keys = dict(grouping.keys)
    if when is not None:
        holds = pl.any_horizontal(when.each)
        keys = {name: pl.when(holds).then(key) for name, key in keys.items()}
    return replace(grouping, keys={name: steps.add(key) for name, key in keys.items()})
