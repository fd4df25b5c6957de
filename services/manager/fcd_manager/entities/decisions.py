"""A steward says that records are the same or not, or chooses a golden value, and can undo it.

A decision names records by their numbers, so it outlasts their values, their keys and the settings.
"""

import json
from collections.abc import Callable

import polars as pl
from sqlmodel import Session

from fcd.errors import ConflictError, FcdError, NotFoundError, some_of
from fcd.scoring.sensitive import MASK
from fcd_manager.entities.showing.entities import catch_up_for, caught_up
from fcd_manager.entities.showing.masking import SetMasking
from fcd_manager.entities.showing.reviewing import refuse_unseen
from fcd_manager.entities.showing.views import EntityDecisionView
from fcd_manager.entities.storage import stored_sets
from fcd_manager.entities.storage.stored_decisions import DecidedPair, DecidedPairs
from fcd_manager.entities.storage.stored_sets import StoredSet, find_set
from fcd_manager.entities.tables import DecisionKind, EntityDecision, SetState
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_runtime.callers import Caller, Right

_LARGEST_NUMBER = 2**63 - 1


def say_same(
    logs: FeedLogs, caller: Caller, name: str, record: int, other: int, *, seal: str | None = None
) -> EntityDecisionView:
    """Make one entity of the two records' entities."""

    def decide(stored: StoredSet) -> EntityDecision:
        _held(stored, seal, record, other)
        decided = DecidedPairs.of(stored.session, name)
        ones, others = decided.decided_same_as(record), decided.decided_same_as(other)
        if other in ones:
            both = _named(logs, stored, record, other)
            raise ConflictError(f"a decision says already that {both} are the same")
        if against := _between(decided.different, ones, others):
            raise _contradiction(logs, stored, against, "are not the same")
        return EntityDecision(kind=DecisionKind.SAME.value, record=record, others=[other])

    return _carry_out(logs, caller, name, decide)


def say_different(
    logs: FeedLogs,
    caller: Caller,
    name: str,
    record: int,
    other: int | None = None,
    *,
    seal: str | None = None,
) -> EntityDecisionView:
    """Keep two records apart. Without another, take the record out of its entity."""

    def decide(stored: StoredSet) -> EntityDecision:
        if other is None:
            own = _held(stored, seal, record)["entity"].to_list()
            mates = stored.held("entity", own)["number"]
            if not (others := set(mates) - {record}):
                raise ConflictError(f"{_named(logs, stored, record)} is alone in its entity")
        else:
            others = set(_held(stored, seal, record, other)["number"]) - {record}
        decided = DecidedPairs.of(stored.session, name)
        if others & (joined := decided.decided_same_as(record)):
            raise _contradiction(
                logs, stored, _between(decided.same, joined, joined), "are the same"
            )
        if other is not None and _between(decided.different, {record}, others):
            both = _named(logs, stored, record, other)
            raise ConflictError(f"a decision says already that {both} are two")
        kind = DecisionKind.DIFFERENT.value
        return EntityDecision(kind=kind, record=record, others=sorted(others))

    return _carry_out(logs, caller, name, decide)


def choose_value(
    logs: FeedLogs, caller: Caller, name: str, record: int, term: str, *, seal: str | None = None
) -> EntityDecisionView:
    """Make the value that a record has now the golden one of its entity, also if it is blank."""

    def decide(stored: StoredSet) -> EntityDecision:
        at, row = stored.terms.position_of(term), _held(stored, seal, record).row(0, named=True)
        if f"c{at}" in (row["slipped"] or "").split():
            raise ConflictError(f"a sensitive value may have slipped into this record's '{term}'")
        value = json.loads(row["content"]).get(f"c{at}")
        chosen = {each: row[each] for each in ("entity", "block", "position")} | {"value": value}
        return EntityDecision(kind=DecisionKind.VALUE.value, record=record, term=at, **chosen)

    return _carry_out(logs, caller, name, decide)


def undo(logs: FeedLogs, caller: Caller, name: str, number: int) -> EntityDecisionView:
    def decide(stored: StoredSet) -> EntityDecision:
        is_possible = 0 < number <= stored.state.turn
        if not is_possible or not (found := stored.session.get(EntityDecision, (name, number))):
            raise NotFoundError(f"the set '{name}' has no decision {number}")
        if found.undone_by:
            raise ConflictError(f"the decision {number} is undone already")
        found.undone_by = caller.title
        return found

    return _carry_out(logs, caller, name, decide)


def _carry_out(
    logs: FeedLogs, caller: Caller, name: str, decide: Callable[[StoredSet], EntityDecision]
) -> EntityDecisionView:
    """Store a decision in the set's next turn, and apply it unless a long match comes first."""
    caller.require(Right.STEWARD)
    catch_up_for(logs, caller, name)
    with logs.database.used_by(caller).write() as session:
        decision = decide(stored := _in_next_turn(session, caller, name))
        decision.turn = stored.state.turn
        if decision.undone_by is None:
            decision.entity_set, decision.number = name, decision.turn
            decision.author, decision.reason = caller.title, caller.reason
        session.add(decision)
    with caught_up(logs, caller, name) as masking:
        return masking.decision(decision)


def _in_next_turn(session: Session, caller: Caller, name: str) -> StoredSet:
    """Lock the set, so that two stewards cannot contradict each other unseen."""
    stored = find_set(session, caller, name)
    stored_sets.note(session, name, turn=SetState.turn + 1)
    session.refresh(stored.state)
    return stored


def _held(stored: StoredSet, seal: str | None, *numbers: int) -> pl.DataFrame:
    """Read the records of a decision. With a seal, they must be as the steward saw them."""
    if len(set(numbers)) < len(numbers):
        raise FcdError("name two different records")
    possible = [each for each in numbers if 0 < each <= _LARGEST_NUMBER]
    if seal is not None:
        refuse_unseen(stored, possible, seal)
    rows = stored.held("number", possible)
    for number in set(numbers) - set(rows["number"]):
        raise NotFoundError(f"the set '{stored.name}' holds no record {number}")
    return rows


def _between(pairs: list[DecidedPair], ones: set[int], others: set[int]) -> list[DecidedPair]:
    return [
        pair
        for pair in pairs
        if (pair.record in ones and pair.other in others)
        or (pair.record in others and pair.other in ones)
    ]


def _contradiction(
    logs: FeedLogs, stored: StoredSet, pairs: list[DecidedPair], said: str
) -> ConflictError:
    told = [
        f"decision {number} says that {_named(logs, stored, one, other)} {said}"
        for number, one, other in pairs
    ]
    return ConflictError(f"this contradicts what is decided: {some_of(told, 3)}; undo that first")


def _named(logs: FeedLogs, stored: StoredSet, *numbers: int) -> str:
    """Name records by feed and key. Where the key is masked, the number tells them apart."""
    masking = SetMasking(logs.store, stored, reveals=False)
    names = {
        key.number: f"{key.feed}/{key.key}" + f" (record {key.number})" * (key.key == MASK)
        for key in map(masking.key, stored.held("number", numbers).to_dicts())
    }
    return " and ".join(names.get(each, f"the record {each} that has left") for each in numbers)
