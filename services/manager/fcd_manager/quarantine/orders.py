"""What a steward wants done with one record, and the rulings that this comes to."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

import polars as pl

from fcd.access import Caller
from fcd.errors import NOWHERE, ConflictError, FcdError, ForbiddenError, Place, suggest
from fcd.rules.model import Role
from fcd.scoring.findings import MASK, TOO_INCOMPLETE
from fcd.scoring.program import Program
from fcd.scoring.rulings import RulingKind
from fcd.storage.columns import microseconds
from fcd.values.text import clean_text, name_key
from fcd_manager.history.identity import DIGEST, SURPLUS_TERM, digests
from fcd_manager.history.tables import IN_FORCE, Cause, State
from fcd_manager.history.versions import Version
from fcd_manager.tables import Feed, new_id

Row = dict[str, Any]


@dataclass(frozen=True)
class Order:
    key: str
    cause: Cause
    revision: int | None = None
    """The one that the steward has seen."""
    values: Mapping[str, str | None] = field(default_factory=dict)
    checks: Sequence[str] = ()
    """To waive. Without any, a waiver is for all that the record fails."""
    until: datetime | None = None
    reason: str | None = None
    place: Place = NOWHERE
    masks_keys: bool = False
    """In errors."""
    matched: int | None = None
    """A filter has found this revision. If the record has changed since, it is left out."""

    @property
    def is_fcds(self) -> bool:
        """FCD gives this order itself, so a record that has vanished is just left out."""
        return self.cause in (Cause.WAIVER_ENDED, Cause.DISCARD_ENDED)

    def quoted(self, key: str | None = None) -> str:
        """Its own key, or another record's."""
        return f"'{MASK if self.masks_keys else key or self.key}'"


class Draft:
    """The rulings that orders make and end, before any is stored."""

    def __init__(self, caller: Caller, feed: Feed, clock: datetime, in_force: pl.DataFrame) -> None:
        self._caller, self._feed, self._clock = caller, feed, clock
        self._in_force: dict[str, list[Row]] = defaultdict(list)
        for ruling in in_force.iter_rows(named=True):
            self._in_force[ruling["key"]].append(ruling)
        self.made: list[Row] = []
        self.ended: list[str] = []
        self.told: dict[str, tuple[Row, Row]] = {}
        """By key, what the audit log is to say of before and after."""

    def take(self, order: Order, version: Version, program: Program, *, has_copies: bool) -> None:
        self._refuse_if_unaware(order, version)
        made_before = len(self.made)
        before: Row = {}
        after: Row = {}
        if order.values:
            before["values"], after["values"] = self._fix(order, version, program)
        match order.cause:
            case Cause.WAIVED:
                waived = self._waive(order, version, program, after.get("values", ()))
                after |= {"waived": waived, "until": order.until}
            case Cause.DISCARDED:
                self._require_keeper("discard")
                self._end(order.key, partial(_is, RulingKind.DISCARD, ""))
                self._make(order, RulingKind.DISCARD, "", sent=version.facts[DIGEST])
            case Cause.UNDONE:
                before["rulings"] = self._undo(order)
            case Cause.DISCARD_ENDED:
                self._end(order.key, partial(_is, RulingKind.DISCARD, ""))
            case Cause.WAIVER_ENDED:
                due = microseconds(self._clock)
                ended = self._end(order.key, lambda ruling: 0 < (ruling["until"] or 0) <= due)
                before["waived"] = [ruling["name"] for ruling in ended]
        for ruling in self.made[made_before:]:
            ruling["whole"] = version.facts[DIGEST] if has_copies else None
        self.told[order.key] = before, after

    def _refuse_if_unaware(self, order: Order, version: Version) -> None:
        if order.revision not in (None, version.number):
            cause = f"it is at revision {version.number}, not {order.revision}"
            raise ConflictError(f"{cause}; look at it again")
        decides = order.cause in (Cause.FIXED, Cause.WAIVED, Cause.DISCARDED)
        if decides and order.revision is None and version.facts["state"] != State.QUARANTINED:
            cause = f"it has no open case, but is {version.facts['state']}"
            raise ConflictError(
                f"{cause}; to change it all the same, give revision {version.number}"
            )

    def _fix(self, order: Order, version: Version, program: Program) -> tuple[Row, Row]:
        if not self._caller.may_see(self._feed.source_organization):
            self._require_keeper("fix")
        before, after = {}, {}
        for written, given in order.values.items():
            term, value = _term_meant(written, version, program), given or None
            if "\0" in (value or ""):
                raise FcdError(f"the value of '{term}' holds a NUL")
            if term == SURPLUS_TERM and value is not None:
                raise FcdError(f"'{SURPLUS_TERM}' can only be emptied")
            if value == version.values.get(term):
                continue
            if (earlier := version.fixes.get(term)) and order.revision is None:
                cause = f"{earlier.author} has fixed '{term}' already"
                raise ConflictError(f"{cause}; to replace that, give revision {version.number}")
            self._replace_fix(order, term, version.sent.get(term), value)
            before[term] = version.masked(term, version.values.get(term))
            after[term] = version.masked(term, value)
        return before, after

    def _replace_fix(self, order: Order, term: str, sent: str | None, value: str | None) -> None:
        self._end(order.key, partial(_is, RulingKind.FIX, term))
        if value != sent:
            digest = digests(pl.Series([clean_text(sent or "")]))[0]
            self._make(order, RulingKind.FIX, term, sent=digest, value=value)

    def _waive(
        self, order: Order, version: Version, program: Program, fixed: Collection[str]
    ) -> list[str]:
        self._require_keeper("waive")
        if order.until is None or order.until <= self._clock:
            raise FcdError("a waiver needs an end that lies in the future")
        blocking = [each for each in version.findings if each.severity != "warn"]
        failing = [each.check for each in blocking if each.column not in fixed]
        waived = [each["name"] for each in self._in_force[order.key] if each["until"]]
        known = {name_key(each): each for each in (*failing, *waived)}
        checks = []
        for written in order.checks or failing:
            if (check := known.get(name_key(written))) is None:
                raise FcdError(f"it does not fail '{written}'{suggest(written, known.values())}")
            if check == TOO_INCOMPLETE:
                raise FcdError("too few of its terms are filled, which is no check to waive")
            self._refuse_anothers_check(check, program)
            self._end(order.key, partial(_is, RulingKind.WAIVER, check))
            self._make(order, RulingKind.WAIVER, check, until=microseconds(order.until))
            checks.append(check)
        return checks

    def _refuse_anothers_check(self, check: str, program: Program) -> None:
        if self._feed.source_organization == self._feed.destination_organization:
            return
        ends = {
            Role.PROVIDER: self._feed.source_organization,
            Role.REQUESTER: self._feed.destination_organization,
        }
        for side in program.sides:
            is_theirs = any(each.id == check for each in side.view.checks)
            owner = ends.get(side.party.role, self._feed.organization)
            if is_theirs and not self._caller.may_see(owner):
                raise ForbiddenError(f"'{check}' is a check of '{owner}', so you cannot waive it")

    def _undo(self, order: Order) -> list[str]:
        self._require_keeper("undo")
        if not (ended := self._end(order.key, lambda _ruling: True)):
            raise FcdError("no fix, waiver or discard is in force for it")
        return [f"{ruling['kind']} {ruling['name']}".strip() for ruling in ended]

    def _require_keeper(self, verb: str) -> None:
        feed = self._feed
        if not self._caller.may_see(feed.organization):
            raise ForbiddenError(f"only the stewards of '{feed.organization}' {verb} in this feed")

    def _end(self, key: str, is_meant: Callable[[Row], bool]) -> list[Row]:
        ended = list(filter(is_meant, self._in_force[key]))
        self.ended += [ruling["id"] for ruling in ended]
        return ended

    def _make(self, order: Order, kind: RulingKind, name: str, **facts: Any) -> None:
        if kind is not RulingKind.FIX and not (order.reason or "").strip():
            raise FcdError(f"a {kind} needs a reason")
        ruling = {"id": new_id(), "feed": self._feed.name, "key": order.key, "kind": kind.value}
        ruling |= {"name": name, "author": self._caller.title}
        times = {"made_at": microseconds(self._clock), "until": None, "ended_at": IN_FORCE}
        self.made.append(
            ruling
            | times
            | {"reason": order.reason, "sent": None, "value": None, "is_duplicate": False}
            | facts
        )


def _is(kind: RulingKind, name: str, ruling: Row) -> bool:
    return bool(ruling["kind"] == kind and name_key(ruling["name"]) == name_key(name))


def _term_meant(written: str, version: Version, program: Program) -> str:
    """The provider's name of a term that is written in its words or in the rules'."""
    names = {name_key(each): each for each in _fixable(version, program)}
    if name_key(written) in names:
        return names[name_key(written)]
    for side in program.sides:
        naming = side.scope.naming
        if side.scope.derives(naming.key(written)):
            raise FcdError(f"'{written}' is derived; fix the terms that it comes from")
        if column := naming.by_key().get(naming.key(written)):
            return column.name
        if naming.key(written) in side.scope.unknown:
            return naming.label(written)
    raise FcdError(f"it has no term '{written}'{suggest(written, names.values())}")


def _fixable(version: Version, program: Program) -> Iterable[str]:
    """The rules may ask for a term that was not sent at all."""
    for side in program.sides:
        yield from (side.scope.naming.label(name) for name, _ in side.scope.unknown.values())
    yield from version.values
