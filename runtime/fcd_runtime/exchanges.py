"""The manager tells FCD.120 these names, hashes and counts of each message that has ended.

Lineage is made of them. They hold no value of any record.
"""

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
from fcd_runtime.callers import SET_PREFIX

FORMAT_VERSION = 1


@dataclass(frozen=True)
class MappedColumn:
    """A mapped column tells where one column of the result comes from."""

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
    """These are places among the mapping's fields."""
    filled: str | None = None
    """Like `checked` and `right`, it names the column's counter, if there is one."""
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
    """If the check tests exactly one of the mapping's fields, this is its place."""


@dataclass(frozen=True)
class MappedRules:
    party: str
    role: str
    name: str | None
    fingerprint: str


@dataclass(frozen=True)
class ColumnMapping:
    """A mapping tells what a plan does with a list of columns. Without a result, it is empty."""

    fields: tuple[MappedColumn, ...] = ()
    checks: tuple[MappedCheck, ...] = ()
    rules: tuple[MappedRules, ...] = ()
    counters: tuple[str, ...] = ("records", PASSED)
    """A tally counts these, in this order."""

    @classmethod
    def of(cls, program: Program, delivered: Sequence[Column]) -> Self:
        """Describe the program. `delivered` are the result's columns under the receiver's names."""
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
            mapped = MappedColumn(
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
            fields.append(mapped)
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


@dataclass(frozen=True, eq=False)
class ExchangeSetup:
    """A setup holds all that the messages of one feed, one plan and one list of columns share."""

    format_version: int = field(kw_only=True)
    namespace: str
    """Its jobs and data sets have this namespace in OpenLineage."""
    feed: str
    organization: str
    """This organization owns the feed and the rule set."""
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

    @property
    def is_golden(self) -> bool:
        """Tell whether an entity set sends its messages, which are made of its feeds' records."""
        return self.sender.application.startswith(SET_PREFIX)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.to_json().encode()).hexdigest()[:32]

    def to_json(self) -> str:
        return _ADAPTER.dump_json(self, exclude_defaults=True).decode()

    @classmethod
    def from_json(cls, text: str) -> "ExchangeSetup":
        setup = _ADAPTER.validate_json(text)
        if setup.format_version > FORMAT_VERSION:
            raise FcdError("an exchange was recorded by a newer FCD; upgrade fcd-firewall")
        return setup


class EndedExchange(NamedTuple):
    """An ended exchange holds what is particular to one message that is delivered or has failed."""

    id: str
    passage: ExchangeSetup
    """FCD.120's tables store the setup under this name."""
    accepted_at: datetime
    finished_at: datetime
    is_failed: bool
    sha256: str | None
    """The input had this hash as it was sent."""
    counts: tuple[int, ...]
    """The counts follow the mapping's `counters`: first the records, then those that passed."""
    completeness: float | None = None
    accuracy: float | None = None
    with_accuracy: int = 0
    """So many records have an accuracy."""
    broken: tuple[str, ...] = ()
    """The message broke the `dataset` limits with these ids."""
    locations: tuple[str, ...] = ()
    """Its provenance says that it was read from these files and tables."""
    origins: tuple[str, ...] = ()
    """Its provenance says that it was made of these earlier messages."""


_ADAPTER = TypeAdapter(ExchangeSetup)
