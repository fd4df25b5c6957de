"""An outline is all that a report says whatever the records are. A tally adds the rest."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from fcd import __version__
from fcd.checks.kind import Dimension
from fcd.scoring.check import Check
from fcd.scoring.program import Program, Side


@dataclass(frozen=True)
class CheckOutline:
    id: str
    dimension: str
    severity: str
    terms: tuple[str, ...]
    if_idle: str
    """This warns of a check that met no value. It is empty where an optional column is absent."""


@dataclass(frozen=True)
class TermOutline:
    label: str
    filled: int | None = None
    """The tally counts the term's filled values under this number."""
    checked: int | None = None


@dataclass(frozen=True)
class RulesOutline:
    party: str
    role: str
    name: str | None
    fingerprint: str
    completeness_weight: float
    completeness_threshold: float
    accuracy_threshold: float
    counter: str
    """The tally counts the records that pass these rules under this name."""


@dataclass(frozen=True)
class NotRunOutline:
    party: str
    id: str
    reason: str
    warning: str


@dataclass(frozen=True)
class ReportOutline:
    checks: tuple[CheckOutline, ...]
    terms: tuple[TermOutline, ...]
    rules: tuple[RulesOutline, ...]
    warnings: tuple[str, ...]
    misnamed: tuple[str, ...]
    rules_fingerprint: str
    fcd_version: str
    not_run: tuple[NotRunOutline, ...] = ()
    cleans: bool = False

    @classmethod
    def of(cls, program: Program) -> "ReportOutline":
        optional = {
            side.scope.term(*unknown).identity
            for side in program.sides
            for unknown in side.scope.unknown.values()
            if side.scope.may_lack(unknown[0])
        }
        return cls(
            tuple(_check(check, optional) for check in program.checks),
            _terms(program),
            tuple(map(_rules, program.sides)),
            tuple(program.warnings),
            tuple(program.misnamed),
            program.plan.rules_fingerprint,
            __version__,
            tuple(
                NotRunOutline(party.name, rule.id, rule.reason, rule.warning)
                for party in program.plan.parties
                for rule in party.rules.not_run
            ),
            program.plan.cleans,
        )


def _check(check: Check, optional: set[Hashable]) -> CheckOutline:
    terms = tuple(term.label for term in check.terms)
    if_idle = check.place.describe(f"the check '{check.id}' met no value")
    if any(term.identity in optional for term in check.reads):
        if_idle = ""
    return CheckOutline(check.id, check.dimension.value, check.severity.value, terms, if_idle)


def _terms(program: Program) -> tuple[TermOutline, ...]:
    terms: dict[Hashable, TermOutline] = {}
    for index, term in enumerate(program.shown.terms):
        key = frozenset([term.identity])
        terms[key] = replace(terms.get(key, TermOutline(term.label)), filled=index)
    for index, (check, *_) in enumerate(program.shown.by_term(Dimension.ACCURACY)):
        known = terms.get(check.identity, TermOutline(check.label))
        terms[check.identity] = replace(known, checked=index)
    return tuple(terms.values())


def _rules(side: Side) -> RulesOutline:
    party, rules = side.party, side.party.rules
    return RulesOutline(
        party.name,
        party.role.value,
        rules.name,
        rules.fingerprint,
        rules.completeness_weight,
        rules.completeness_threshold,
        rules.accuracy_threshold,
        side.passed,
    )
