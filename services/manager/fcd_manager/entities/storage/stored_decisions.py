"""Stewards' decisions are read here as matching needs them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sqlmodel import Session, col, select

from fcd_manager.entities.tables import DecisionKind, EntityDecision
from fcd_runtime.storage.bulk import among

_IN_FORCE = col(EntityDecision.undone_by).is_(None)


class DecidedPair(NamedTuple):
    decision: int
    record: int
    other: int


@dataclass(frozen=True)
class DecidedPairs:
    """These pairs are in force, also where a record has left its receiver's table."""

    same: list[DecidedPair]
    different: list[DecidedPair]

    @classmethod
    def of(cls, session: Session, name: str) -> "DecidedPairs":
        row = EntityDecision
        own = select(row.kind, row.number, row.record, row.others).filter_by(entity_set=name)
        found: dict[str, list[DecidedPair]] = defaultdict(list)
        for kind, number, record, others in session.exec(own.where(_IN_FORCE)):
            found[kind] += [DecidedPair(number, record, other) for other in others]
        return cls(sorted(found[DecisionKind.SAME]), sorted(found[DecisionKind.DIFFERENT]))

    @cached_property
    def alone(self) -> list[int]:
        """These records need forms of their own, to be told from others with the same values."""
        joined = (each for pair in self.same for each in (pair.record, pair.other))
        return sorted({*joined, *(pair.record for pair in self.different)})

    def partners(self, numbers: Collection[int]) -> set[int]:
        return _partners([*self.same, *self.different], numbers)

    def decided_same_as(self, number: int) -> set[int]:
        """Give the record, and all that decisions make the same as it, directly or not."""
        found = {number}
        while further := _partners(self.same, found) - found:
            found |= further
        return found


def _partners(pairs: Iterable[DecidedPair], numbers: Collection[int]) -> set[int]:
    touching = (pair for pair in pairs if pair.record in numbers or pair.other in numbers)
    return {each for pair in touching for each in (pair.record, pair.other)}


def records_decided_after(
    session: Session, name: str, turn: int, *, with_choices: bool = True
) -> set[int]:
    """Name the records of the decisions that were made or undone after that turn."""
    own = select(EntityDecision.record, EntityDecision.others).filter_by(entity_set=name)
    own = own if with_choices else own.filter_by(term=None)
    later = session.exec(own.where(EntityDecision.turn > turn))
    return {each for record, others in later for each in (record, *others)}


def in_force_on(session: Session, name: str, numbers: Collection[int]) -> list[EntityDecision]:
    """Read the decisions whose first record is one of these, the oldest first."""
    own = select(EntityDecision).filter_by(entity_set=name).where(_IN_FORCE)
    found = session.exec(own.where(among(session, EntityDecision.record, numbers)))
    return sorted(found, key=lambda decision: decision.number)


def choices_in_force(session: Session, name: str) -> list[EntityDecision]:
    own = select(EntityDecision).filter_by(entity_set=name, kind=DecisionKind.VALUE.value)
    return list(session.exec(own.where(_IN_FORCE)))
