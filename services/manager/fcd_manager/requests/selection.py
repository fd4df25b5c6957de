"""A request's terms, and the key, are found among all that an answer has or that rules derive."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import count

from fcd.errors import NOWHERE
from fcd.expressions.sql import names_in
from fcd.expressions.terms import Term
from fcd.lexicon import term_in
from fcd.rules.model import Role
from fcd.scoring.program import Program, Side
from fcd.scoring.sensitive import slips_of
from fcd.tables.table import Column
from fcd.values.text import name_key

_Alias = tuple[str, str]
"""A term can be asked for by the requester's or the provider's name: whose it is, and the name."""


@dataclass(frozen=True, eq=False)
class Derivation:
    """A derivation is a term that one party's rules derive under this name."""

    side: Side
    name: str
    term: Term


@dataclass(frozen=True, eq=False)
class AvailableTerm:
    """An available term is one that the answer could give, as a column or as a derived term."""

    column: Column
    derivation: Derivation | None = None

    @property
    def identity(self) -> Hashable:
        return self.derivation.term.identity if self.derivation else self.column.key

    @property
    def with_sources(self) -> set[Hashable]:
        return {self.identity, *(self.derivation.term.sources if self.derivation else ())}


class TermSelection:
    """A selection chooses an answer's terms. The last side of its `program` is the request."""

    def __init__(self, program: Program) -> None:
        self.program = program
        *self.sides, request = program.sides
        self.naming = naming = request.scope.naming
        names = {
            node.text(): {
                ("requester", naming.key(node.text())),
                ("provider", name_key(naming.label(node.text()))),
            }
            for node in request.party.rules.terms or ()
        }
        self._wanted = {alias for aliases in names.values() for alias in aliases}
        offers = list(self._offers())
        self.asked = [offer for offer in offers if self.includes(offer.column)]
        self._identities = {offer.identity for offer in self.asked}
        given = {alias for offer in self.asked for alias in self._aliases(offer.column)}
        self.lacking = [name for name, aliases in names.items() if aliases.isdisjoint(given)]

        # A requester's key counts for nothing here, or it would be a way to ask for more.
        keyed = (side for side in self.sides if side.party.rules.key)
        self.keyed = next((side for side in keyed if side.party.role is not Role.REQUESTER), None)
        key = self._key()
        self.delivered = [offer for offer in offers if offer in self.asked or offer.identity in key]
        self.computed = [offer for offer in self.delivered if self._must_be_computed(offer)]
        """These derived terms become columns, since the rules could not derive them later."""
        self.cleaned_early = set(self._cleaned_early())
        """The columns with these keys are cleaned before the cut, which takes what that needs."""

    def includes(self, column: Column) -> bool:
        return not self._wanted.isdisjoint(self._aliases(column))

    def readable_by(self, side: Side) -> set[Hashable]:
        """Give the identities of the terms that this party's checks may read."""
        scope, rules = side.scope, side.party.rules
        readable = set(self._identities)
        for name in [*(name for name, _ in scope.unknown.values()), *rules.dataset.columns]:
            term = scope.term(name, NOWHERE)
            as_column = Column(term.label, 0, concept=scope.naming.concept_of(name))
            if term.is_absent and self.includes(as_column):
                readable.add(term.identity)
        if side.party.role is not Role.REQUESTER:
            return readable
        # A requester may check all that it gets, and what it derives from that, step by step.
        readable.update(offer.identity for offer in self.delivered)
        waiting = list(rules.derive)
        while ready := [name for name in waiting if sources_of(side, name) <= readable]:
            readable.update(scope.term(name, NOWHERE).identity for name in ready)
            waiting = [name for name in waiting if name not in ready]
        return readable

    def _cleaned_early(self) -> Iterator[str]:
        program, cleaner = self.program, self.program.cleaner
        derives = any(party.rules.derive for party in program.plan.cleaning_parties)
        # What was sent must not show where a sensitive value that is left out may have slipped.
        secret = program.sensitive - self._identities
        suspects = slips_of(program).to_withhold(secret) if secret and cleaner else {}
        for column in cleaner.rules if cleaner else ():
            read = set(program.columns_for([column.key]) or ())
            read &= {each.key for each in program.shape.columns}
            if read - self._identities or (derives and len(read) > 1) or column.key in suspects:
                yield column.key

    def _aliases(self, column: Column) -> set[_Alias]:
        """Give a column's names. A path also goes by its parents: `bank` gives `bank/iban`."""
        name = self.naming.name_of(column)
        return {
            *(("requester", self.naming.key(each)) for each in (name, *_parents(name))),
            *(("provider", name_key(each)) for each in _parents(column.name)),
        }

    def _offers(self) -> Iterator[AvailableTerm]:
        plan, columns = self.program.plan, self.program.shape.columns
        yield from map(AvailableTerm, columns)
        taken = {name_key(column.name) for column in columns}
        positions = count(max((column.position + 1 for column in columns), default=0))
        for side in self.sides:
            for written in () if side.party.role is Role.REQUESTER else side.party.rules.derive:
                term = side.scope.term(written, NOWHERE)
                concept = side.scope.naming.concept_of(written)
                name = term_in(plan.sender, concept, term_in(plan.receiver, concept, written))
                if name_key(name) not in taken:
                    taken.add(name_key(name))
                    repeated = self.program.steps.is_repeated(term.original)
                    has_exact = term.exact is not None
                    column = Column(name, next(positions), repeated, has_exact, concept=concept)
                    yield AvailableTerm(column, Derivation(side, written, term))

    def _key(self) -> set[Hashable]:
        """Leave out a derived key for which the answer has nothing."""
        if self.keyed is None:
            return set()
        sent = {column.key for column in self.program.shape.columns}
        terms = map(self.keyed.scope.named, self.keyed.party.rules.key)
        return {term.identity for term in terms if sent & {term.identity, *term.sources}}

    def _must_be_computed(self, offer: AvailableTerm) -> bool:
        """Tell whether a derived term must become a column for other parties to count it."""
        if (derivation := offer.derivation) is None:
            return False
        side = derivation.side
        is_derivable = sources_of(side, derivation.name) <= self.readable_by(side)
        return side.party.role is Role.PROVIDER or not is_derivable


def sources_of(side: Side, derived: str) -> set[Hashable]:
    """Give the identities of the terms that a formula itself names."""
    names = names_in(side.party.rules.derive[derived])
    return {side.scope.term(name, NOWHERE).identity for name in names}


def _parents(path: str) -> list[str]:
    steps = path.split("/")
    return ["/".join(steps[:length]) for length in range(1, len(steps))]
