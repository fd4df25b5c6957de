"""The values of sensitive terms are masked, also where they have slipped into another column."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import polars as pl

from fcd.checks.kind import Dimension
from fcd.expressions.terms import Term
from fcd.scoring.check import Check
from fcd.scoring.program import Program
from fcd.tables.table import LACKING, SURPLUS, Column, Shape
from fcd.values.identifiers import FORMATS
from fcd.values.patterns import compile_pattern
from fcd.values.text import as_json_array

MASK = "***"

_NARROW_CHECKS = (".format", ".pattern", ".values", ".source")
"""Another column's value seldom passes one of these checks."""
NUMBER_FORMATS = frozenset({"iban", "lei", "gtin", "eu_vat", "duns"})
_FOUR_DIGITS = r"(?:[0-9][^0-9]*){4}"  # these are left of a number, however it is mistyped
_MOST_CELLS_COMPARED = 8  # a row that ends with so many empty ones may have lost any number


@dataclass
class _ColumnRules:
    """A column's rules are the formats and patterns that its values are expected to have."""

    formats: set[str] = field(default_factory=set)
    patterns: set[str] = field(default_factory=set)
    proofs: list[pl.Expr] = field(default_factory=list)
    """Where one of these is true, the column holds a value of its own."""


class Suspicion(NamedTuple):
    """A suspicion tells in which rows a column may hold a sensitive column's value."""

    is_likely: pl.Expr
    is_possible: pl.Expr
    """This counts only if something is wrong with the value, or ordinary ones would be masked."""

    def given(self, is_wrong: pl.Expr) -> pl.Expr:
        if is_wrong.meta.eq(pl.lit(False)):  # this spares a look at every key of a large table
            return self.is_likely
        return self.is_likely | (self.is_possible & is_wrong.fill_null(False))


def misplaced(
    shape: Shape,
    sensitive: Collection[Hashable],
    rules: Mapping[Hashable, _ColumnRules],
    telling: Collection[str] = FORMATS,
) -> dict[Hashable, Suspicion]:
    """By a column's key, tell in which rows it may hold the value of a sensitive column.

    A value that has one of the `telling` formats gives itself away.
    """
    if not sensitive:
        return {}
    sent = [column for column in shape.columns if not column.is_added]
    last = [_is_empty(column) for column in sent[-_MOST_CELLS_COMPARED:]]
    found: dict[Hashable, list[Suspicion]] = defaultdict(list)
    for place, other in ((n, each) for n, each in enumerate(sent) if each.key in sensitive):
        for own_place, column in enumerate(sent):
            moves = place - own_place
            if moves > 0 and shape.has_short_rows:
                is_short = pl.col(LACKING) >= other.position - column.position
                found[column.key].append(Suspicion(is_short, pl.lit(False)))
            if moves and moves >= -1 and not column.repeated:
                found[column.key] += _signs(column, other, moves, last, rules, telling)
    for column in shape.columns if shape.has_surplus else ():
        found[column.key].append(Suspicion(pl.col(SURPLUS).is_not_null(), pl.lit(False)))
    return {
        key: Suspicion(*(pl.any_horizontal(s).fill_null(False) for s in zip(*own, strict=True)))
        for key, own in found.items()
    }


def _signs(
    column: Column,
    secret: Column,
    moves: int,
    last_are_empty: Sequence[pl.Expr],
    rules: Mapping[Hashable, _ColumnRules],
    telling: Collection[str],
) -> Iterator[Suspicion]:
    """Yield the signs of a slip into the column `moves` places left of the sensitive one."""
    expected, own = rules.get(secret.key, _ColumnRules()), rules.get(column.key, _ColumnRules())
    value = pl.col(column.key).str.strip_chars()
    formats = sorted(name for name in expected.formats - own.formats if name in telling)
    matches = pl.any_horizontal(False, *map(value.str.contains, sorted(expected.patterns)))
    is_in_place = pl.any_horizontal(False, *expected.proofs).fill_null(False)
    has_digits = value.str.contains(_FOUR_DIGITS)

    def where(is_there: pl.Expr, may_be_it: pl.Expr) -> Suspicion:
        tests = (FORMATS[name].is_right(pl.when(is_there).then(value)) for name in formats)
        return Suspicion(pl.any_horizontal(False, *tests), is_there & may_be_it)

    if moves > 0:  # each cell that is lost before it leaves an empty one at the row's end
        is_number = bool(expected.formats) and expected.formats <= NUMBER_FORMATS
        is_alike = has_digits if is_number else value.is_not_null()
        ends_early = pl.all_horizontal(last_are_empty[-moves:])
        yield where(ends_early, matches | (is_alike & ~is_in_place))
    if abs(moves) == 1:  # it was typed into the wrong cell, or pushed on by a further one
        is_missed = ~is_in_place if expected.proofs else _is_empty(secret)
        yield where(is_missed, matches | has_digits)


def _is_empty(column: Column) -> pl.Expr:
    cell = pl.col(column.key)
    size = cell.list.len() if column.repeated else cell.str.strip_chars().str.len_bytes()
    return size.fill_null(0) == 0


def shown(program: Program, terms: Sequence[Term], *, is_failing: bool = False) -> pl.Expr:
    """Give the terms' values as they came, with a mask for each that is or may be sensitive."""
    texts = []
    for term in terms:
        repeated = program.steps.is_repeated(term.original)
        text = as_json_array(term.original) if repeated else term.original
        if (condition := is_secret(program, term, is_failing=is_failing)) is not None:
            text = pl.when(term.present & condition).then(pl.lit(MASK)).otherwise(text)
        texts.append(text)
    if len(texts) == 1:
        return texts[0]
    return pl.concat_str([text.fill_null("") for text in texts], separator=" + ")


def is_secret(program: Program, term: Term, *, is_failing: bool = False) -> pl.Expr | None:
    """Tell in which records the term's value must be masked. None stands for none of them."""
    if program.is_sensitive(term):
        return pl.lit(True)
    if not program.sensitive:
        return None
    slips = slips_of(program)
    own = [
        suspicion.given(pl.lit(True) if is_failing else slips.is_wrong(key))
        for key in dict.fromkeys([term.identity, *sorted(term.sources, key=str)])
        if (suspicion := slips.suspicions.get(key))
    ]
    return pl.any_horizontal(own) if own else None


class SlipFinder:
    """The finder tells where sensitive values may stand, in expressions that need the steps."""

    def __init__(self, program: Program) -> None:
        self._shape, self._checks = program.shape, _checks_by_column(program)
        self._rules = _rules_by_column(program, self._checks)
        self._key = {each for term in program.key for each in (term.identity, *term.sources)}
        self._places: dict[Hashable, int] = {c.key: n for n, c in enumerate(self._shape.columns)}
        self._checked = [key for key in self._places if _narrow(self._checks.get(key, ()))]
        self.suspicions = misplaced(self._shape, program.sensitive, self._rules)

    def to_mask(self) -> dict[Hashable, pl.Expr]:
        """Tell for each column's key in which rows its value must not be shown."""
        return self._resolved(self.suspicions)

    def to_withhold(self, sensitive: Collection[Hashable]) -> dict[Hashable, pl.Expr]:
        """Do as `to_mask` for delivery, where an address is no secret merely for being one."""
        return self._resolved(misplaced(self._shape, sensitive, self._rules, NUMBER_FORMATS))

    def fails(self, key: Hashable) -> pl.Expr:
        outcomes = [check.outcome.eq_missing(False) for check in self._checks.get(key, ())]
        return pl.any_horizontal(outcomes) if outcomes else pl.lit(False)

    def is_wrong(self, key: Hashable) -> pl.Expr:
        """Tell where a value fails; or if it has no narrow check, where the nearest ones do."""
        if key in self._key or key in self._checked:
            return self.fails(key)
        nearest = bisect(self._checked, self._places[key], key=self._places.__getitem__)
        neighbours = self._checked[max(nearest - 1, 0) : nearest + 1]
        return pl.any_horizontal(map(self.fails, [key, *neighbours]))

    def _resolved(self, suspicions: dict[Hashable, Suspicion]) -> dict[Hashable, pl.Expr]:
        return {key: each.given(self.is_wrong(key)) for key, each in suspicions.items()}


_FINDERS: WeakKeyDictionary[Program, SlipFinder] = WeakKeyDictionary()


def slips_of(program: Program) -> SlipFinder:
    return _FINDERS.get(program) or _FINDERS.setdefault(program, SlipFinder(program))


def _checks_by_column(program: Program) -> dict[Hashable, list[Check]]:
    """Find the checks of one value that need nothing but its row."""
    found = defaultdict(list)
    for check in program.checks:
        is_of_one_value = check.dimension is Dimension.ACCURACY and len(check.terms) == 1
        if is_of_one_value and program.steps.inputs_of([check.outcome]) <= {*program.shape.schema}:
            found[check.terms[0].identity].append(check)
    return dict(found)


def _narrow(checks: Sequence[Check]) -> list[Check]:
    return [check for check in checks if check.id.endswith(_NARROW_CHECKS)]


def _rules_by_column(
    program: Program, checks: dict[Hashable, list[Check]]
) -> dict[Hashable, _ColumnRules]:
    rules: dict[Hashable, _ColumnRules] = defaultdict(_ColumnRules)
    for side in program.sides:
        for rule in side.party.rules.rules:
            expected = rules[side.scope.named(rule.terms[0]).identity]
            if setting := rule.settings.get("format"):
                expected.formats.add(setting.choice(FORMATS, "format"))
            if setting := rule.settings.get("pattern"):
                expected.patterns.add(compile_pattern(setting.text(), ignore_case=rule.ignore_case))
    later = _ColumnRules()
    for column in reversed(program.shape.columns):
        # A cell proves nothing if a later column's value would pass in its place.
        expected = rules[column.key]
        if not (expected.formats & later.formats or expected.patterns & later.patterns):
            expected.proofs = [check.outcome for check in _narrow(checks.get(column.key, ()))]
        later = _ColumnRules(later.formats | expected.formats, later.patterns | expected.patterns)
    return dict(rules)
