"""What a plan does with a list of columns, told without any record: lineage is made of this."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, Self

from pydantic import TypeAdapter

from fcd.checks.kind import Dimension
from fcd.errors import NOWHERE, FcdError
from fcd.expressions.terms import Term
from fcd.lexicon import value_map
from fcd.option_values import LOCAL
from fcd.scoring.outputs import Output
from fcd.scoring.program import Program
from fcd.scoring.tally import counters
from fcd.tables.table import PASSED, Column
from fcd_runtime.bus.envelope import Endpoint


@dataclass(frozen=True)
class MappedColumn:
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
class MappedCheck:
    id: str
    dimension: str
    severity: str
    field: int | None = None
    """Its place among the form's fields, if it tests exactly one."""


@dataclass(frozen=True)
class MappedRules:
    party: str
    role: str
    name: str | None
    fingerprint: str


@dataclass(frozen=True)
class ColumnMapping:
    """The bare form is that of a message which has no result."""

    fields: tuple[MappedColumn, ...] = ()
    checks: tuple[MappedCheck, ...] = ()
    rules: tuple[MappedRules, ...] = ()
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
            field = MappedColumn(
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
            MappedCheck(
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


def _rules(program: Program) -> Iterator[MappedRules]:
    for party in program.plan.parties:
        yield MappedRules(party.name, party.role.value, party.rules.name, party.rules.fingerprint)


FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class ExchangeSetup:
    """All that is the same for the messages of one feed, one plan and one list of columns."""

    format_version: int = field(kw_only=True)
    namespace: str
    """Of its jobs and data sets, in OpenLineage."""
    feed: str
    organization: str
    """Whose feed it is, and whose rule set."""
    sender: Endpoint
    receiver: Endpoint
    withhold: bool = False
    is_release: bool = False
    """Its messages hold records that a steward has released."""
    rule_set: str | None = None
    rule_version: int | None = None
    engine: str = LOCAL
    services: tuple[str, ...] = ()
    form: ColumnMapping = field(default_factory=ColumnMapping)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.to_json().encode()).hexdigest()[:32]

    def to_json(self) -> str:
        return _PASSAGE.dump_json(self, exclude_defaults=True).decode()

    @classmethod
    def from_json(cls, text: str) -> "ExchangeSetup":
        passage = _PASSAGE.validate_json(text)
        if passage.format_version > FORMAT_VERSION:
            raise FcdError("an exchange was recorded by a newer FCD; upgrade fcd-firewall")
        return passage


class EndedExchange(NamedTuple):
    id: str
    passage: ExchangeSetup
    accepted_at: datetime
    finished_at: datetime
    is_failed: bool
    sha256: str | None
    """Of the input, as it was sent."""
    counts: tuple[int, ...]
    """In the order of the form's `counters`, so the records first, then those that passed."""
    completeness: float | None = None
    accuracy: float | None = None
    with_accuracy: int = 0
    """How many records have an accuracy."""
    broken: tuple[str, ...] = ()
    """The ids of the `dataset` limits that it broke."""
    locations: tuple[str, ...] = ()
    """The files and tables that its provenance says it was read from."""
    origins: tuple[str, ...] = ()
    """The earlier messages that its provenance says it was made of."""


_PASSAGE = TypeAdapter(ExchangeSetup)
