"""What a plan does with a list of columns, told without any record: lineage is made of this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from fcd.checks.kind import Dimension
from fcd.errors import NOWHERE
from fcd.expressions.terms import Term
from fcd.lexicon import value_map
from fcd.scoring.outputs import Output
from fcd.scoring.program import Program
from fcd.scoring.tally import counters
from fcd.tables.table import PASSED, Column


@dataclass(frozen=True)
class FormField:
    """A column of the result."""

    sent_as: str
    delivered_as: str
    concept: str | None = None
    is_repeated: bool = False
    is_sensitive: bool = False
    is_mapped: bool = False
    """The dictionary changes some of its values on the way."""
    is_added: bool = False
    """A steward's fix has added it to what was sent."""
    formula: str | None = None
    derived_from: tuple[int, ...] = ()
    """Places among the form's fields."""
    filled: str | None = None
    """Like `checked` and `right`, the name of its counter, if it has one."""
    checked: str | None = None
    right: str | None = None

    @property
    def was_sent(self) -> bool:
        return self.formula is None and not self.is_added


@dataclass(frozen=True)
class FormCheck:
    id: str
    dimension: str
    severity: str
    field: int | None = None
    """Its place among the form's fields, if it tests exactly one."""


@dataclass(frozen=True)
class FormRules:
    party: str
    role: str
    name: str | None
    fingerprint: str


@dataclass(frozen=True)
class ColumnMapping:
    """The bare form is that of a message which has no result."""

    fields: tuple[FormField, ...] = ()
    checks: tuple[FormCheck, ...] = ()
    rules: tuple[FormRules, ...] = ()
    counters: tuple[str, ...] = ("records", PASSED)
    """What a tally counts, in order."""

    @classmethod
    def of(cls, program: Program, delivered: Sequence[Column]) -> Self:
        """`delivered` are the result's columns under the receiver's names."""
        derivations = [_derivation(program, output) for output in program.outputs]
        places = {
            found[0].identity if found else output.column.key: place
            for place, (output, found) in enumerate(zip(program.outputs, derivations, strict=True))
        }
        counted = _counters_by_term(program)
        fields = []
        for output, column, found in zip(program.outputs, delivered, derivations, strict=True):
            term, formula = found or (None, None)
            identity = term.identity if term else output.column.key
            used = sorted(places[each] for each in term.sources if each in places) if term else []
            field = FormField(
                output.column.name,
                column.name,
                column.concept,
                column.repeated,
                program.is_sensitive(term) if term else identity in program.sensitive,
                bool(value_map(output.lexicon, program.plan.receiver, column.concept)),
                column.is_added,
                formula,
                tuple(place for place in used if derivations[place] is None),
                **counted.get(identity, {}),
            )
            fields.append(field)
        checks = (
            FormCheck(
                check.id,
                check.dimension.value,
                check.severity.value,
                places.get(check.terms[0].identity) if len(check.terms) == 1 else None,
            )
            for check in program.checks
        )
        return cls(tuple(fields), tuple(checks), tuple(_rules(program)), tuple(counters(program)))


def _derivation(program: Program, output: Output) -> tuple[Term, str] | None:
    for side in program.sides:
        for name, formula in side.party.rules.derive.items():
            term = side.scope.term(name, NOWHERE)
            if term.original is output.value:
                return term, formula.text()
    return None


def _counters_by_term(program: Program) -> dict[object, dict[str, str]]:
    found: dict[object, dict[str, str]] = {}
    for index, term in enumerate(program.shown.terms):
        found[term.identity] = {"filled": f"term filled {index}"}
    for index, (check, *_) in enumerate(program.shown.by_term(Dimension.ACCURACY)):
        if len(check.terms) == 1:
            own = found.setdefault(check.terms[0].identity, {})
            own.update(checked=f"term checked {index}", right=f"term right {index}")
    return found


def _rules(program: Program) -> Iterator[FormRules]:
    for party in program.plan.parties:
        yield FormRules(party.name, party.role.value, party.rules.name, party.rules.fingerprint)
