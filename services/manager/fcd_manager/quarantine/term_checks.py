"""A program's checks of one term are traced here to the rules that the kernel repairs by."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

from fcd.cleaning.cleaner import Cleaner
from fcd.cleaning.repair import Repair
from fcd.cleaning.suggestions import by_majority
from fcd.cleaning.term_rules import TermRules
from fcd.rules.model import Rule
from fcd.scoring.check import Check
from fcd.scoring.program import Program, Side
from fcd.tables.table import Column
from fcd_manager.results.identity import terms_behind

VOTED = ("required", "determined_by")
"""Where one of these fails, the other records may know the value."""


@dataclass(frozen=True, eq=False)
class TermCheck:
    """A term check is one that a party's rule makes of a column with single values."""

    check: Check
    side: Side
    rule: Rule
    kind: str
    column: Column
    cleaner: Cleaner
    determinants: tuple[str, ...]
    """If this check is `VOTED`, these terms of the provider's determine the column's value."""

    @cached_property
    def rules(self) -> TermRules:
        """Give the column's rules that hold wherever this check applies."""
        variants = self.cleaner.rules[self.column]
        own = (each for each in variants if any(rule is self.rule for rule in each.entries))
        return next(own, variants[0])

    @cached_property
    def majority(self) -> list[Repair]:
        return list(by_majority(self.cleaner.rules[self.column][0]))


_FOUND = WeakKeyDictionary[Program, dict[str, TermCheck]]()
"""They are kept as long as their program lives, since a long list is slow to index."""


def term_checks(program: Program) -> dict[str, TermCheck]:
    """Give a program's term checks by id."""
    if program not in _FOUND:
        found = [each for side in reversed(program.sides) for each in _of_side(program, side)]
        _FOUND[program] = {each.check.id: each for each in found}
    return _FOUND[program]


def _column_of(check: Check, program: Program) -> Column | None:
    """Find the column that a check tests, unless it tests several, a list or a derived term."""
    single = (each for each in program.shape.columns if not each.repeated)
    own = (each for each in single if [each.key] == [term.identity for term in check.terms])
    return next(own, None)


def _of_side(program: Program, side: Side) -> Iterator[TermCheck]:
    if side.party is program.plan.cleaning_parties[0]:
        cleaner = program.possible_cleaner
    else:
        rules = [(side.party.rules, side.scope.naming)]
        cleaner = Cleaner(rules, program.shape, program.plan.built_in)
    kinds = [(rule, kind) for rule in side.party.rules.rules for kind in rule.settings]
    written = list(zip(side.written, kinds, strict=True))
    dependent = [check for check, (_, kind) in written if kind == "determined_by"]
    for check, (rule, kind) in written:
        if (column := _column_of(check, program)) is None or column not in cleaner.rules:
            continue
        own = [each for each in dependent if kind in VOTED and each.identity == check.identity]
        read = (term for each in own for term in terms_behind(each, each.reads, program))
        others = tuple(term for term in dict.fromkeys(read) if term != column.name)
        yield TermCheck(check, side, rule, kind, column, cleaner, others)
